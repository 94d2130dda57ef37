input_schema:
  type: object
  properties:
    q: {type: string, examples: [shoes]}
  required: [q]
