# yaml-language-server: $schema=../../schemas/tool.schema.json
# Receives Standard Webhooks at /webhooks/ORG/payment-events, signed with that organisation's credential.
# Models never see it.
technical_name: payment-events
visible_name: Payment events
description: Events from the payment provider, forwarded to the organisation's inbox.
type: webhook_in
transport: webhook
endpoint: https://agents.example.com/inbox/{params.inbox} # where checked deliveries are forwarded
parameters:
  inbox:
    description: The organisation's inbox.
environment: [dev, staging, prod]
risk_level: READ_ONLY
timeout_ms: 5000
network_restrictions:
  ingress_allowlist: [203.0.113.0/24]
  egress_allowlist: [agents.example.com]
# A delivery's `type` names the operation, and its `data` must match the schema.
operations:
  - name: payment.succeeded
    description: A customer paid.
    input_schema:
      type: object
      properties:
        order_id: {type: string, description: The order's number.}
        amount_cents: {type: integer, minimum: 0, description: What was paid.}
      required: [order_id, amount_cents]
overrides:
  dev:
    network_restrictions:
      ingress_allowlist: [127.0.0.1]
