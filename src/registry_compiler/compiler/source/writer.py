"""Writes a registry file: `dump` makes a new one, and `edit` changes one in place.

An edit rewrites only the text of the values that differ, so every other byte stays as its author left it.
"""

import codecs
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from registry_compiler.compiler.source import comments
from registry_compiler.compiler.source.list_items import fingerprint, match_items
from registry_compiler.compiler.source.reader import Flaw, read
from registry_compiler.compiler.source.style import WIDTH, Style, inline, quoted
from registry_compiler.compiler.source.yaml_spans import Span, SpanNode, YamlSpans
from registry_compiler.model.diagnostics import RegistryError
from registry_compiler.model.text import decode, encoding_of

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_COMMENT = re.compile(r"[ \t]+#[^\r\n]*")
_INDENT = re.compile(r"[ \t]*")


def dump(data: Any, *, is_json: bool = False, comment: str = "") -> bytes:
    """The bytes of a new file. In YAML, the lines of `comment` head it."""
    if is_json:
        return (json.dumps(data, indent=2, ensure_ascii=False) + "\n").encode()
    head = "".join(f"# {line}\n" for line in comment.splitlines())
    body = Style().block(data, 0) if data else inline(data)
    return f"{head}{body}\n".encode()


def edit(original: bytes, data: Any, *, is_json: bool = False) -> bytes:
    """`original`, changed so that it reads as `data`. Get `data` by changing what `reader.read` returns.

    Keys keep their order in the file. Items of a list are followed by `name` or by likeness, and take their comments
    with them. An alias is written out once its anchor changes. Raises the Flaw of a file that cannot be read.
    """
    old, flaws = read(original, is_json=is_json)
    if flaws:
        raise flaws[0]
    if _same(old, data):
        return original
    mark, encoding = _mark_and_encoding(original)
    spans = YamlSpans(decode(original), is_json)
    # A block scalar would swallow a deeply indented comment below it, and quotes never do.
    for block_scalars in (True, False):
        edited = mark + _Editor(spans, is_json, block_scalars).document(old, data).encode(encoding)
        try:
            if _same(read(edited, is_json=is_json)[0], data):
                return edited
        except Flaw:
            continue
    raise RegistryError("the file cannot be changed without losing its layout", "make this change by hand")


def _mark_and_encoding(data: bytes) -> tuple[bytes, str]:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return mark, encoding
    return b"", encoding_of(data)


def _same(old: Any, new: Any) -> bool:
    return bool(old == new) and fingerprint(old) == fingerprint(new)


class _EditedEntry(NamedTuple):
    """An entry of the edited map or list. One that is new has no span, and an item of a list has no key."""

    span: Span | None
    key: str | None
    old: Any
    new: Any


