input_schema:
  type: object
  properties:
    due: {anyOf: [{$ref: "#/$defs/day"}, {type: "null"}]}
  $defs: {day: {type: string, description: A day.}}
