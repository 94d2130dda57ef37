# yaml-language-server: $schema=../../schemas/policy.schema.json
- name: writes-are-approved
  reason: No model changes or sends anything without an expert.
  never: {risk: WRITE, approval: none}
- name: reports-are-for-enterprise
  reason: The reporting database is sold with the enterprise plan.
  never: {orgs: {plan: starter}, tool: mcp-readonly-sql}
