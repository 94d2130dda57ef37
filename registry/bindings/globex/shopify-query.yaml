# yaml-language-server: $schema=../../../schemas/binding.schema.json
toolSlug: shopify_query
kind: bespoke
accessClass: read
constraints:
  allowedOps: [orders.read]
  rateLimitPerHour: 500
credentialRef: 00000000-0000-0000-0000-0000000000d1
parameters:
  shop: globex
overrides:
  dev:
    parameters:
      shop: globex-sandbox
