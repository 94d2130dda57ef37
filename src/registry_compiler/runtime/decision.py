"""The answer to a call."""

from copy import deepcopy
from functools import cached_property
from typing import Any

from registry_compiler.model.guardrails import AuditPolicy
from registry_compiler.model.manifest import BindingRow, CredentialRow, OperationRow, ToolRow
from registry_compiler.model.sql_policy import SqlPolicy, SqlProfile
from registry_compiler.permissions import Permission
from registry_compiler.permissions.codes import Code
from registry_compiler.permissions.judged_call import JudgedCall
from registry_compiler.permissions.terms.term import Term

# Looking up a member of an enum would be a twentieth of a decision.
ALLOWED = Code.ALLOWED


class Decision:
    """Whether a call may run and, if so, all that is needed to run it.

    `tool`, `operation`, `binding` and `credential` are set once a binding is found to cover the operation, which is
    for every code from MISSING_SCOPE on. They are copies, made when first read: changing one changes no later decision.
    """

    def __init__(
        self,
        code: Code,
        reason: str,
        row: ToolRow | None = None,
        permission: Permission | None = None,
        call: JudgedCall | None = None,
        term: Term | None = None,
    ) -> None:
        self._code = code
        self._reason = reason
        self._row = row
        self._permission = permission
        self._call = call
        self._term = term

    def __bool__(self) -> bool:
        """So that `if registry.authorize(...)` cannot let a refused call through."""
        return self.allowed

    def __repr__(self) -> str:
        return f"Decision({self._code}, {self._reason!r})"

    @property
    def allowed(self) -> bool:
        return self._code is ALLOWED

    @property
    def code(self) -> Code:
        return self._code

    @property
    def reason(self) -> str:
        """Written for the model that made the call. It names nothing of another organisation's."""
        return self._reason

    @property
    def arguments(self) -> dict[str, Any] | None:
        """The arguments to run the call with: those given, with aliases and strict mode's nulls undone, and the fixed.

        They are set once they have passed the input schema.
        """
        return self._call.arguments if self._call else None

    @property
    def retry_after(self) -> float | None:
        """For RATE_LIMITED, the seconds until a call would be allowed."""
        return self._call.retry_after if self._call else None

    def give_back(self) -> None:
        """Return to its budgets what an allowed call spent. Do this only if the call was certainly never sent."""
        if self._call:
            self._call.give_back()

    @property
    def version(self) -> str | None:
        """The version that was judged, if the organisation is bound to one that can be read."""
        return self._row.version if self._row else None

    @property
    def audit_policy(self) -> AuditPolicy | None:
        """Known whenever `version` is."""
        return self._row.audit_policy if self._row else None

    @property
    def deprecation(self) -> str | None:
        """A notice to pass on, when the version is deprecated."""
        return self._permission.deprecation if self._permission else None

    @cached_property
    def tool(self) -> ToolRow | None:
        """The row, with the binding's parameters filled into `endpoint` and `config`, and only the called operation."""
        if self._permission is None:
            return None
        return deepcopy(self._permission.tool.model_copy(update={"operations": [self._permission.operation]}))

    @property
    def operation(self) -> OperationRow | None:
        return self.tool.operations[0] if self.tool else None

    @cached_property
    def binding(self) -> BindingRow | None:
        return deepcopy(self._permission.binding) if self._permission else None

    @cached_property
    def credential(self) -> CredentialRow | None:
        """Where the binding's secret is found, never the secret."""
        return deepcopy(self._permission.credential) if self._permission else None

    @property
    def sql_policy(self) -> SqlPolicy | None:
        return self.tool.sql_policy if self.tool else None

    @cached_property
    def sql_profile(self) -> SqlProfile | None:
        """The connection on which the call must run, with its limits, even when the call named none."""
        return deepcopy(self._call.sql_profile) if self._call else None


def permission_of(decision: Decision) -> Permission | None:
    """The shared rows that a decision rests on, for the executor: the public fields copy them. Never change them."""
    return decision._permission


def judging_of(decision: Decision) -> tuple[JudgedCall | None, Term | None]:
    """For `explain`: the call as its terms saw it, if it got that far, and the term that refused it, if one did."""
    return decision._call, decision._term
