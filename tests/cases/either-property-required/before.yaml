input_schema:
  type: object
  properties:
    body: {type: string}
    reaction: {type: string}
