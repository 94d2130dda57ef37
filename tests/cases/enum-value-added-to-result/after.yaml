output_schema:
  type: object
  properties:
    status: {enum: [done, failed, queued]}
