input_schema:
  type: object
  properties:
    id: {type: string, maxLength: 8}
