input_schema:
  type: object
  properties:
    home: {$ref: "#/$defs/place"}
    work: {$ref: "#/$defs/place"}
  $defs:
    place:
      type: object
      properties: {city: {type: string, description: A town., maxLength: 5}}
