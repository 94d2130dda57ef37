technical_name: orders-api
visible_name: Orders-Api
type: http_api
transport: api
endpoint: https://api.example.com/v1
environment: prod
risk_level: READ_ONLY
timeout_ms: 5000
operations:
- name: search
  input_schema:
    type: object
    properties:
      q:
        type: string
