input_schema:
  type: object
  properties:
    pay:
      oneOf:
        - {type: object, required: [kind], properties: {kind: {const: bank}, iban: {type: string}}}
        - {type: object, required: [kind], properties: {kind: {const: card}, cvc: {type: string, minLength: 3}}}
