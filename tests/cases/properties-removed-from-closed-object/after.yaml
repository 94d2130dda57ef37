input_schema:
  type: object
  additionalProperties: false
