# yaml-language-server: $schema=../../../schemas/binding.schema.json
- toolSlug: notify_team
  kind: bespoke
  accessClass: write
  constraints:
    allowedOps: [conversation.escalated]
    rateLimitPerHour: 30
- toolSlug: payment_events
  kind: bespoke
  accessClass: read
  credentialRef: 00000000-0000-0000-0000-0000000000c3
  parameters:
    inbox: acme
