output_schema:
  type: object
  properties:
    total: {type: number}
