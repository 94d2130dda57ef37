input_schema:
  type: object
  properties:
    mode: {enum: [post, pickup]}
    address: {type: string}
  if:
    properties:
      mode: {const: post}
  then: {required: [address]}