class _Editor:
    """Makes the new text of each node from its old text, its old value and its new value."""

    def __init__(self, spans: YamlSpans, is_json: bool, block_scalars: bool) -> None:
        self.spans, self.is_json = spans, is_json
        self.text, self.newline = spans.text, spans.newline
        # An alias of one of these no longer stands for its old value, and must be written out.
        self.changed_anchors: set[str] = set()
        self.style = Style(spans.indents.get("map", 2), spans.indents.get("list", 2), block_scalars)

    def with_own_newlines(self, text: str) -> str:
        return text.replace("\n", self.newline)

    def document(self, old: Any, new: Any) -> str:
        root = self.spans.root
        if root is None:
            comment_lines = [line for line in self.text.splitlines() if line.lstrip().startswith("#")]
            return self.newline.join([*comment_lines, self.dumped(new)])
        edited = self.edited_node(root, old, new)
        if edited is None:
            edited = ("" if new is None else self.dumped(new).rstrip()) + self.comments_if_emptied(
                root, [] if new is None else new, 0
            )
        return self.text[: root.start] + edited + self.text[root.end :]

    def dumped(self, data: Any) -> str:
        return self.with_own_newlines(dump(data, is_json=self.is_json).decode())

    def comments_if_emptied(self, node: SpanNode, new: Any, column: int) -> str:
        return comments.left_by_emptying(self.spans, node, column) if node.entries and new in ([], {}) else ""

    def edited_node(self, node: SpanNode, old: Any, new: Any) -> str | None:
        """The node's new text, or None if nothing of it can stay."""
        if _same(old, new) and node.aliases.isdisjoint(self.changed_anchors):
            return self.text[node.start : node.end]
        if not (node.entries and new and type(old) is type(new)):
            self.changed_anchors |= node.anchors
            return None
        entries = list(self.map_entries(node, old, new) if isinstance(new, dict) else _list_entries(node, old, new))
        self.note_changed_anchors(node, entries)
        return self.block(node, entries) if node.is_block else self.flow(node, entries)

    def note_changed_anchors(self, node: SpanNode, entries: list[_EditedEntry]) -> None:
        """Give up the anchor of an edited map or list, and the anchors in its entries that go or move."""
        starts = [entry.span.start for entry in entries if entry.span]
        # Once entries change places, an alias may come before its anchor.
        unmoved = set(starts) if starts == sorted(starts) else set()
        for span in node.entries:
            if span.start not in unmoved:
                self.changed_anchors |= span.value.anchors
        if node.event.anchor:
            self.changed_anchors.add(node.event.anchor)

    def map_entries(self, node: SpanNode, old: dict[str, Any], new: dict[str, Any]) -> Iterator[_EditedEntry]:
        """The entries of the edited map: the old ones in their order, and each new one after the key before it."""
        merge = next(filter(_is_merge, node.entries), None)
        own_keys = {span.name for span in node.entries if span is not merge}
        # A merge stays only if it would bring back no removed key, and its sources are as they were.
        if merge and not (old.keys() <= new.keys() and merge.value.aliases.isdisjoint(self.changed_anchors)):
            merge = None

        added_after: dict[str | None, list[_EditedEntry]] = defaultdict(list)
        previous_key = None
        for key, value in new.items():
            if key in own_keys:
                previous_key = key
            elif not (merge and key in old and _same(old[key], value)):
                added_after[previous_key].append(_EditedEntry(None, key, None, value))

        opens_with_merge = merge is node.entries[0]
        if not opens_with_merge:
            yield from added_after[None]
        for span in node.entries:
            name = span.name
            if span is merge:
                yield _EditedEntry(span, None, None, None)
                if opens_with_merge:
                    yield from added_after[None]
            elif name is not None and name in own_keys and name in new:
                yield _EditedEntry(span, name, old[name], new[name])
                yield from added_after[name]

    def block(self, node: SpanNode, entries: list[_EditedEntry]) -> str:
        """The new text of a map or list that is laid out by indentation."""
        gaps, after_last = comments.gaps_in_block(self.spans, node, staying={id(entry.span) for entry in entries})
        parts: list[str] = []
        for span, key, old, new in entries:
            if span:
                parts += gaps[id(span)], self.block_entry(span, node.column, old, new)
            else:
                written = "\n" + " " * node.column + self.style.entry(key, new, node.column)
                parts.append(self.with_own_newlines(written))
        return "".join(parts).lstrip() + after_last

    def block_entry(self, span: Span, column: int, old: Any, new: Any) -> str:
        node = span.value
        edited = self.edited_node(node, old, new)
        if edited is None or self.outgrew_its_line(node, edited):
            return self.block_entry_with_new_value(span, column, new)
        return self.text[span.start : node.start] + edited + self.text[node.end : span.end]

    def block_entry_with_new_value(self, span: Span, column: int, new: Any) -> str:
        """An entry whose value is written afresh. Its key, and the comments on its line and below it, stay."""
        node = span.value
        self.changed_anchors |= node.anchors
        head = self.text[span.start : span.after_indicator]
        written = self.style.value(new, column, len(head) if span.key else 1, in_list=not span.key)
        comments_below = self.text[self.spans.line_end(node.end) : span.end]
        if "\n" in written:
            comments_below = re.sub(r"(?<=[\r\n]) +", " " * column, comments_below)
        else:
            old_spacing = self.text[span.after_indicator : node.start]
            spacing = old_spacing if set(old_spacing) == {" "} else " "
            written = spacing + (self.in_same_quotes(node, new) or written[1:])
        first_line, line_break, other_lines = written.partition("\n")
        return (
            head
            + first_line
            + self.comment_on_line(span)
            + self.with_own_newlines(line_break + other_lines)
            + self.comments_if_emptied(node, new, column)
            + comments_below
        )

    def comment_on_line(self, span: Span) -> str:
        """The comment after an entry's value or, if the value is a block, after its key."""
        node = span.value
        if node.is_block and not span.key:
            return ""  # The line of the dash is the first line of the value.
        start = span.after_indicator if node.is_block or node.scalar_style in ("|", ">") else node.end
        comment = _COMMENT.search(self.text, start, self.spans.line_end(start))
        return comment[0] if comment else ""

    def outgrew_its_line(self, node: SpanNode, edited: str) -> bool:
        """Whether brackets that fitted on a line no longer do."""
        before = self.text[node.start : node.end]
        return not node.is_block and "\n" not in before and len(before) <= WIDTH < len(edited)

    def in_same_quotes(self, node: SpanNode, new: Any) -> str | None:
        """New text in the quotes that the old text had, if it had any."""
        quote = node.scalar_style
        if quote in ("'", '"') and isinstance(new, str) and not self.is_json:
            return quoted(new, quote)
        return None

    def flow(self, node: SpanNode, entries: list[_EditedEntry]) -> str:
        """The new text of a map or list in brackets."""
        line = self.spans.line_start(node.entries[0].start)
        # None unless the entries start on a line of their own.
        indent = self.text[line : self.spans.end_of_match(_INDENT, line)] if line > node.start else None
        usual_separator = ", " if indent is None else f",{self.newline}{indent}"
        opening, separators, closing = self.punctuation(node, indent, {id(entry.span) for entry in entries})

        parts = []
        for span, key, old, new in entries:
            if span:
                parts.append(self.flow_entry(span, old, new, indent))
            else:
                head = "" if key is None else f"{self.flow_value(key, None)}: "
                parts.append(head + self.flow_value(new, indent))
            parts.append(separators.get(id(span), usual_separator))
        last_separator = parts.pop()
        if "#" in last_separator:
            parts.append(last_separator.rstrip())
            if "\n" not in closing:
                parts.append(self.newline + " " * node.column)
        return opening + "".join(parts) + closing

    def punctuation(self, node: SpanNode, indent: str | None, staying: set[int]) -> tuple[str, dict[int, str], str]:
        """The text around the entries in brackets: before the first, after each by its id, and at the end.

        A comment after a comma is about the entry before it, and goes with it. Those on lines of their own stay.
        """
        text, first, last = self.text, node.entries[0], node.entries[-1]
        next_line = self.newline + (indent or " " * node.column)
        opening, closing = text[node.start : first.start], text[last.end : node.end]
        separators = {id(one): text[one.end : other.start] for one, other in pairwise(node.entries)}
        if "#" in closing:
            last_comments = closing[:-1].rstrip()
            closing = closing[len(last_comments) :]
            separators[id(last)] = "," + last_comments.lstrip(",") + next_line

        previous = None
        for span in node.entries:
            separator = separators.get(id(span), "")
            if id(span) in staying:
                previous = span
            elif previous and "#" in separator and self.spans.line_end(previous.end) >= span.end:
                # The comment is also about the other entries on its line.
                separators[id(previous)] = separator
            elif left_behind := comments.on_their_own_lines(separator):
                lines = next_line.join(["", *left_behind, ""])
                if previous:
                    separators[id(previous)] = separators[id(previous)].rstrip() + lines
                else:
                    opening = opening.rstrip() + lines
        return opening, separators, closing

    def flow_entry(self, span: Span, old: Any, new: Any, indent: str | None) -> str:
        node = span.value
        head = self.text[span.start : node.start]
        edited = self.edited_node(node, old, new)
        if edited is not None:
            return head + edited
        if span.key and node.start == node.end:  # A key with no value may have no colon either.
            head = f"{self.text[span.start : span.key.end]}: "
        return head + (self.in_same_quotes(node, new) or self.flow_value(new, indent))

    def flow_value(self, value: Any, indent: str | None) -> str:
        """A new value within brackets. JSON is spread over lines where its neighbours are."""
        if not self.is_json:
            return inline(value)
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        first_indent = re.search(r"\n([ \t]+)", self.text)
        written = json.dumps(value, ensure_ascii=False, indent=first_indent[1] if first_indent else "")
        return written.replace("\n", self.newline + indent)


def _is_merge(span: Span) -> bool:
    return span.name == "<<" and span.key is not None and not span.key.scalar_style


def _list_entries(node: SpanNode, old: list[Any], new: list[Any]) -> Iterator[_EditedEntry]:
    for source, item in zip(match_items(old, new), new, strict=True):
        if source is None:
            yield _EditedEntry(None, None, None, item)
        else:
            yield _EditedEntry(node.entries[source], None, old[source], item)
