"""Writing a registry file: `dump` makes a new one, and `edit` changes one in place.

An edit rewrites only the text of the values that differ, so every other byte stays as its author left it.
"""

import codecs
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from registry_compiler.diagnostics import RegistryError
from registry_compiler.source.reader import Flaw, read
from registry_compiler.source.style import WIDTH, Style, inline, quoted
from registry_compiler.source.yaml_spans import Node, Span, YamlSpans

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_COMMENT = re.compile(r"[ \t]+#[^\r\n]*")
_INDENT = re.compile(r"[ \t]*")


def dump(data: Any, *, is_json: bool = False, comment: str = "") -> bytes:
    """A new file. In YAML, the lines of `comment` head it."""
    if is_json:
        return (json.dumps(data, indent=2, ensure_ascii=False) + "\n").encode()
    head = "".join(f"# {line}\n" for line in comment.splitlines())
    return (head + (Style().block(data, 0) if data else inline(data)) + "\n").encode()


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
    mark, encoding = next(
        (pair for pair in _MARKS.items() if original.startswith(pair[0])), (b"", json.detect_encoding(original))
    )
    outline = YamlSpans(original[len(mark) :].decode(encoding), is_json)
    # A block of text would swallow a deeply indented comment below it, and quotes never do.
    for block_text in (True, False):
        edited = mark + _Editor(outline, is_json, block_text).document(old, data).encode(encoding)
        try:
            if _same(read(edited, is_json=is_json)[0], data):
                return edited
        except Flaw:
            continue
    raise RegistryError("the file cannot be changed without losing its layout", "make this change by hand")


def _fingerprint(value: Any) -> str:
    """As JSON, since Python takes 1 and true to be equal."""
    return json.dumps(value, sort_keys=True)


def _same(old: Any, new: Any) -> bool:
    return bool(old == new) and _fingerprint(old) == _fingerprint(new)


# An entry of the file, its key, and its old and new value. A new one has no entry.
_Kept = tuple[Span | None, str | None, Any, Any]


