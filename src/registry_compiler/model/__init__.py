"""What a tool, a binding and a manifest are, and the order of each guardrail. Nothing here does I/O."""
