"""Bytes to plain data, by the YAML 1.2 core rules or as JSON.

Data is built straight from the C parser's events, without positions: `document.py` finds those when something is wrong.
"""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from registry_compiler.diagnostics import Rule, Severity

MAX_FILE_BYTES = 16 * 2**20
MAX_DEPTH = 100
MAX_ALIAS_GROWTH = 100
MAX_NUMBER_LENGTH = 400

SYNTAX = Rule("syntax", Severity.ERROR, "The file is not one well-formed YAML or JSON document in UTF-8 or UTF-16.")
CONFLICT = Rule("merge-conflict", Severity.ERROR, "The file still holds the markers of an unfinished merge.")
DUPLICATE_KEY = Rule("duplicate-key", Severity.ERROR, "One of the two values would be lost without a word.")
CUSTOM_TAG = Rule("custom-tag", Severity.ERROR, "A tag would give a value a meaning that a reviewer cannot see.")
NOT_FINITE = Rule("number-not-finite", Severity.ERROR, "A manifest is JSON, which has no infinity and no NaN.")
TOO_LARGE = Rule("limit-exceeded", Severity.ERROR, "Size, nesting and the growth of aliases are bounded.")

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER_STARTS = frozenset("0123456789-+.")
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_CORE = "tag:yaml.org,2002:"
_TAGS: dict[str, Any] = {"null": type(None), "bool": bool, "int": int, "float": int | float, "map": dict, "seq": list}
_TYPING_SLIPS = (
    (re.compile(r"^[ -]*(?:\w+:)?\xa0", re.MULTILINE), "this is a no-break space", "replace it with an ordinary space"),
    (re.compile(r"^[ -]*\w+:(?=[^\s/])", re.MULTILINE), "no space follows this colon", "write `key: value`"),
)
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


@dataclass
class Flaw(Exception):
    """A problem at an offset, in characters, into the text."""

    rule: Rule
    message: str
    offset: int
    fix: str
    width: int = 1


def decode(data: bytes) -> str:
    """The text for excerpts, even of bytes that `read` refuses."""
    return data.decode(json.detect_encoding(data), "replace")


def has_json_name(path: str) -> bool:
    return path.lower().endswith(".json")


