"""Parsing a file together with the fatal rules, which decide whether it counts as readable."""

from typing import Any

from registry_compiler.diagnostics import CHECKS
from registry_compiler.model.tool import Tool
from registry_compiler.source.parse import Parsed, parse


def load_file(path: str, data: bytes | None, already_read: Any = None) -> Parsed:
    """What a file defines, and every problem that keeps it from being used. `data` is None for a symlink."""
    parsed = parse(path, data, already_read)
    for placed in parsed.tool.variants() if parsed.tool else ():
        for check in CHECKS[Tool]:
            if check.fatal:
                parsed.problems += placed.origin.run(check, placed.value)
    return parsed
