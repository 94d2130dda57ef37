"""The requests that tools make, so that one keeps its risk and safeguards when another tool takes it up."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from registry_compiler.compiler.changes.requests import are_told_apart, destination, is_unmapped
from registry_compiler.compiler.ledger.ledgers import Ledgers
from registry_compiler.model.tool import Operation, Tool


class Sender(NamedTuple):
    tool: Tool
    operation: Operation


class KnownRequests:
    """Those of each tool's newest major, in every environment. Nothing is read until a request is asked about."""

    def __init__(self, ledgers: Ledgers) -> None:
        self._ledgers = ledgers

    @cached_property
    def senders(self) -> dict[str, list[Sender]]:
        """By `request_key`."""
        found = defaultdict(list)
        for environment, ledger in self._ledgers.items():
            for tool in (history.newest.tool for history in ledger.values() if history.majors):
                for each in tool.operations:
                    found[request_key(environment, tool, each)].append(Sender(tool, each))
        return dict(found)

    def in_other_tools(self, environment: str, tool: Tool, operation: Operation) -> Iterator[Sender]:
        for each in self.senders.get(request_key(environment, tool, operation), ()):
            if each.tool.slug != tool.slug and not are_told_apart(operation, each.operation):
                yield each


def request_key(environment: str, tool: Tool, operation: Operation) -> str:
    """Operations with no mapping of their own all have one destination, so their names tell them apart."""
    by_name = tool.type in ("http_api", "cli") and is_unmapped(operation)
    return repr((environment, destination(tool, operation), operation.name if by_name else ""))
