"""Between a binding's data and the text in the form. Whatever the form does not change stays as it was written."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from registry_compiler.diagnostics import KeyPath
from registry_compiler.model.binding import Binding, Constraints

PARAMETER = "parameters."
# Sent with a list that is meant even when it is empty, since `[]` allows nothing and no list allows everything.
ONLY = ".only"

_TEXTS = (("toolSlug",), ("kind",), ("accessClass",), ("credentialRef",))
_NUMBERS = (("constraints", "rateLimitPerHour"), ("major",))
_LISTS = (("constraints", "allowedOps"), ("constraints", "allowedProfiles"), ("environment",))
IN_FORM = frozenset({"parameters", *(at[0] for at in (*_TEXTS, *_NUMBERS, *_LISTS))})
_ORDER = [*Binding.model_fields, *Constraints.model_fields, "environment", "overrides"]
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}")

Data = dict[str, Any]
# A value as it was typed, for text that YAML reads as something else, such as `1.10`.
Spelling = Callable[[KeyPath], str]


class Answers(dict[str, list[str]]):
    """Each control's name → its values."""

    def text(self, name: str) -> str:
        return (self.get(name) or [""])[0].strip()

    def chosen(self, name: str) -> list[str] | None:
        return list(dict.fromkeys(self.get(name, ()))) or ([] if self.text(name + ONLY) else None)

    def parameters(self) -> dict[str, str]:
        return {name.removeprefix(PARAMETER): self.text(name) for name in self if name.startswith(PARAMETER)}


def control_at(at: KeyPath) -> str:
    """The name of the control for a key path within a binding."""
    head, below = (*map(str, at), "", "")[:2]
    return {"constraints": below, "parameters": PARAMETER + below}.get(head, head)


def answers_of(entry: Data, spelling: Spelling) -> Answers:
    def text(value: Any, at: KeyPath) -> str:
        if isinstance(value, int | float):
            return spelling(at)
        # A text box holds one line.
        return "" if value is None else re.sub(r"[\r\n]", "", str(value))

    answers = Answers()
    parameters = [("parameters", name) for name in _map(entry, "parameters") if not name.startswith("x-")]
    for at in (*_TEXTS, *_NUMBERS, *parameters):
        value = _holder(entry, at).get(at[-1])
        answers[control_at(at)] = [str(value) if at in _NUMBERS and type(value) is int else text(value, at)]
    answers["credentialRef"] = [answers.text("credentialRef").lower()]
    for at in _LISTS:
        if at[-1] in _holder(entry, at):
            value = _holder(entry, at)[at[-1]]
            items = [text(item, (*at, index)) for index, item in enumerate(value)] if isinstance(value, list) else None
            answers[at[-1]] = [text(value, at)] * (value is not None) if items is None else items
            answers[at[-1] + ONLY] = ["yes"]
    return answers


def answered(entry: Data, before: Answers, answers: Answers) -> Data:
    """`entry` with the answers in it. `before` is what the form showed for `entry`."""
    values: dict[tuple[str, ...], Any] = {}
    at: tuple[str, ...]
    for at in _NUMBERS:
        typed = answers.text(at[-1])
        # What is not a number goes to the compiler as text, so that its rule is the one that speaks.
        values[at] = int(typed) if _NUMBER.fullmatch(typed) else typed or None
    parameters = [("parameters", name) for name in before.parameters() | answers.parameters()]
    for at in (*_TEXTS, *parameters):
        name, old = control_at(at), _holder(entry, at).get(at[-1])
        values[at] = old if answers.text(name) == before.text(name) else answers.text(name) or None
    for at in _LISTS:
        values[at] = _list(_holder(entry, at).get(at[-1]), before, answers, at[-1])

    edited = _laid(entry, {at[0]: value for at, value in values.items() if len(at) == 1})
    for key in ("constraints", "parameters"):
        inner = _laid(_map(entry, key), {at[1]: value for at, value in values.items() if at[0] == key})
        edited = _laid(edited, {key: inner if inner or entry.get(key) == {} else None})
    return edited


def _list(old: Any, before: Answers, answers: Answers, name: str) -> Any:
    chosen, shown = answers.chosen(name), before.get(name, [])
    if chosen is None:
        return None
    if name == "environment" and chosen == shown and old is not None:
        return old
    kept = dict.fromkeys(shown if isinstance(old, list) else ())
    if kept.keys() == set(chosen) and kept:
        return old
    return [text for text in kept if text in chosen] + [text for text in chosen if text not in kept]


def _laid(data: Data, values: Mapping[str, Any]) -> Data:
    """A copy, since an alias shares its value with other entries. None takes a key out."""
    merged = {key: value for key, value in (data | dict(values)).items() if value is not None or key not in values}
    return dict(sorted(merged.items(), key=lambda item: _ORDER.index(item[0]) if item[0] in _ORDER else len(_ORDER)))


def _map(entry: Data, key: str) -> Data:
    return value if isinstance(value := entry.get(key), dict) else {}


def _holder(entry: Data, at: tuple[str, ...]) -> Data:
    return _map(entry, at[0]) if len(at) > 1 else entry
