- toolSlug: orders_api
  kind: bespoke
  accessClass: read
  credentialRef: 00000000-0000-0000-0000-0000000000c1
- toolSlug: sql
  kind: bespoke
  accessClass: read
  major: 3
