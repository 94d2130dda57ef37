# yaml-language-server: $schema=../../../schemas/binding.schema.json
# The folder's name is the organisation. With no binding, it has no access.
toolSlug: orders_api
kind: bespoke
accessClass: read
constraints:
  allowedOps: [search]
  rateLimitPerHour: 100
credentialRef: 00000000-0000-0000-0000-000000000001
