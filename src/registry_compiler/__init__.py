"""Tools for AI agents as reviewed files. `registry_compiler.runtime` is the only public module."""
