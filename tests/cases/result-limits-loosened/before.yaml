output_schema:
  type: object
  properties:
    label: {type: string, maxLength: 3}
    price: {type: number, multipleOf: 0.5}
    ratio: {type: number, exclusiveMaximum: 1}
    rows: {type: array, minItems: 1}
    score: {type: integer, maximum: 9}
    tags: {type: array, uniqueItems: true}
