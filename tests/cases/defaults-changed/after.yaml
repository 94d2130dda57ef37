input_schema:
  type: object
  properties:
    limit: {type: integer, default: 50}
    sort: {type: string, default: name}
    all: {type: boolean}
