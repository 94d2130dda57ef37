input_schema:
  type: object
  properties:
    q: {type: string, examples: [shoes]}
    shop: {type: string}
    page: {type: integer}
  required: [q, shop]
