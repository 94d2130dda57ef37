output_schema:
  type: object
  properties:
    total: {anyOf: [{type: number}, {type: "null"}]}
