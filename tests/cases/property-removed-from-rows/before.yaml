output_schema:
  type: object
  properties:
    rows: {type: array, items: {properties: {id: {}, note: {type: string}}}}
