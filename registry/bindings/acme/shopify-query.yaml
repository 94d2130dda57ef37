# yaml-language-server: $schema=../../../schemas/binding.schema.json
toolSlug: shopify_query
kind: nango
accessClass: read
constraints:
  allowedOps: [orders.read]
  rateLimitPerHour: 100
credentialRef: 00000000-0000-0000-0000-0000000000c1
parameters:
  shop: acme
