input_schema:
  type: object
  properties:
    query: {type: string}
  required: [query]
