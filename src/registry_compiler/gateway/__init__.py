"""An MCP server that offers a manifest's tools. The runtime decides each call, and an adapter runs it."""
