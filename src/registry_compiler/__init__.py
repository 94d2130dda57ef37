"""Compiles a registry of agent tools into signed manifests. Only `registry_compiler.runtime` is public."""

__version__ = "1.1.0"
