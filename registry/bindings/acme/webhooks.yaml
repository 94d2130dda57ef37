# yaml-language-server: $schema=../../../schemas/binding.schema.json
- toolSlug: notify_team
  kind: bespoke
  accessClass: write
  constraints:
    allowedOps: [conversation.escalated]
    rateLimitPerHour: 30
