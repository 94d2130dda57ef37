input_schema:
  type: object
  properties:
    name: {type: string, pattern: '^\p{Ll}+$'}
