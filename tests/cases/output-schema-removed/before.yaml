output_schema:
  type: object
  properties:
    id: {type: string}
  required: [id]
