input_schema:
  type: object
  properties:
    limit: {type: integer, default: 20}
    sort: {type: string}
    all: {type: boolean, default: false}
