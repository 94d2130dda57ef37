"""Load a signed manifest, and decide each call of a tool by it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from registry_compiler.model.diagnostics import ManifestError
    from registry_compiler.permissions.codes import Code
    from registry_compiler.runtime.decision import Decision
    from registry_compiler.runtime.limiter import Limiter, SumLimiter
    from registry_compiler.runtime.offer import Offer
    from registry_compiler.runtime.registry import Registry

__all__ = ["Code", "Decision", "Limiter", "ManifestError", "Offer", "Registry", "SumLimiter"]

_MODULES = {
    "Code": "permissions.codes",
    "Decision": "runtime.decision",
    "Limiter": "runtime.limiter",
    "ManifestError": "model.diagnostics",
    "Offer": "runtime.offer",
    "Registry": "runtime.registry",
    "SumLimiter": "runtime.limiter",
}


def __getattr__(name: str) -> object:
    """Import a name when it is asked for, so that the compiler, which needs little from here, starts sooner."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"registry_compiler.{_MODULES[name]}"), name)
