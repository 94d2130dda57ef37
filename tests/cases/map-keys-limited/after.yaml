input_schema:
  type: object
  properties:
    labels:
      type: object
      propertyNames: {maxLength: 3}
