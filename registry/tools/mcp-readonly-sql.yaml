# yaml-language-server: $schema=../../schemas/tool.schema.json
# Read-only SQL on PostgreSQL. The server comes with the `postgres` extra; see docs/sql.md.
technical_name: mcp-readonly-sql
visible_name: Read-only SQL
description: Query the reporting views on case files and their steps.
type: mcp_stdio
transport: command
command: mcp-readonly-sql
config:
  allowed_connection_profiles:
    - profile: harness_readonly
      required_env_var: MCP_READONLY_SQL_DATABASE_URL
      allowed_schemas: [public_reporting]
      allowed_tables: []
      allowed_views: [vw_expedientes_resumen, vw_tramites_estado]
      max_rows: 500
      query_timeout_ms: 5000
      response_size_limit_bytes: 1048576
  reject_multi_statement: true
  statement_allowlist: [SELECT]
  statement_blocklist: [INSERT, UPDATE, DELETE, DROP, ALTER, TRUNCATE, CREATE, REPLACE, MERGE, CALL, EXEC]
environment: [dev, staging, prod]
required_scopes: [reports.read]
required_env_vars: [MCP_READONLY_SQL_DATABASE_URL]
risk_level: READ_ONLY
exposure: [private]
timeout_ms: 20000 # the first call also waits for the server to start
operations:
  - name: query
    description: >-
      Run one PostgreSQL SELECT on the views vw_expedientes_resumen (case files) and vw_tramites_estado (their steps).
      Add LIMIT 0 to see a view's columns. A result has at most 500 rows, and says when it was cut.
    input_schema:
      type: object
      properties:
        sql: {type: string, description: "One SELECT statement, in PostgreSQL's dialect."}
        profile: {type: string, description: "The connection to use, where there are several."}
      required: [sql]
    output_schema:
      type: object
      properties:
        row_count: {type: integer}
        truncated: {type: boolean}
        notice: {type: string, description: "Why the result was cut, and how to get the rest."}
        columns: {type: array, items: {type: string}}
        rows: {type: array, items: {type: array}}
      required: [row_count, truncated, columns, rows]
