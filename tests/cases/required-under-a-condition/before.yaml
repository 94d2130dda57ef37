input_schema:
  type: object
  properties:
    mode: {enum: [post, pickup]}
    address: {type: string}
