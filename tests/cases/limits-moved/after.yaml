input_schema:
  type: object
  properties:
    limit: {type: integer, minimum: 0, maximum: 50}
