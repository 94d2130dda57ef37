# yaml-language-server: $schema=../../../schemas/binding.schema.json
- toolSlug: docs_search
  kind: bespoke
  accessClass: read
  environment: [dev, staging] # not yet in prod
