"""The organisations that a manifest lists, and which others it takes on its host's word."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from registry_compiler.model.labels import MAX_LABELS, AnyOf, DeclaredLabels, Labels, misfit, nfc
from registry_compiler.model.organisation import OrgName

_SURROGATE = re.compile("[\ud800-\udfff]")
_NAME: TypeAdapter[str] = TypeAdapter(OrgName, config={"strict": True, "defer_build": True})
_DECLARED: TypeAdapter[dict[str, Any]] = TypeAdapter(DeclaredLabels, config={"strict": True, "defer_build": True})


class Org(NamedTuple):
    """An organisation as a host names it. Its labels count only where it is not listed."""

    name: str
    labels: Labels | None = None
    is_supposed: bool = False
    """For a plan: take it as if it were listed with these labels, and had every credential."""
    is_example: bool = False
    """It stands for others, so its conditions are worded with their placeholders, as the files have them."""


class KnownOrg(NamedTuple):
    """An organisation with the labels that hold for it in one manifest."""

    name: str
    labels: Labels | None
    """None if it is not listed and the manifest takes no others. Only its name can then give it access."""
    is_supposed: bool = False
    is_example: bool = False


@dataclass(frozen=True, eq=False)
class OrgDirectory:
    """What one environment's manifest says of organisations, whatever the tool."""

    listed: Mapping[str, Labels] = field(default_factory=dict)
    credentials: Mapping[str, Sequence[dict[str, Any]]] = field(default_factory=dict)
    """An organisation → its rows of `credentials`."""
    declarations: Any = None
    """The manifest's `labels`, as JSON data."""
    takes_unlisted: bool = False
    groupings: dict[object, Any] = field(default_factory=dict)
    """What `segments` has worked out for one tool, and may need for the next."""

    @cached_property
    def declared(self) -> dict[str, Any]:
        """A label → its declaration. Empty if they cannot be read, and then no labels fit."""
        try:
            return _DECLARED.validate_python(self.declarations or {})
        except ValidationError:
            return {}

    @cached_property
    def spellings(self) -> dict[str, str]:
        return spellings_of((*self.listed, *self.credentials))

    def is_unlisted(self, name: str) -> bool:
        """Whether the labels that a host gives count for this organisation."""
        return self.takes_unlisted and name not in self.listed

    def member(self, org: Org, is_twin: Callable[[str], bool]) -> KnownOrg | str:
        """The organisation, or why it is refused. `is_twin` tells a name that is another's in all but its case."""
        name, given = org.name, org.labels
        if name in self.listed:
            labels = self.listed[name]
            return KnownOrg(name, labels, False, org.is_example) if _are_labels(labels) else "its labels cannot be read"
        if org.is_supposed:
            return KnownOrg(name, given or {}, True, org.is_example)
        if not self.takes_unlisted:
            return KnownOrg(name, None, False, org.is_example)
        if not is_valid_name(name):
            return "a name for an organisation has up to 128 letters, digits, _, -, @ and ., in NFC"
        if is_twin(name):
            return "its name differs only in case from that of another organisation"
        if not (given and isinstance(given, Mapping)):
            return "it is not listed, and no labels were given"
        fitted = self._fitted(given)
        return fitted if isinstance(fitted, str) else KnownOrg(name, fitted, False, org.is_example)

    def _fitted(self, given: Mapping[Any, Any]) -> Labels | str:
        if len(given) > MAX_LABELS or not _are_labels(given):
            return "each of its labels must be text, or a list of texts"
        labels = {
            nfc(key): nfc(each) if isinstance(each, str) else tuple(map(nfc, each)) for key, each in given.items()
        }
        if len(labels) < len(given):
            return "it has one label twice"
        for key in (*labels, *self.declared):
            if problem := misfit(key, labels.get(key), self.declared):
                return problem
        # A label of several values fills no placeholder, however many it happens to have.
        return {
            key: (each,) if isinstance(each, str) and isinstance(self.declared[key], AnyOf) else each
            for key, each in labels.items()
        }


def folded(name: str) -> str:
    return nfc(name.casefold())


def spellings_of(names: Iterable[str]) -> dict[str, str]:
    """A folded name → its one spelling among the names, or "" if it has several."""
    spellings: dict[str, str] = {}
    for name in names:
        key = folded(name)
        spellings[key] = name if spellings.get(key, name) == name else ""
    return spellings


def is_valid_name(name: str) -> bool:
    """Only the NFC spelling is, or another spelling would get round each list that names the organisation."""
    try:
        return _NAME.validate_python(name) == name
    except ValidationError:
        return False


def _are_labels(labels: Any) -> bool:
    return isinstance(labels, Mapping) and all(
        are_texts([key, *(value if isinstance(value, list | tuple | set | frozenset) else [value])])
        for key, value in labels.items()
    )


def are_texts(values: Iterable[Any]) -> bool:
    """Half of a surrogate pair is no text."""
    return all(isinstance(each, str) and (each.isascii() or not _SURROGATE.search(each)) for each in values)