class _Editor:
    def __init__(self, outline: YamlSpans, is_json: bool, block_text: bool) -> None:
        self.outline, self.is_json = outline, is_json
        self.text, self.newline = outline.text, outline.newline
        self.changed_anchors: set[str] = set()
        self.style = Style(outline.indents.get("step", 2), outline.indents.get("dash", 2), block_text)

    def lines(self, text: str) -> str:
        return text.replace("\n", self.newline)

    def document(self, old: Any, new: Any) -> str:
        root = self.outline.root
        if root and (edited := self.within(root, old, new)) is not None:
            return self.text[: root.start] + edited + self.text[root.end :]
        fresh = self.lines(dump(new, is_json=self.is_json).decode())
        if root:
            return self.text[: root.start] + fresh.rstrip() + self.text[root.end :]
        comments = [line for line in self.text.splitlines() if line.lstrip().startswith("#")]
        return self.newline.join([*comments, fresh])

    def within(self, node: Node, old: Any, new: Any) -> str | None:
        """The node's new text, or None if nothing of it can stay."""
        if _same(old, new) and node.uses.isdisjoint(self.changed_anchors):
            return self.text[node.start : node.end]
        if not (node.entries and new and type(old) is type(new)):
            self.changed_anchors |= node.sets
            return None
        kept = list(self.keys(node, old, new) if isinstance(new, dict) else _items(node, old, new))
        starts = [entry.start for entry, *_ in kept if entry]
        # Once entries change places, an alias may come before its anchor.
        staying = set(starts) if starts == sorted(starts) else set()
        self.changed_anchors.update(*(entry.value.sets for entry in node.entries if entry.start not in staying))
        if node.event.anchor:
            self.changed_anchors.add(node.event.anchor)
        return self.block(node, kept) if node.is_block else self.flow(node, kept)

    def keys(self, node: Node, old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Kept]:
        merge = next((e for e in node.entries if e.name == "<<" and e.key and not e.key.event.style), None)
        own = {entry.name for entry in node.entries if entry is not merge}
        if merge and not (old.keys() <= new.keys() and merge.value.uses.isdisjoint(self.changed_anchors)):
            merge = None
        added: dict[str | None, list[_Kept]] = defaultdict(list)
        after = None
        for key, value in new.items():
            if key in own:
                after = key
            elif not (merge and key in old and _same(old[key], value)):
                added[after].append((None, key, None, value))
        if merge is not node.entries[0]:
            yield from added[None]
        for entry in node.entries:
            if entry is merge:
                yield entry, None, None, None
                yield from added[None] if merge is node.entries[0] else ()
            elif entry.name is not None and entry.name in own and entry.name in new:
                yield entry, entry.name, old[entry.name], new[entry.name]
                yield from added[entry.name]

    def block(self, node: Node, kept: list[_Kept]) -> str:
        staying = {id(entry) for entry, *_ in kept}
        plain = self.newline + " " * node.column
        leads: dict[int, str] = {}
        orphans = ""
        for before, following in pairwise(node.entries):
            lead = self.text[before.end : following.start]
            if id(following) in staying:
                leads[id(following)], orphans = orphans + lead, ""
            else:
                orphans += lead.rstrip()
        parts = []
        for entry, key, old, new in kept:
            parts.append(leads.get(id(entry), plain))
            if entry:
                parts.append(self.block_entry(entry, node.column, old, new))
            else:
                parts.append(self.lines(self.style.entry(key, new, node.column)))
        return "".join(parts).lstrip() + orphans

    def block_entry(self, entry: Span, column: int, old: Any, new: Any) -> str:
        node, text = entry.value, self.text
        edited = self.within(node, old, new)
        if edited is not None and not self.outgrew(node, edited):
            return text[entry.start : node.start] + edited + text[node.end : entry.end]
        self.changed_anchors |= node.sets
        head = text[entry.start : entry.after_sign]
        if node.is_block or getattr(node.event, "style", None) in ("|", ">"):
            line = text[entry.after_sign : self.outline.match(_REST_OF_LINE, entry.after_sign)]
            comment = _COMMENT.search(line) if entry.key or not node.is_block else None
        else:
            comment = _COMMENT.search(text, node.end, self.outline.match(_REST_OF_LINE, node.end))
        below = text[self.outline.match(_REST_OF_LINE, node.end) : entry.end]
        written = self.style.value(new, column, len(head) if entry.key else 1, in_list=not entry.key)
        if "\n" not in written and (requoted := self.requoted(node, new)):
            written = f" {requoted}"
        gap = text[entry.after_sign : node.start]
        if "\n" not in written and gap and not gap.strip(" "):
            written = gap + written[1:]
        first, newline, rest = written.partition("\n")
        below = re.sub(r"(?<=[\r\n]) +", " " * column, below) if rest else below
        return head + first + (comment[0] if comment else "") + self.lines(newline + rest) + below

    def outgrew(self, node: Node, edited: str) -> bool:
        """Whether brackets that fitted on a line no longer do."""
        was = self.text[node.start : node.end]
        return not node.is_block and "\n" not in was and len(was) <= WIDTH < len(edited)

    def requoted(self, node: Node, new: Any) -> str | None:
        quote = getattr(node.event, "style", None)
        return quoted(new, quote) if quote in ("'", '"') and isinstance(new, str) and not self.is_json else None

    def flow(self, node: Node, kept: list[_Kept]) -> str:
        text, entries = self.text, node.entries
        opening, closing = text[node.start : entries[0].start], text[entries[-1].end : node.end]
        line = self.outline.line_start(entries[0].start)
        indent = text[line : self.outline.match(_INDENT, line)] if line > node.start else None
        plain = ", " if indent is None else f",{self.newline}{indent}"
        # A comment after a comma is about the entry before it.
        trails = {id(one): text[one.end : other.start] for one, other in pairwise(entries)}
        if "#" in closing:
            comment, closing = closing[:-1].rstrip().lstrip(","), closing[len(closing[:-1].rstrip()) :]
            trails[id(entries[-1])] = f",{comment}{self.newline}{indent or ' ' * node.column}"
        parts = []
        for entry, key, old, new in kept:
            if entry is None:
                head = "" if key is None else f"{self.flow_value(key, None)}: "
                parts.append(head + self.flow_value(new, indent))
            else:
                parts.append(self.flow_entry(entry, old, new, indent))
            parts.append(trails.get(id(entry), plain))
        if "#" in (last := parts.pop()):
            parts.append(last.rstrip() + ("" if "\n" in closing else self.newline + " " * node.column))
        return opening + "".join(parts) + closing

    def flow_entry(self, entry: Span, old: Any, new: Any, indent: str | None) -> str:
        node, head = entry.value, self.text[entry.start : entry.value.start]
        if (edited := self.within(node, old, new)) is not None:
            return head + edited
        if entry.key and node.start == node.end:
            head = f"{self.text[entry.start : entry.key.end]}: "
        return head + (self.requoted(node, new) or self.flow_value(new, indent))

    def flow_value(self, value: Any, indent: str | None) -> str:
        if not self.is_json:
            return inline(value)
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        step = found[1] if (found := re.search(r"\n([ \t]+)", self.text)) else ""
        return json.dumps(value, ensure_ascii=False, indent=step).replace("\n", self.newline + indent)


def _identity(item: Any) -> str:
    return _fingerprint({"name": item["name"]} if isinstance(item, dict) and "name" in item else item)


def _likeness(old: Any, new: Any) -> int:
    if not (isinstance(old, dict) and isinstance(new, dict)) or "name" in old or "name" in new:
        return 0
    return sum(key in old and old[key] == value for key, value in new.items())


def _items(node: Node, old: list[Any], new: list[Any]) -> Iterator[_Kept]:
    places: dict[str, list[int]] = defaultdict(list)
    for index in reversed(range(len(old))):
        places[_identity(old[index])].append(index)
    sources = [found.pop() if (found := places[_identity(item)]) else None for item in new]
    free = {index for found in places.values() for index in found}
    maps = sorted(index for index in free if isinstance(old[index], dict) and "name" not in old[index])
    for position, (source, item) in enumerate(zip(sources, new, strict=True)):
        if source is None:
            # Only the next few are weighed, so that a long list costs no more than its length.
            likeness, nearest = max(((_likeness(old[index], item), -index) for index in maps[:50]), default=(0, 0))
            if likeness:
                maps.remove(source := -nearest)
            elif position in free and not isinstance(old[position], dict | list):
                source = position
        yield (None, None, None, item) if source is None else (node.entries[source], None, old[source], item)
