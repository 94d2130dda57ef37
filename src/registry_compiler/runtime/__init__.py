"""Load a signed manifest, and decide each call of a tool by it."""

from typing import TYPE_CHECKING

from registry_compiler.model.lazy_names import lazy_names

if TYPE_CHECKING:
    from registry_compiler.model.diagnostics import ManifestError
    from registry_compiler.permissions.codes import Code
    from registry_compiler.runtime.decision import Decision
    from registry_compiler.runtime.limiter import Limiter, SumLimiter
    from registry_compiler.runtime.offer import Offer
    from registry_compiler.runtime.registry import Registry

__all__ = ["Code", "Decision", "Limiter", "ManifestError", "Offer", "Registry", "SumLimiter"]

_MODULES = {
    "Code": "..permissions.codes",
    "Decision": ".decision",
    "Limiter": ".limiter",
    "ManifestError": "..model.diagnostics",
    "Offer": ".offer",
    "Registry": ".registry",
    "SumLimiter": ".limiter",
}
# So that the compiler, which needs little from here, starts sooner.
__getattr__ = lazy_names(__name__, _MODULES)
