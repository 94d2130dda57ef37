"""MCP and HTTP in front of the executor, which decides, runs and audits each call."""
