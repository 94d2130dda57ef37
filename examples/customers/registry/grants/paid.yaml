- {to: &paid {plan: [pro, enterprise]}, toolSlug: tickets, kind: bespoke, accessClass: write}
- {to: *paid, toolSlug: orders, kind: bespoke, accessClass: read}
- {to: *paid, toolSlug: shipping, kind: bespoke, accessClass: read}
- {to: *paid, toolSlug: calendar, kind: bespoke, accessClass: read}

# The exception: heron's contract rules out email.
- to: *paid
  except: [heron]
  toolSlug: email
  kind: bespoke
  accessClass: write
  constraints: {rateLimitPerHour: 50}

# Only the repositories of the customer's own GitHub account.
- to: *paid
  toolSlug: github
  kind: bespoke
  accessClass: read
  credential: github
  constraints:
    arguments:
      "*": {owner: {const: "{org.labels.github}"}}
