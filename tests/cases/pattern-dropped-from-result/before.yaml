output_schema:
  type: object
  properties:
    sha: {type: string, pattern: "^[0-9a-f]+$"}
