- {to: {plan: enterprise}, toolSlug: crm, kind: bespoke, accessClass: read}
- {to: {plan: enterprise}, toolSlug: reports, kind: bespoke, accessClass: read}
- {to: {plan: enterprise}, toolSlug: payments, kind: bespoke, accessClass: read, credential: payments}

# Refunds above 500 need approval.
- to: {plan: enterprise}
  toolSlug: payments
  kind: bespoke
  accessClass: write
  credential: payments
  constraints: {allowedOps: [refund]}
  approval:
    unless:
      refund: {amount: {maximum: 500}}
