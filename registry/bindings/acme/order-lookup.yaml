# yaml-language-server: $schema=../../../schemas/binding.schema.json
# A call that the read binding covers uses it, so only `cancel` waits for an expert.
- toolSlug: order_lookup
  kind: bespoke
  accessClass: read
  credentialRef: 00000000-0000-0000-0000-0000000000c2
- toolSlug: order_lookup
  kind: bespoke
  accessClass: write
  constraints:
    allowedOps: [cancel]
    rateLimitPerHour: 20
    arguments:
      cancel:
        order_id: {pattern: "^(A-)?[0-9]+$"} # shop orders only, never a wholesale contract
  credentialRef: 00000000-0000-0000-0000-0000000000c2
