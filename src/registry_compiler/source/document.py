"""One file, and the place in it of any key path."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from registry_compiler.diagnostics import Diagnostic, Finding, KeyPath, Rule
from registry_compiler.source.reader import MAX_FILE_BYTES, Flaw, as_yaml, decode, has_json_name


@dataclass(frozen=True)
class Spot:
    """The deepest node on a key path, its key, and how many steps of the path lead there."""

    node: Any
    key: Any
    steps: int


class Document:
    """`path` is relative to the registry. Positions cost a second parse, so they are found only on demand."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.is_json = has_json_name(path)
        self._children: dict[int, dict[str, tuple[Any, Any]]] = {}

    @cached_property
    def text(self) -> str:
        return decode(self.data[:MAX_FILE_BYTES])

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self.text))]

    @cached_property
    def _root(self) -> Any:
        nodes = yaml.compose_all(as_yaml(self.text) if self.is_json else self.text, yaml.CBaseLoader)
        return next((node for node in nodes if not isinstance(node, yaml.ScalarNode)), None)

    def find(self, path: KeyPath) -> Spot:
        """A word on a list stands for the item with that value or `name`, since models sort their sets."""
        spot = Spot(self._root, None, 0)
        for step in path:
            if isinstance(step, int) and isinstance(spot.node, yaml.SequenceNode) and step < len(spot.node.value):
                spot = Spot(spot.node.value[step], None, spot.steps + 1)
            elif child := self._named(spot.node).get(str(step)):
                spot = Spot(child[1], child[0], spot.steps + 1)
            else:
                break
        return spot

    def _named(self, node: Any) -> dict[str, tuple[Any, Any]]:
        if id(node) in self._children:
            return self._children[id(node)]
        children: dict[str, tuple[Any, Any]] = {}
        if isinstance(node, yaml.MappingNode):
            children = {str(key.value): (key, value) for key, value in reversed(node.value)}
            if merge := children.pop("<<", None):
                for source in merge[1].value if isinstance(merge[1], yaml.SequenceNode) else [merge[1]]:
                    children = self._named(source) | children
        elif isinstance(node, yaml.SequenceNode):
            for item in reversed(node.value):
                fields = self._named(item) if isinstance(item, yaml.MappingNode) else {}
                name = str((fields.get("name") or fields.get("profile") or (None, item))[1].value)[:200]
                children[name] = (None, item)
                children.setdefault(name.upper(), (None, item))
        self._children[id(node)] = children
        return children

    def diagnose(self, rule: Rule, finding: Finding) -> Diagnostic:
        spot = self.find(finding.at)
        is_value = isinstance(spot.node, yaml.ScalarNode) and spot.node.end_mark.index > spot.node.start_mark.index
        node = spot.node if spot.key is None or (is_value and not finding.on_key) else spot.key
        start, end = (node.start_mark.index, node.end_mark.index) if node else (0, 1)
        return self.place(Flaw(rule, finding.message, start, finding.fix, end - start), finding.at)

    def place(self, flaw: Flaw, at: KeyPath = ()) -> Diagnostic:
        offset = max(0, min(flaw.offset, len(self.text.rstrip("\r\n"))))
        line = bisect_right(self._line_starts, offset)
        start = self._line_starts[line - 1]
        end = self._line_starts[line] if line < len(self._line_starts) else len(self.text)
        # Nobody reads past this on one line, and a minified file would be copied for every finding.
        excerpt = self.text[start : min(end, offset + 200)].rstrip("\r\n") if offset - start < 2000 else ""
        rule, column = flaw.rule, offset - start + 1
        return Diagnostic(
            rule.id, rule.severity, flaw.message, self.path, line, column, flaw.fix, at, excerpt, max(flaw.width, 1)
        )
