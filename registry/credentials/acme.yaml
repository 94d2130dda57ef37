# yaml-language-server: $schema=../../schemas/credentials.schema.json
# Where acme's secrets are found. The secrets themselves never enter the registry.
- id: 00000000-0000-0000-0000-0000000000c1
  integrationType: shopify
  nango:
    providerConfigKey: shopify
    connectionId: acme-shop
- id: 00000000-0000-0000-0000-0000000000c2
  integrationType: orders
  env: ACME_ORDERS_API_KEY
- id: 00000000-0000-0000-0000-0000000000c3
  integrationType: payments
  env: ACME_PAYMENTS_WEBHOOK_SECRET
