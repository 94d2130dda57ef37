output_schema:
  type: object
  properties:
    url: {type: string}
