input_schema:
  type: object
  properties:
    order: {type: string, enum: [asc, desc]}
