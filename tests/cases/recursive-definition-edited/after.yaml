input_schema:
  type: object
  properties:
    root: {$ref: "#/$defs/node"}
  $defs:
    node:
      type: object
      properties:
        children: {type: array, items: {$ref: "#/$defs/node"}}
        weight: {type: integer}
