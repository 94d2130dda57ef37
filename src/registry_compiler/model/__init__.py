"""The shapes of source files and manifests, and the order of each guardrail. Nothing here does I/O."""