def read(data: bytes, *, is_json: bool = False) -> tuple[Any, list[Flaw]]:
    """The data, and the flaws that did not stop the reading. Raises the Flaw that does."""
    if len(data) > MAX_FILE_BYTES:
        raise Flaw(TOO_LARGE, f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", 0, "split it into several tools")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise Flaw(SYNTAX, "the file is not UTF-8", decode(data).find("\ufffd"), "save it as UTF-8") from None
    if ("<<<<<<<" in text or ">>>>>>>" in text) and (marker := _CONFLICT_MARKER.search(text)):
        fix = "keep one side of the conflict, and delete the marker lines"
        raise Flaw(CONFLICT, "the file has a merge conflict", marker.start(), fix, 7)
    builder = _Builder(as_yaml(text) if is_json else text)
    try:
        value = builder.document()
    except yaml.YAMLError as error:
        flaw = _syntax_flaw(error, text)
        if is_json and flaw.rule is SYNTAX and not text.startswith("```"):
            _load_json(text)
        raise flaw from None
    return (_load_json(text) if is_json else value), builder.flaws


def as_yaml(text: str) -> str:
    """JSON text with the same shape and offsets that libyaml accepts, for bounds, duplicates and positions."""
    return re.sub(
        r"\\u[dD](?=[89a-fA-F])|[\t\x7f-\x9f\u2028\u2029]", lambda m: "\\ue" if m[0][0] == "\\" else " ", text
    )


def _load_json(text: str) -> Any:
    try:
        value = json.loads(text) if text.strip() else None
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except json.JSONDecodeError as error:
        fix = "JSON has no comments, trailing commas or bare words; for those, name the file .yaml"
        raise Flaw(SYNTAX, f"the file is not JSON: {error.msg.lower()}", error.pos, fix) from None
    except UnicodeEncodeError as error:
        offset = text.lower().find(f"\\u{ord(error.object[error.start]):x}")
        raise Flaw(SYNTAX, "this escape is half of a character", offset, "write the character itself", 6) from None
    except (ValueError, RecursionError):
        number = re.search(r"[:,\[]\s*(NaN|-?Infinity|-?[0-9.]+[eE]\+?[0-9]{3,})", text)
        raise Flaw(NOT_FINITE, "a number is not finite", number.start(1) if number else 0, "leave it out") from None
    return value


def _syntax_flaw(error: yaml.YAMLError, text: str) -> Flaw:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        offset = len(text.encode()[: getattr(error, "position", 0)].decode(errors="ignore"))
        return Flaw(SYNTAX, f"the file holds the control character {text[offset : offset + 1]!r}", offset, "delete it")
    offset, problem, context = error.problem_mark.index, error.problem or "", error.context or ""
    start = text.rfind("\n", 0, offset) + 1
    line = text[start:].partition("\n")[0]
    opened = error.context_mark.index if error.context_mark else offset
    if "nesting depth" in problem:
        return Flaw(TOO_LARGE, f"this is nested more than {MAX_DEPTH} deep", offset, "flatten it, or use $defs")
    if "tab" in problem or text[offset : offset + 1] == "\t":
        return Flaw(SYNTAX, "a tab is used for indentation", offset, "indent with spaces")
    if line.startswith("```"):
        return Flaw(SYNTAX, "this is a Markdown code fence", offset, "delete the lines that start with ```")
    for pattern, message, fix in _TYPING_SLIPS:
        # The parser stumbles on the line of such a slip, or on the next one that has a key.
        if slip := pattern.search(text, max(text.rfind("\n", 0, max(min(opened, start) - 1, 0)), 0), start + len(line)):
            return Flaw(SYNTAX, message, slip.end() - 1, fix)
    if "alias" in context:
        return Flaw(SYNTAX, "a value that starts with * is read as an alias", opened, "quote it: '*.example.com'")
    if "quoted" in context and "escape" in problem:
        return Flaw(SYNTAX, problem, offset, "use single quotes, in which a backslash is an ordinary character")
    if "quoted" in context or "flow" in context:
        return Flaw(SYNTAX, f"this is never closed: {problem}", opened, "close it, and quote values that hold , [ or {")
    if "simple key" in context:
        return Flaw(SYNTAX, "this line is not `key: value`", opened, "add the colon and a space, or indent the line")
    return Flaw(
        SYNTAX, problem, offset, "check the indentation, and quote a value that holds ': ' or starts with a sign"
    )


class _Builder:
    def __init__(self, text: str) -> None:
        self.next: Callable[[], Any] = yaml.CBaseLoader(text).get_event
        self.flaws: list[Flaw] = []
        self.anchors: dict[str, Any] = {}
        self.sizes: dict[int, tuple[int, int]] = {}
        self.growth_left = min(MAX_ALIAS_GROWTH * max(len(text), 1000), MAX_FILE_BYTES)

    def document(self) -> Any:
        found = None
        self.next()
        while isinstance(start := self.next(), yaml.DocumentStartEvent):
            value = self.value(self.next(), 0)
            self.next()
            if value is not None and found is not None:
                fix = "give each tool its own file, and write several bindings as one list"
                raise _at(start, SYNTAX, "the file holds a second document", fix)
            found = found if value is None else value
        return found

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self.alias(event, depth)
        if kind is ScalarEvent:
            value = event.value if event.style else self.plain(event)
        elif depth >= MAX_DEPTH:
            raise _at(event, TOO_LARGE, f"this is nested more than {MAX_DEPTH} deep", "flatten it, or use $defs")
        elif kind is MappingStartEvent:
            value = self.mapping(depth + 1)
        else:
            value = []
            while type(item := self.next()) is not SequenceEndEvent:
                value.append(self.value(item, depth + 1))
        if event.tag is not None:
            value = self.tagged(event, value)
        if event.anchor is not None:
            self.anchor(event, value)
        return value

    def mapping(self, depth: int) -> dict[str, Any]:
        """Most of a build's time is spent here, so the usual keys and values are handled without another call."""
        mapping: dict[str, Any] = {}
        merged = None
        next_event = self.next
        while (kind := type(event := next_event())) is not MappingEndEvent:
            key = event.value if kind is ScalarEvent and event.tag is event.anchor is None else self.key(event)
            item = next_event()
            if (kind := type(item)) is ScalarEvent and item.tag is item.anchor is None:
                value = item.value
                if not item.style and (value in _WORDS or value[0] in _NUMBER_STARTS):
                    value = self.plain(item)
            elif kind is MappingStartEvent and item.tag is item.anchor is None and depth < MAX_DEPTH:
                value = self.mapping(depth + 1)
            else:
                value = self.value(item, depth)
            if key not in mapping and key != "<<":
                mapping[key] = value
            elif key == "<<" and merged is None and not getattr(event, "style", None):
                merged = _merge_sources(event, value)
            elif key in mapping or not getattr(event, "style", None):
                self.flaws.append(_at(event, DUPLICATE_KEY, f"{key!r} is set twice", "keep one, or join the two"))
            else:
                mapping[key] = value
        for source in merged or ():
            mapping |= {key: value for key, value in source.items() if key not in mapping}
        return mapping

    def key(self, event: Any) -> str:
        if type(event) not in (MappingStartEvent, SequenceStartEvent):
            value = self.value(event, 0)
            if type(event) is ScalarEvent or isinstance(value, str):
                return str(getattr(event, "value", value))
        raise _at(event, SYNTAX, "a key is a list or a map", "quote a value that starts with { or [")

    def plain(self, event: Any) -> Any:
        text = event.value
        if text in _WORDS:
            return _WORDS[text]
        if text[0] not in _NUMBER_STARTS or not (number := _NUMBER.fullmatch(text)) or event.tag == f"{_CORE}str":
            return text
        if len(text) <= MAX_NUMBER_LENGTH and number.lastgroup:
            if number.lastgroup != "float":
                return int(text, 10 if number.lastgroup == "decimal" else 0)
            if math.isfinite(value := float(text)):
                return value
        self.flaws.append(
            _at(event, NOT_FINITE, "this number is not finite", "leave it out, or quote it if it is text")
        )
        return 1

    def tagged(self, event: Any, value: Any) -> Any:
        name = event.tag.removeprefix(_CORE)
        if type(event) is ScalarEvent:
            if name in ("str", "!"):
                return event.value
            value = self.plain(event) if event.style else value
        if not isinstance(value, _TAGS.get(name, ())):
            message = f"the tag {event.tag.replace(_CORE, '!!')} is not supported here"
            self.flaws.append(_at(event, CUSTOM_TAG, message, "write the value itself; quote text that starts with !"))
        return value

    def anchor(self, event: Any, value: Any) -> None:
        if event.anchor in self.anchors:
            raise _at(event, DUPLICATE_KEY, f"the anchor &{event.anchor} is set twice", "rename one")
        self.anchors[event.anchor] = value

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            fix = "define the anchor above and outside this value; quote text that starts with *"
            raise _at(event, SYNTAX, "this alias names no finished anchor", fix)
        value = self.anchors[event.anchor]
        size, height = self.measure(value)
        self.growth_left -= size
        if self.growth_left < 0:
            message = f"aliases make the file more than {MAX_ALIAS_GROWTH} times larger, or too large"
            raise _at(event, TOO_LARGE, message, "repeat less; within a schema, use $defs and $ref")
        if depth + height > MAX_DEPTH:
            raise _at(event, TOO_LARGE, f"this alias nests more than {MAX_DEPTH} deep", "flatten it, or use $defs")
        return value

    def measure(self, value: Any) -> tuple[int, int]:
        """The size and height of a value written out in full. Anchored values stay alive, so their ids are safe."""
        if not isinstance(value, dict | list):
            return len(str(value)) + 2, 0
        if id(value) not in self.sizes:
            parts = [self.measure(part) for part in ([*value, *value.values()] if isinstance(value, dict) else value)]
            self.sizes[id(value)] = sum(size for size, _ in parts) + 2, max((h for _, h in parts), default=0) + 1
        return self.sizes[id(value)]


def _merge_sources(event: Any, value: Any) -> list[dict[str, Any]]:
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, dict) for source in sources):
        raise _at(event, SYNTAX, "<< merges only maps", "write <<: *anchor, or <<: [*first, *second]")
    return sources


def _at(event: Any, rule: Rule, message: str, fix: str) -> Flaw:
    return Flaw(rule, message, event.start_mark.index, fix, event.end_mark.index - event.start_mark.index)
