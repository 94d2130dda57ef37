input_schema:
  type: object
  properties:
    point:
      type: array
      prefixItems: [{type: number}, {type: number}]
