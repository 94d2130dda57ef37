input_schema:
  type: object
  properties:
    "a\eb": {enum: [y]}
