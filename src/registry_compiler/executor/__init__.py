"""Run a call of a tool in your own process: decide it, have it approved, run it and audit it."""

from registry_compiler.executor.approvals import ApprovalError, ApprovalRequest
from registry_compiler.executor.executor import Executor
from registry_compiler.executor.result import CallResult
from registry_compiler.executor.store import StoreError

__all__ = ["ApprovalError", "ApprovalRequest", "CallResult", "Executor", "StoreError"]
