input_schema:
  type: object
  properties:
    id: {type: integer, minimum: 1}
