"""Rules for the fields that the gateway's adapters read."""

from registry_compiler.diagnostics import Check
from registry_compiler.model.tool import Tool

CHECKS: tuple[Check[[Tool]], ...] = ()
