"""Run a call of a tool in your own process: decide it, have it approved, run it and audit it."""

from typing import TYPE_CHECKING

from registry_compiler.model.lazy_names import lazy_names

if TYPE_CHECKING:
    from registry_compiler.executor.executor import Executor
    from registry_compiler.executor.result import CallResult
    from registry_compiler.executor.store.approvals import ApprovalError, ApprovalRequest
    from registry_compiler.executor.store.database import StoreError

__all__ = ["ApprovalError", "ApprovalRequest", "CallResult", "Executor", "StoreError"]

_MODULES = {
    "ApprovalError": ".store.approvals",
    "ApprovalRequest": ".store.approvals",
    "CallResult": ".result",
    "Executor": ".executor",
    "StoreError": ".store.database",
}
# So that what needs one module here loads neither SQLAlchemy nor MCP.
__getattr__ = lazy_names(__name__, _MODULES)
