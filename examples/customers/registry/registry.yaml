name: customers
environments: [prod]
features: [orgs, grants, policies]
rules:
  stop-overridden: error
  write-without-approval: {level: ignore, tools: [payments]} # small refunds need no expert
