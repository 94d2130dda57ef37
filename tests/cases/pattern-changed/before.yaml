input_schema:
  type: object
  properties:
    sku: {type: string, pattern: "^[A-Z]{3}-[0-9]+$"}
