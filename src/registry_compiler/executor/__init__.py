"""Run a call of a tool in your own process: decide, approve, run and audit."""
