"""Reads the bytes of a file as plain data, by the YAML 1.2 core rules or as JSON.

Data is built straight from the C parser's events, without positions: `document.py` finds those when something is wrong.
"""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from sys import intern
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from registry_compiler.compiler.source.syntax_errors import bracket_left_open, explain, explain_unclosed
from registry_compiler.model.diagnostics import Rule, Severity
from registry_compiler.model.text import decode

MAX_FILE_BYTES = 16 * 2**20
MAX_DEPTH = 100
MAX_ALIAS_GROWTH = 100
MAX_NUMBER_LENGTH = 400

SYNTAX = Rule("syntax", Severity.ERROR, "The file is not one well-formed YAML or JSON document in UTF-8 or UTF-16.")
CONFLICT = Rule("merge-conflict", Severity.ERROR, "The file still holds the markers of an unfinished merge.")
DUPLICATE_KEY = Rule("duplicate-key", Severity.ERROR, "One of the two values would be lost without a word.")
CUSTOM_TAG = Rule("custom-tag", Severity.ERROR, "A tag would give a value a meaning that a reviewer cannot see.")
NOT_FINITE = Rule("number-not-finite", Severity.ERROR, "A manifest is JSON, which has no infinity and no NaN.")
TOO_LARGE = Rule("limit-exceeded", Severity.ERROR, "Size, nesting, aliases and combinations of labels are bounded.")

