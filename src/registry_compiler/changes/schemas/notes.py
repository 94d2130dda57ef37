"""Defaults and text: what a schema says without constraining anything."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from registry_compiler.changes.schemas.spelling import key
from registry_compiler.changes.schemas.terms import Term, in_place
from registry_compiler.changes.schemas.wording import LocatedChange, Side, Where, place, show
from registry_compiler.diagnostics import printable
from registry_compiler.schema import subschemas

PROSE = ("description", "title")
_NOTES = frozenset(
    {*PROSE, "$comment", "default", "deprecated", "enumDescriptions", "example", "examples", "format"}
    | {"markdownDescription", "readOnly", "writeOnly"}
)


class CompatibleChanges:
    def __init__(self, side: Side) -> None:
        self.side = side
        self.reported: set[tuple[str, Term, str]] = set()
        # The ids of the subschemas whose notes were compared, or that came or went whole.
        self.settled: set[int] = set()

    def settle(self, terms: list[Term]) -> None:
        self.settled.update(id(term.written) for term in terms)

    def compare(self, olds: list[Term], news: list[Term], where: Where) -> Iterator[LocatedChange]:
        """`olds` and `news` describe the value at one place."""
        self.settle(olds + news)
        words = {word for term in olds + news for word in term.written}
        for word in sorted(word for word in words if word in _NOTES or word.startswith("x-")):
            for old, new in _differing(word, _holders(word, olds), _holders(word, news)):
                # A shared definition is reported once for each thing that became of it.
                ends = {
                    (word, one, key(other.written[word]) if other else "")
                    for one, other in ((old, new), (new, old))
                    if one
                }
                if ends.isdisjoint(self.reported):
                    yield _finding(word, old, new, place(where, self.side), where)
                self.reported |= ends

    def elsewhere(self, old: Any, new: Any) -> Iterator[LocatedChange]:
        """Prose that `compare` did not reach, as under `not` or in a schema that does not compile, by its pointer."""
        olds, news = dict(subschemas(old)), dict(subschemas(new))
        for word in PROSE:
            before, after = (
                {path: str(node[word]) for path, node in nodes.items() if word in node and id(node) not in self.settled}
                for nodes in (olds, news)
            )
            known = {str(node[word]) for node in olds.values() if word in node}
            gone = Counter(before.values()) - Counter(after.values())
            came = Counter(after.values()) - Counter(before.values())
            for path in before | after:
                was, now = before.get(path, ""), after.get(path, "")
                # Branches may have changed places and taken their text along, so an index identifies nothing.
                if path in olds and path in news and not any(isinstance(at, int) for at in path):
                    was, now = (str(nodes[path].get(word, "")) for nodes in (olds, news))
                    changed = was != now and bool(now or was in gone)
                elif now:
                    changed = was != now and now in came and (path in olds or now not in known)
                else:
                    changed = was in gone and path in news
                if changed:
                    pointer = printable("/".join(map(str, ("#", *path))))
                    message = f"the {word} at {pointer} {_verb(bool(was), bool(now))}"
                    yield LocatedChange("schema-text-changed", (), message, text=(was, now))


def _holders(word: str, terms: list[Term]) -> list[Term]:
    holders = [term for term in dict.fromkeys(terms) if word in term.written]
    if word != "default":
        return holders
    # A default beside a reference or a union overrides those within.
    overridden = set(in_place(part for term in holders for part in term.parts))
    return [term for term in holders if term not in overridden]


def _differing(word: str, olds: list[Term], news: list[Term]) -> Iterator[tuple[Term | None, Term | None]]:
    """The notes that only one side has, wherever among its terms, and those that passed from branch to branch."""
    before, after = ({key(term.written[word]): term for term in terms} for terms in (olds, news))
    yield from zip_longest(
        (term for text, term in before.items() if text not in after),
        (term for text, term in after.items() if text not in before),
    )
    counts = Counter(term.meaning for term in olds + news)
    twins = {term.meaning: term for term in news if counts[term.meaning] == 2}
    for old in olds:
        if new := twins.get(old.meaning):
            was, now = key(old.written[word]), key(new.written[word])
            if was != now and was in after and now in before:
                yield old, new


def _verb(before: bool, after: bool) -> str:
    return "changed" if before and after else "was added" if after else "was removed"


def _finding(word: str, old: Term | None, new: Term | None, name: str, where: Where) -> LocatedChange:
    before, after = (term.written[word] if term else "" for term in (old, new))
    if word == "default":
        change = f"now defaults to {show(after)}" if new else f"no longer defaults to {show(before)}"
        return LocatedChange(
            "default-changed", where, f"{name} {change}" + (f" (was {show(before)})" if old and new else "")
        )
    was, now = (value if isinstance(value, str) else key(value) for value in (before, after))
    subject = f"the {word}" if word in PROSE else show(word)
    return LocatedChange(
        "schema-text-changed", where, f"{subject} of {name} {_verb(bool(old), bool(new))}", text=(was, now)
    )
