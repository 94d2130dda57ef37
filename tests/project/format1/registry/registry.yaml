environments:
- prod
manifest_valid_days: null
