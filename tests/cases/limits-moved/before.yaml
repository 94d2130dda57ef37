input_schema:
  type: object
  properties:
    limit: {type: integer, minimum: 1, maximum: 100}
