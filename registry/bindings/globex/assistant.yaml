# yaml-language-server: $schema=../../../schemas/binding.schema.json
- toolSlug: time
  kind: bespoke
  accessClass: read
- toolSlug: docs_search
  kind: bespoke
  accessClass: read
  environment: [dev, staging] # not yet in prod
