input_schema:
  type: object
  properties:
    due: {type: [string, "null"], description: A day.}
