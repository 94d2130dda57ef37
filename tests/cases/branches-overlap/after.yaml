output_schema:
  type: object
  properties:
    size: {type: number}
