output_schema:
  type: object
  properties:
    label: {type: string, maxLength: 5}
    price: {type: number, multipleOf: 0.25}
    ratio: {type: number}
    rows: {type: array}
    score: {type: integer, maximum: 10}
    tags: {type: array}
