input_schema:
  type: object
  properties:
    name: {type: string, pattern: "^[α-ω]+$"}
