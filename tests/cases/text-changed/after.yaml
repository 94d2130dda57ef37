input_schema:
  type: object
  properties:
    description: {type: string, description: The body., format: email}
    title: {type: string, not: {const: x, description: Taken.}}
