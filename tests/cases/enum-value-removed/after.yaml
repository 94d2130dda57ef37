input_schema:
  type: object
  properties:
    region: {enum: [us]}
