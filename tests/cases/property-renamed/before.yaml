input_schema:
  type: object
  properties:
    q: {type: string}
  required: [q]
