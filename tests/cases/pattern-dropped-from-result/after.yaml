output_schema:
  type: object
  properties:
    sha: {type: string}
