technical_name: sql
visible_name: Sql
type: http_api
transport: api
endpoint: https://api.example.com/v1
environment: prod
risk_level: READ_ONLY
timeout_ms: 5000
operations:
- name: query
  input_schema:
    type: object
    properties:
      sql:
        type: string
  scope: query
config:
  allowed_connection_profiles:
  - profile: main
    allowed_schemas:
    - r
    allowed_views:
    - a
previous_versions:
  3:
    timeout_ms: 9
