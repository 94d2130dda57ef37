output_schema:
  type: object
  properties:
    size: {oneOf: [{type: integer}, {type: number}]}
