# yaml-language-server: $schema=../../../schemas/binding.schema.json
- toolSlug: docs_search
  kind: bespoke
  accessClass: read
- toolSlug: git_history
  kind: bespoke
  accessClass: read
  parameters:
    repository: acme-storefront
