- id: 00000000-0000-0000-0000-0000000000c1
  integrationType: orders
  env: ORDERS_KEY
