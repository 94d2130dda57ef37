"""Findings about a registry, the rules that make them, and every exception that a user can meet."""

import json
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum
from inspect import cleandoc, signature
from typing import Any, Generic, TypeVar

KeyPath = tuple[str | int, ...]
S = TypeVar("S")
T = TypeVar("T")


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True)
class Finding:
    """A problem at a key path. `on_key` underlines the key instead of its value."""

    message: str
    at: KeyPath
    fix: str
    on_key: bool = False
    # For a rule whose severity depends on the case.
    severity: Severity | None = None
    # Findings of one rule at one place in a grant are reported as one, unless this tells them apart.
    cause: str = ""
    # At a grant, the organisations that it hits, where those are only some of its subject's.
    orgs: Sequence[str] | None = None
    # The operations that it is about, where it is spared only if the last release has it for each of them.
    operations: Sequence[str] = ()
    # An error in the same binding may be its cause, and it is then left out.
    is_symptom: bool = False
    # A call that proves it, as JSON data.
    witness: dict[str, Any] | None = None
    # It is only a warning where the last release has it too, so that an upgrade blocks no revocation.
    spares_released: bool = False
    # The lists that the message cuts short, whole.
    in_full: str = ""
    # Where it is not that of the check which found it.
    rule: "Rule | None" = None


@dataclass(frozen=True)
class Diagnostic:
    """A finding placed in a file. Lines and columns count from 1, and `excerpt` is that line."""

    rule: str
    severity: Severity
    message: str
    file: str
    line: int
    column: int
    fix: str
    at: KeyPath = ()
    excerpt: str = ""
    width: int = 1
    witness: dict[str, Any] | None = None
    hits: tuple[str, ...] = ()
    """At a grant, everyone whom it hits. The message names only the first few."""
    in_full: str = ""
    """The lists that the message may have cut short, whole."""


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity is Severity.ERROR for diagnostic in diagnostics)


@dataclass(frozen=True)
class Rule:
    """A stable id and its reason. `rules` in registry.yaml can change the severity of a `configurable` rule only."""

    id: str
    severity: Severity
    reason: str
    configurable: bool = False
    # Time alone can bring it about, and time passing must never make a valid registry fail.
    never_an_error: bool = False

    def __post_init__(self) -> None:
        RULES[self.id] = self


RULES: dict[str, Rule] = {}


@dataclass(frozen=True)
class Check(Generic[S]):
    """A rule with its logic. The type of the function's parameter says what it reads, and so when it runs.

    `fatal`: no runtime could serve what fails it, so its file counts as unreadable, in past commits too.
    `rewired`: it also judges the wiring that `previous_versions` gives to older majors.
    """

    rule: Rule
    find: Callable[[S], Iterator[Finding]]
    fatal: bool = False
    rewired: bool = False

    def __post_init__(self) -> None:
        (subject,) = signature(self.find).parameters.values()
        CHECKS[subject.annotation].append(self)

    def also(self, find: Callable[[T], Iterator[Finding]], *, fatal: bool = False) -> "Check[T]":
        """Apply the same rule to another kind of subject."""
        return Check(self.rule, find, fatal)


# The type of subject that a check reads → every such check. Defining a check adds it.
CHECKS: defaultdict[type, list[Check[Any]]] = defaultdict(list)


def rule(
    id: str,
    severity: Severity,
    *,
    configurable: bool = False,
    never_an_error: bool = False,
    fatal: bool = False,
    rewired: bool = False,
) -> Callable[[Callable[[S], Iterator[Finding]]], Check[S]]:
    """Declare a rule whose reason is the function's docstring. Every warning is a configurable rule."""

    def declare(find: Callable[[S], Iterator[Finding]]) -> Check[S]:
        reason = " ".join(cleandoc(find.__doc__ or "").split())
        declared = Rule(id, severity, reason, configurable or severity is Severity.WARNING, never_an_error)
        return Check(declared, find, fatal, rewired)

    return declare


def closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The choice that `word` most likely misspells, whatever its case and separators."""

    def bare(text: str) -> str:
        return text[:100].lower().replace("_", "").replace("-", "").replace(" ", "")

    by_bare = {bare(choice): choice for choice in sorted(choices)}
    matches = get_close_matches(bare(word), by_bare, n=1, cutoff=cutoff)
    return by_bare[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A fix for an unknown name: the nearest choice, else `otherwise`, else the choices."""
    choices = sorted(choices)
    if match := closest(word, choices):
        return f"did you mean {match!r}?"
    return otherwise or f"use one of: {listing(choices, 12)}"


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names joined for a sentence, cut after `most`."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def quoted(name: object) -> str:
    """A name that a caller chose, safe to put in a reason."""
    return repr(name[:80]) if isinstance(name, str) else f"<{type(name).__name__}>"


def printable(text: str) -> str:
    """`text` with control, hidden and direction-changing characters escaped, so it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def install_command(extra: str) -> str:
    """The command that adds an extra, from wherever this copy was installed. No package index has the project."""
    from importlib.metadata import distributions  # Slow to import, and seldom needed.

    records = (each.read_text("direct_url.json") for each in distributions(name="registry-compiler"))
    origin = json.loads(next(records, None) or "{}")
    url = origin.get("url", "git+URL")
    if "vcs_info" in origin:
        # After a name, pip 23.2 refuses a git URL that has no host.
        url = f"git+{url.replace('file:///', 'file://localhost/', 1)}@{origin['vcs_info']['commit_id']}"
    return shlex.join(["pip", "install", f"registry-compiler[{extra}] @ {url}"])


class RegistryError(Exception):
    """The root of every expected failure. On its own it means that the command could not run."""

    exit_code = 2

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix


class Refused(RegistryError):
    """The command ran, and the answer is no."""

    exit_code = 1


class ManifestError(Refused):
    """A manifest could not be fetched, verified or trusted."""


class InvalidRegistry(Refused):
    """The registry's files have errors."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        super().__init__("the registry has errors")
        self.diagnostics = list(diagnostics)
