input_schema:
  type: object
  properties:
    a: {type: string}
    b: {type: integer}
  additionalProperties: false
