input_schema:
  type: object
  properties:
    "a\eb": {enum: ["x\u202e", y]}