_CONSTANTS: dict[str, Any] = {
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
_CORE_TAG_PREFIX = "tag:yaml.org,2002:"
_TYPE_OF_TAG: dict[str, Any] = {
    "null": type(None),
    "bool": bool,
    "int": int,
    "float": int | float,
    "map": dict,
    "seq": list,
}
# The escape of a surrogate, and characters that libyaml refuses or takes for line breaks.
_JSON_BUT_NOT_YAML = re.compile(r"\\u[dD](?=[89a-fA-F])|[\t\x7f-\x9f\u2028\u2029]")
_TOO_DEEP = f"this is nested more than {MAX_DEPTH} deep"
_FLATTEN = "flatten it, or use $defs"
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


@dataclass
class Flaw(Exception):
    """A problem at an offset, in characters, into the text."""

    rule: Rule
    message: str
    offset: int
    fix: str
    width: int = 1


def has_json_name(path: str) -> bool:
    return path.lower().endswith(".json")


def read(data: bytes, *, is_json: bool = False) -> tuple[Any, list[Flaw]]:
    """The data that a file holds, and the flaws that did not stop the reading. Raises the Flaw that does."""
    text = _checked_text(data)
    yaml_text = as_yaml(text) if is_json else text
    builder = _Builder(yaml_text)
    try:
        value = builder.document()
    except yaml.YAMLError as error:
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark and "nesting depth" in str(error.problem):
            raise Flaw(TOO_LARGE, _TOO_DEEP, error.problem_mark.index, _FLATTEN) from None
        if is_json and not text.startswith("```"):
            if unclosed := explain_unclosed(error, yaml_text):
                raise Flaw(SYNTAX, *unclosed) from None
            _load_json(text)  # Raises in JSON's own terms.
        raise Flaw(SYNTAX, *explain(error, text)) from None
    return (_load_json(text) if is_json else value), builder.flaws


def _checked_text(data: bytes) -> str:
    """The text of a file that is worth parsing: not too large, well encoded, and with no merge conflict."""
    if len(data) > MAX_FILE_BYTES:
        raise Flaw(TOO_LARGE, f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", 0, "split it into several tools")
    try:
        text = decode(data)
    except UnicodeDecodeError:
        raise Flaw(
            SYNTAX, "the file is not UTF-8", decode(data, "replace").find("\ufffd"), "save it as UTF-8"
        ) from None
    may_have_conflict = "<<<<<<<" in text or ">>>>>>>" in text  # Far quicker than the pattern.
    if may_have_conflict and (marker := _CONFLICT_MARKER.search(text)):
        fix = "keep one side of the conflict, and delete the marker lines"
        raise Flaw(CONFLICT, "the file has a merge conflict", marker.start(), fix, 7)
    return text


def as_yaml(text: str) -> str:
    """JSON text made acceptable to libyaml, with the same shape and offsets, for bounds, duplicates and positions."""
    return _JSON_BUT_NOT_YAML.sub(lambda match: "\\ue" if match[0].startswith("\\") else " ", text)


def _load_json(text: str) -> Any:
    try:
        value = json.loads(text) if text.strip() else None
        # Python reads NaN and half of a surrogate pair, and only writing them shows that they are not JSON.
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


class _Builder:
    """Builds plain data from the parser's events, within the limits on nesting and on the growth of aliases."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.next_event: Callable[[], Any] = yaml.CBaseLoader(text).get_event
        self.flaws: list[Flaw] = []
        self.anchors: dict[str, Any] = {}
        self.sizes: dict[int, tuple[int, int]] = {}
        self.growth_left = min(MAX_ALIAS_GROWTH * max(len(text), 1000), MAX_FILE_BYTES)

    def document(self) -> Any:
        """The value of the file's one document. Empty documents around it are ignored."""
        found = None
        self.next_event()  # The start of the stream
        while isinstance(start := self.next_event(), yaml.DocumentStartEvent):
            value = self.value(self.next_event(), 0)
            self.next_event()  # The end of the document
            if value is not None and found is not None:
                fix = "give each tool its own file, and write several bindings as one list"
                raise _flaw_at(start, SYNTAX, "the file holds a second document", fix)
            if value is not None:
                found = value
        return found

    def value(self, event: Any, depth: int) -> Any:
        """The value that starts with `event`, which is `depth` lists and maps deep."""
        kind = type(event)
        if kind is AliasEvent:
            return self.alias(event, depth)
        if kind is ScalarEvent:
            value = event.value if event.style else self.plain_scalar(event)
        elif depth >= MAX_DEPTH:
            raise _flaw_at(event, TOO_LARGE, _TOO_DEEP, _FLATTEN)
        elif kind is MappingStartEvent:
            value = self.mapping(depth + 1)
        else:
            value = []
            while type(item := self.next_event()) is not SequenceEndEvent:
                value.append(self.value(item, depth + 1))
        if event.tag is not None:
            value = self.tagged(event, value)
        if event.anchor is not None:
            self.anchor(event, value)
        return value

    def mapping(self, depth: int) -> dict[str, Any]:
        """The map whose start has just been read.

        Most of a build's time is spent here, so the usual keys and values are handled without another call. Files
        repeat the same few keys, so each is held once.
        """
        mapping: dict[str, Any] = {}
        merged = None
        next_event = self.next_event
        while (kind := type(event := next_event())) is not MappingEndEvent:
            key = intern(event.value) if kind is ScalarEvent and event.tag is event.anchor is None else self.key(event)
            item = next_event()
            kind = type(item)
            if kind is ScalarEvent and item.tag is item.anchor is None:
                value = item.value
                if not item.style and (value in _CONSTANTS or value[0] in _NUMBER_STARTS):
                    value = self.plain_scalar(item)
            elif kind is MappingStartEvent and item.tag is item.anchor is None and depth < MAX_DEPTH:
                value = self.mapping(depth + 1)
            else:
                value = self.value(item, depth)
            if key not in mapping and key != "<<":
                mapping[key] = value
                continue
            is_merge = key == "<<" and not getattr(event, "style", None)  # In quotes it is an ordinary key.
            if is_merge and merged is None:
                merged = _merge_sources(event, value)
            elif is_merge or key in mapping:
                self.flaws.append(_flaw_at(event, DUPLICATE_KEY, f"{key!r} is set twice", "keep one, or join the two"))
            else:
                mapping[key] = value
        for source in merged or ():
            mapping |= {key: value for key, value in source.items() if key not in mapping}
        return mapping

    def key(self, event: Any) -> str:
        """A key as text, so that `1:` and `true:` keep their spelling."""
        if type(event) not in (MappingStartEvent, SequenceStartEvent):
            value = self.value(event, 0)
            if type(event) is ScalarEvent or isinstance(value, str):
                return str(getattr(event, "value", value))
        # After a map that is left open, the next item of its list reads as a key.
        if unclosed := bracket_left_open(self.text, event.start_mark.index):
            raise Flaw(SYNTAX, *unclosed)
        raise _flaw_at(event, SYNTAX, "a key is a list or a map", "quote a value that starts with { or [")

    def plain_scalar(self, event: Any) -> Any:
        """The value of an unquoted scalar: null, a boolean, a number or text."""
        text = event.value
        if text in _CONSTANTS:
            return _CONSTANTS[text]
        number = _NUMBER.fullmatch(text) if text[0] in _NUMBER_STARTS else None
        if number is None or event.tag == f"{_CORE_TAG_PREFIX}str":
            return text
        if len(text) <= MAX_NUMBER_LENGTH:
            if number.lastgroup == "decimal":
                return int(text, 10)
            if number.lastgroup == "based":
                return int(text, 0)
            if number.lastgroup == "float" and math.isfinite(float(text)):
                return float(text)
        self.flaws.append(
            _flaw_at(event, NOT_FINITE, "this number is not finite", "leave it out, or quote it if it is text")
        )
        return 1

    def tagged(self, event: Any, value: Any) -> Any:
        """The value under its tag. Only YAML's core tags are allowed."""
        name = event.tag.removeprefix(_CORE_TAG_PREFIX)
        if type(event) is ScalarEvent:
            if name in ("str", "!"):
                return event.value
            value = self.plain_scalar(event) if event.style else value
        if not isinstance(value, _TYPE_OF_TAG.get(name, ())):
            message = f"the tag {event.tag.replace(_CORE_TAG_PREFIX, '!!')} is not supported here"
            self.flaws.append(
                _flaw_at(event, CUSTOM_TAG, message, "write the value itself; quote text that starts with !")
            )
        return value

    def anchor(self, event: Any, value: Any) -> None:
        if event.anchor in self.anchors:
            raise _flaw_at(event, DUPLICATE_KEY, f"the anchor &{event.anchor} is set twice", "rename one")
        self.anchors[event.anchor] = value

    def alias(self, event: Any, depth: int) -> Any:
        """The value that an alias repeats, if writing it out would stay within the limits."""
        if event.anchor not in self.anchors:
            fix = "define the anchor above and outside this value; quote text that starts with *"
            raise _flaw_at(event, SYNTAX, "this alias names no finished anchor", fix)
        value = self.anchors[event.anchor]
        size, height = self.measure(value)
        self.growth_left -= size
        if self.growth_left < 0:
            message = f"aliases make the file more than {MAX_ALIAS_GROWTH} times larger, or too large"
            raise _flaw_at(event, TOO_LARGE, message, "repeat less; within a schema, use $defs and $ref")
        if depth + height > MAX_DEPTH:
            raise _flaw_at(event, TOO_LARGE, f"this alias nests more than {MAX_DEPTH} deep", _FLATTEN)
        return value

    def measure(self, value: Any) -> tuple[int, int]:
        """The size and height of a value written out in full. Anchored values stay alive, so their ids are safe."""
        if not isinstance(value, dict | list):
            return len(str(value)) + 2, 0
        if id(value) not in self.sizes:
            children = [*value, *value.values()] if isinstance(value, dict) else value
            measures = [self.measure(child) for child in children]
            size = sum(size for size, _ in measures) + 2
            height = max((height for _, height in measures), default=0) + 1
            self.sizes[id(value)] = size, height
        return self.sizes[id(value)]


def _merge_sources(event: Any, value: Any) -> list[dict[str, Any]]:
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, dict) for source in sources):
        raise _flaw_at(event, SYNTAX, "<< merges only maps", "write <<: *anchor, or <<: [*first, *second]")
    return sources


def _flaw_at(event: Any, rule: Rule, message: str, fix: str) -> Flaw:
    return Flaw(rule, message, event.start_mark.index, fix, event.end_mark.index - event.start_mark.index)
