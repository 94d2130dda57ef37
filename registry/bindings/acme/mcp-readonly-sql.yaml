# yaml-language-server: $schema=../../../schemas/binding.schema.json
toolSlug: mcp_readonly_sql
kind: bespoke
accessClass: read
