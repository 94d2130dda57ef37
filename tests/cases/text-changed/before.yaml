input_schema:
  type: object
  properties:
    description: {type: string, description: The text.}
    title: {type: string, not: {const: x, description: Reserved.}}
  title: Search
