# yaml-language-server: $schema=../../schemas/credentials.schema.json
- id: 00000000-0000-0000-0000-0000000000d1
  integrationType: shopify
  env: GLOBEX_SHOPIFY_TOKEN
