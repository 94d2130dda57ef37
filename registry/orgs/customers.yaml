# yaml-language-server: $schema=../../schemas/orgs.schema.json
- {name: acme, labels: {plan: enterprise}}
- {name: globex, labels: {plan: starter}}
