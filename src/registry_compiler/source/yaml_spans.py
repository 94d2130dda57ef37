"""Where each value of a YAML or JSON text begins and ends, and which comments belong to it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from registry_compiler.source.reader import as_yaml

_TO_SIGN = re.compile(r"(?:[^-:#]|#[^\r\n]*)*[-:]")


@dataclass
class Node:
    """A value's place in the text. `sets` and `uses` are the anchors and aliases at or below it."""

    event: Any
    start: int
    end: int
    entries: list["Span"] = field(default_factory=list)
    sets: set[str] = field(default_factory=set)
    uses: set[str] = field(default_factory=set)
    column: int = 0

    @property
    def is_block(self) -> bool:
        return bool(self.entries) and not self.event.flow_style


@dataclass
class Span:
    """From a key, or from a dash and the comments just above it, to the end of the value or of its line."""

    key: Node | None
    value: Node
    start: int
    after_sign: int
    end: int

    @property
    def name(self) -> str | None:
        return getattr(self.key.event, "value", None) if self.key else None


class YamlSpans:
    """`indents` holds how far the text first indents a map within a map (`step`), and a list (`dash`)."""

    def __init__(self, text: str, is_json: bool) -> None:
        self.text = text
        self.newline = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
        self.indents: dict[str, int] = {}
        self.events: Iterator[Any] = yaml.parse(as_yaml(text) if is_json else text, yaml.CBaseLoader)
        starts = (event for event in self.events if isinstance(event, yaml.CollectionStartEvent))
        self.root = self.node(start) if (start := next(starts, None)) else None

    def node(self, event: Any) -> Node:
        node = Node(event, event.start_mark.index, event.end_mark.index, column=event.end_mark.column)
        if event.anchor:
            (node.uses if isinstance(event, yaml.AliasEvent) else node.sets).add(event.anchor)
        if getattr(event, "style", None) in ("|", ">"):
            written = self.text[node.start : node.end].rstrip(" ")
            keeps_blank_lines = re.match(r"[^\r\n#]*[|>][0-9]?\+", written)
            node.end = node.start + len(written.removesuffix(self.newline) if keeps_blank_lines else written.rstrip())
        if not isinstance(event, yaml.CollectionStartEvent):
            return node
        following: Any
        while type(following := next(self.events)) not in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
            key = self.node(following) if isinstance(event, yaml.MappingStartEvent) else None
            value = self.node(next(self.events) if key else following)
            node.entries.append(self.entry(node, key, value))
            node.sets |= value.sets
            node.uses |= value.uses
        node.end = node.entries[-1].end if node.is_block else following.end_mark.index
        return node

    def entry(self, parent: Node, key: Node | None, value: Node) -> Span:
        if parent.event.flow_style:
            return Span(key, value, (key or value).start, value.start, value.end)
        if key:
            search_from = key.end
        elif parent.entries:
            search_from = parent.entries[-1].end
        else:
            # The event of a list that is not indented ends after its first dash, and of any other before it.
            search_from = max(parent.start, parent.event.end_mark.index - 1)
            search_from += self.text[search_from] != "-"
        after_sign = self.match(_TO_SIGN, search_from)
        start = key.start if key else after_sign - 1
        if not parent.entries:
            parent.column = start - self.line_start(start)
        if not key:
            start = self.comments_above(start, parent.entries[-1].end if parent.entries else 0)
        if not parent.entries:
            parent.start = start
        if key and value.is_block:
            self.indents.setdefault("step" if value.entries[0].key else "dash", value.column - parent.column)
        # Comments that are indented below an entry are part of it.
        rest = re.compile(rf"[^\r\n]*(?:\s*[\r\n] {{{parent.column + 1},}}#[^\r\n]*)*")
        return Span(key, value, start, after_sign, self.match(rest, max(value.end, after_sign)))

    def match(self, pattern: re.Pattern[str], offset: int) -> int:
        return found.end() if (found := pattern.match(self.text, offset)) else offset

    def line_start(self, offset: int) -> int:
        return self.text.rfind(self.newline[-1], 0, offset) + 1

    def comments_above(self, dash: int, floor: int) -> int:
        """Where the comments that belong to an item begin. Those that open the file belong to the file."""
        start, indent = dash, self.text[self.line_start(dash) : dash]
        while (line := self.line_start(start)) > 0:
            above = self.line_start(line - 1)
            if above < floor or not self.text.startswith(f"{indent}#", above):
                return start
            start = above + len(indent)
        return dash
