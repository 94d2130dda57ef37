"""The risk that a request had before a change, under whichever name, and whoever could make it.

A risk level is only a claim. This keeps a write from passing as a read by being relabelled, renamed, rewired
or copied to another tool.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from registry_compiler.compiler.ledger.history import ToolHistory
from registry_compiler.model.guardrails import RISKS, Risk, higher_risk
from registry_compiler.model.http import PATH_ARGUMENT, HttpRequest
from registry_compiler.model.tool import Operation, ToolFields
from registry_compiler.review.plan.impact.known_requests import Sender

_METHOD_HEADERS = ("x-http-method-override", "x-http-method", "x-method-override")
_WRITING_METHODS: dict[str, Risk] = {"PUT": "WRITE", "PATCH": "WRITE", "DELETE": "DESTRUCTIVE"}


class EarlierRisks:
    def __init__(self, before: ToolHistory, twins: Mapping[str, Sequence[Sender]]) -> None:
        self._before, self._twins = before, twins

    def of(self, tool: ToolFields, operation: Operation) -> Risk:
        """A request that is new to the tool has the highest risk of its name, its method and other tools' like it."""
        twins = {each.operation.name: each.tool.risk_of(each.operation) for each in self._twins.get(operation.name, ())}
        by_twins = _risk_among(twins, operation) if twins else RISKS[0]
        if risks := self._by_target.get(_target(tool, operation)):
            return higher_risk(_risk_among(risks, operation), by_twins)
        old = self._before.newest.tool if self._before.majors else None
        namesake = old and old.operation(operation.name)
        by_name = old.risk_of(namesake) if old and namesake else RISKS[0]
        by_method = _WRITING_METHODS.get(_method(operation.http) if operation.http else "", RISKS[0])
        return max(by_name, by_method, by_twins, key=RISKS.index)

    def names_of(self, tool: ToolFields, operation: Operation) -> list[str]:
        """The operations that made the same request."""
        return list(self._by_target.get(_target(tool, operation), ()))

    @cached_property
    def _by_target(self) -> dict[object, dict[str, Risk]]:
        """A request → the operations that make it, in the newest major that has any, with their risks."""
        found: dict[object, dict[str, Risk]] = {}
        for tool in (major.tool for major in self._before.majors):
            in_major: dict[object, dict[str, Risk]] = defaultdict(dict)
            for each in tool.operations:
                in_major[_target(tool, each)][each.name] = tool.risk_of(each)
            found |= in_major
        return found


def _risk_among(risks: Mapping[str, Risk], operation: Operation) -> Risk:
    """Where several operations share a request, as in GraphQL, only their arguments tell them apart."""
    return risks.get(operation.name) or min(risks.values(), key=RISKS.index)


def _method(http: HttpRequest) -> str:
    """Many servers let a header stand in for the method."""
    named = (value for name, value in http.default_headers.items() if name.lower() in _METHOD_HEADERS)
    return next(named, http.method).strip().upper()


def _target(tool: ToolFields, operation: Operation) -> object:
    """What tells a tool which of its operations is meant."""
    if operation.http:
        return _method(operation.http), PATH_ARGUMENT.sub("{}", operation.http.path).strip("/")
    return (*operation.args,) if operation.args and tool.type == "cli" else operation.upstream_name or operation.name
