"""The kinds of text that some schemas can tell apart, so that a few examples can stand for any value of a label."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from registry_compiler.analysis.json_schema import SchemaError, Validator, as_text, compile_schema, fits
from registry_compiler.analysis.solver import Witness, find_value
from registry_compiler.permissions import placeholders
from registry_compiler.permissions.places import listed_values

# The most combinations of patterns and bounds for which an example is looked for.
MAX_KINDS = 64

_OF_TEXT = ("pattern", "minLength", "maxLength")
_OF_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_NAME = {"pattern": "^[a-z0-9A-Z_][a-zA-Z0-9_.@-]*$", "maxLength": 128}


class TextKinds:
    """Two texts are of one kind if each `const`, `enum`, pattern and bound of some schemas treats them alike.

    `is_embedded` says that the text also stands within longer ones, as in `^/data/{org.name}/`. Each word of those
    schemas is then a kind too. `is_integer` says that it also stands for an integer, and `patterns` are those of the
    parameters that it fills.
    """

    def __init__(
        self, schemas: Iterable[dict[str, Any]], patterns: Sequence[str], *, is_embedded: bool, is_integer: bool
    ) -> None:
        lists: set[frozenset[str]] = set()
        tests: dict[str, set[str]] = {"string": set(), "integer": set()}
        for node in (*schemas, *({"pattern": f"^(?:{each})$"} for each in patterns)):
            values = [str(each) for each in listed_values(node) if type(each) in (str, int)]
            lists.add(frozenset(each for each in values if not placeholders.known_in(each)))
            for text in (*values, node.get("pattern", "")) if is_embedded else ():
                words = re.findall(r"\w[\w@-]*", re.sub(r"\\.|\[.*?\]|\{.*?\}", " ", text))
                lists.update(frozenset([word]) for word in words)
            for kind, keywords in (("string", _OF_TEXT), ("integer", _OF_NUMBERS if is_integer else ())):
                written = ({keyword: node[keyword]} for keyword in keywords if keyword in node)
                tests[kind].update(as_text(each) for each in written if not placeholders.known_in(each))
        self._lists = sorted(map(sorted, filter(None, lists)))
        self._lists_of: dict[str, tuple[int, ...]] = defaultdict(tuple)
        for index, values in enumerate(self._lists):
            for value in values:
                self._lists_of[value] += (index,)
        self._tests = {kind: sorted(filter(_validator, texts)) for kind, texts in tests.items()}
        self._is_integer, self._patterns = is_integer, patterns
        self.key = as_text([self._lists, self._tests, is_integer])
        """Equal for those that sort every text alike."""

    def kind_of(self, text: str | None) -> Hashable:
        if text is None:
            return None
        number = placeholders.as_integer(text) if self._is_integer else None
        as_number = None if number is None else self._verdicts("integer", number)
        return self._lists_of.get(text, ()), self._verdicts("string", text), as_number

    def examples(self, preferred: Iterable[str], taken: Collection[str], *, is_name: bool = False) -> list[str]:
        """A text of each kind, the usable ones first. Given a choice, it is one of `preferred`, and not `taken`."""
        avoided = sorted({*self._lists_of, *taken})
        text = {"type": "string", "minLength": 1, **(_NAME if is_name else {}), "not": {"enum": ["", *avoided]}}
        found = [each for each in (*preferred, *(["1"] if self._is_integer else [])) if each not in avoided]
        found += islice(self._one_of_each("string", [text]), MAX_KINDS)
        if self._is_integer:
            numbers = [number for each in avoided if (number := placeholders.as_integer(each)) is not None]
            found += islice(
                self._one_of_each("integer", [{"type": "integer", "not": {"enum": [0, *numbers]}}]), MAX_KINDS
            )
        by_kind: dict[Hashable, str] = {}
        for each in (*found, *sorted(self._lists_of, key=lambda each: each in taken)):
            by_kind.setdefault(self.kind_of(each), each)
        return sorted(by_kind.values(), key=self._is_unusable)

    def _is_unusable(self, text: str) -> bool:
        """Whether it has the wrong form to be filled in, so that it counts as missing."""
        is_no_integer = self._is_integer and placeholders.as_integer(text) is None
        return is_no_integer or not all(fits(each, text) for each in self._patterns)

    def _verdicts(self, kind: str, value: str | int) -> tuple[bool, ...]:
        tests = self._tests[kind]
        return tuple(validator.is_valid(value) for test in tests if (validator := _validator(test))) if tests else ()

    def _one_of_each(self, kind: str, chosen: list[Any]) -> Iterator[str]:
        """A value for each way to pass or fail the tests that `chosen`, after its first schema, has not yet settled."""
        if (value := _value_for(as_text(chosen))) is None:
            return
        if len(chosen) > len(self._tests[kind]):
            yield value
            return
        test = json.loads(self._tests[kind][len(chosen) - 1])
        yield from self._one_of_each(kind, [*chosen, test])
        yield from self._one_of_each(kind, [*chosen, {"not": test}])


@lru_cache(maxsize=4096)
def _validator(schema: str) -> Validator | None:
    try:
        return compile_schema(json.loads(schema))
    except SchemaError:
        return None


@lru_cache(maxsize=4096)
def _value_for(schemas: str) -> str | None:
    found = find_value([{"required": ["value"], "properties": {"value": {"allOf": json.loads(schemas)}}}])
    return str(found.value["value"]) if isinstance(found, Witness) else None
