"""The rule that keeps a typo or a rename from making a policy hold."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from registry_compiler.analysis.input_schema import ALL_TYPES, InputSchema
from registry_compiler.analysis.json_schema import as_text
from registry_compiler.analysis.solver import find_value
from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.closed_arguments import closed_schema
from registry_compiler.compiler.rules.policies import has_policy
from registry_compiler.compiler.source.definition import Placed
from registry_compiler.model.agent import DEFAULT_AGENT
from registry_compiler.model.diagnostics import Finding, KeyPath, Severity, did_you_mean, listing, rule
from registry_compiler.model.labels import TEXT
from registry_compiler.model.policy import AccessPolicy, ForbiddenCalls, Selector
from registry_compiler.model.tool import Operation, Tool, slug_of
from registry_compiler.permissions.placeholders import PLACEHOLDER
from registry_compiler.permissions.places import parts_of, place_of


class _Unmatched(NamedTuple):
    at: KeyPath
    message: str
    fix: str
    is_in_older_major: bool = False
    is_label: bool = False


@rule("policy-matches-nothing", Severity.WARNING)
def policy_matches_nothing(tree: CheckedTree) -> Iterator[Finding]:
    """A policy names a tool, operation, argument, environment, agent, label or organisation that does not exist.

    It also reports a bare `true` or `false` on a boolean argument. It is an error in a plan whose change causes it,
    unless a label has only gone with the last organisation that had it.
    """
    snapshot = tree.snapshot
    if not snapshot.policies or any(
        parsed.problems for parsed in snapshot.files if parsed.kind in ("tool", "orgs", "agents", "settings")
    ):
        return
    names, base_names = _Names(tree), tree.base and _Names(tree.base)
    for placed in snapshot.policies:
        policy = placed.as_model
        unmatched = list(names.unmatched(policy))
        was_there = tree.base is not None and bool(unmatched) and has_policy(tree.base, policy)
        for within, selector in policy.selectors if policy.never else ():
            for renamed in names.renamed_since(base_names, selector) if base_names and selector.operation else ():
                message, at = f"{policy.name}: {renamed.message}", (*within, *renamed.at)
                yield placed.origin.finding(message, at, renamed.fix, severity=Severity.ERROR)
        before = {each.at for each in base_names.unmatched(policy)} if base_names and was_there else set()
        for each in unmatched:
            # A policy may be written for an older major, but an operation must not slip from under one by a rename.
            is_caused = tree.base is not None and each.at not in before and (was_there or not each.is_in_older_major)
            has_left = was_there and each.is_label and base_names and names.has_only_lost_organisations(base_names)
            severity = Severity.ERROR if is_caused and not has_left else None
            yield placed.origin.finding(f"{policy.name}: {each.message}", each.at, each.fix, severity=severity)


class _Names:
    """What one tree has for a policy to name."""

    def __init__(self, tree: CheckedTree) -> None:
        self.tree = tree
        self._selections: dict[str, tuple[list[str], list[Tool], set[str]]] = {}

    @cached_property
    def orgs(self) -> set[str]:
        return self.tree.snapshot.org_names()

    @cached_property
    def slugs(self) -> set[str]:
        return self.tree.snapshot.tool_slugs()

    def has_only_lost_organisations(self, base: "_Names") -> bool:
        """Then no label was renamed, and one that nobody has any more went with its last customer."""
        now, then = (each.tree.snapshot.organisations.labels for each in (self, base))
        return all(then.get(org) == labels for org, labels in now.items())

    def unmatched(self, policy: AccessPolicy) -> Iterator[_Unmatched]:
        kind = "never" if policy.never else "always"
        yield from (each._replace(at=(kind, *each.at)) for each in self._callers(policy.selector))
        for within, selector in policy.selectors:
            yield from (each._replace(at=(*within, *each.at)) for each in self._calls(selector))

    def _callers(self, selector: Selector) -> Iterator[_Unmatched]:
        agents = self.tree.agents.toolsets or [DEFAULT_AGENT]
        yield from _missing("agent", selector.agent, agents, "there is no agent")
        yield from _missing("environment", selector.environment, self.tree.environments, "there is no environment")
        yield from self._orgs("except", selector.excepted)
        if isinstance(selector.orgs, list):
            yield from self._orgs("orgs", selector.orgs)
        elif isinstance(selector.orgs, dict):
            yield from (each._replace(is_label=True) for each in self._labels(selector.orgs))

    def _calls(self, selector: Selector) -> Iterator[_Unmatched]:
        unknown_tools = [name for name in selector.tool or () if slug_of(name) not in self.slugs]
        yield from _missing("tool", unknown_tools, self.slugs, "there is no tool")
        if not unknown_tools or unknown_tools != selector.tool:
            yield from self._operations_and_arguments(selector)

    def renamed_since(self, base: "_Names", selector: Selector) -> Iterator[_Unmatched]:
        """Named operations that one tool swaps for new ones, where another tool or environment keeps the name."""
        slugs, _, still_matched = self._selected(selector)
        named = set(selector.operation or ())
        for slug, environment in product(slugs, filter(selector.selects_environment, self.tree.environments)):
            before, after = base._operation_names(slug, environment), self._operation_names(slug, environment)
            added = after - before
            if added and added.isdisjoint(named):
                for name in sorted((before - after) & named & still_matched):
                    message = f"{slug} loses {name!r} and gains {listing(sorted(added))}, which this does not cover"
                    fix = "add the new name here; if it is no rename, add it in a pull request of its own"
                    yield _Unmatched(("operation", name), message, fix)

    def _operation_names(self, slug: str, environment: str) -> set[str]:
        variants = (definition.within(environment) for definition in self.tree.snapshot.tools(slug))
        return {each.name for placed in variants if placed and placed.valid for each in placed.valid.operations}

    def _orgs(self, field: str, names: list[str]) -> Iterator[_Unmatched]:
        """A near name is never suggested, since it is another customer's."""
        for name in () if self.tree.snapshot.settings.unlisted_orgs else names:
            if name not in self.orgs:
                fix = "correct the name, or delete it if the organisation has left"
                yield _Unmatched((field, name), f"there is no organisation {name!r}", fix)

    def _labels(self, wanted: dict[str, list[str]]) -> Iterator[_Unmatched]:
        """Declared keys and values are held against the declaration, whether or not anyone has them today."""
        settings, held = self.tree.snapshot.settings, self.tree.label_values
        for key, values in wanted.items():
            if settings.unlisted_orgs or (settings.labels and settings.labels.get(key) != TEXT):
                continue
            if key not in held:
                fix = did_you_mean(key, held, "give organisations that label in orgs/")
                yield _Unmatched(("orgs", key), f"no organisation has a label {key!r}", fix)
                continue
            for value in values:
                if value not in held[key]:
                    fix = did_you_mean(value, held[key])
                    yield _Unmatched(("orgs", key, value), f"no organisation has {key}: {value}", fix)

    def _operations_and_arguments(self, selector: Selector) -> Iterator[_Unmatched]:
        arguments = selector.arguments if isinstance(selector, ForbiddenCalls) else None
        if not (selector.operation or arguments):
            return
        slugs, newest, today = self._selected(selector)
        gone = [name for name in selector.operation or () if name not in today]
        for name in gone:
            is_older = any(tool.operation(name) for tool in self._live(slugs, selector))
            yield _undefined("operation", name, today, is_older=is_older)
        if arguments and not (gone and gone == selector.operation):
            declared = _arguments_of(newest, selector)
            for name in arguments.keys() - declared:
                is_older = name in _arguments_of(self._live(slugs, selector), selector)
                yield _undefined("arguments", name, declared, is_older=is_older)
            for name in sorted(arguments.keys() & declared):
                yield from _bare_booleans(name, arguments[name], list(_operations_of(newest, selector)))
                for value in _listed_values(arguments[name]):
                    if not _is_taken(value, name, newest, selector):
                        is_older = _is_taken(value, name, self._live(slugs, selector), selector)
                        message = f"no selected operation takes {as_text(value)} for {name}"
                        yield _Unmatched(("arguments", name), message, "check its spelling and its type", is_older)

    def _selected(self, selector: Selector) -> tuple[list[str], list[Tool], set[str]]:
        """The slugs that a selector picks, their tools as they are defined now, and the names of their operations."""
        key = repr((selector.tool, selector.environment))
        if key not in self._selections:
            slugs = [slug for slug in self.tree.slugs if selector.selects_tool(slug)]
            tools = [placed.as_model for slug in slugs for placed in self._defined(slug, selector)]
            self._selections[key] = slugs, tools, {operation.name for tool in tools for operation in tool.operations}
        return self._selections[key]

    def _defined(self, slug: str, selector: Selector) -> Iterator[Placed[Tool]]:
        for definition in self.tree.snapshot.tools(slug):
            variants = (
                definition.within(name) for name in self.tree.environments if selector.selects_environment(name)
            )
            yield from filter(None, dict.fromkeys(variants))

    def _live(self, slugs: Iterable[str], selector: Selector) -> Iterator[Tool]:
        for slug in slugs:
            for environment, history in self.tree.histories(slug).items():
                if selector.selects_environment(environment):
                    yield from (major.tool for major in history.majors if not major.retired)


def _operations_of(tools: Iterable[Tool], selector: Selector) -> Iterator[Operation]:
    operations = (each for tool in tools for each in tool.operations)
    return (each for each in operations if selector.operation is None or each.name in selector.operation)


def _arguments_of(tools: Iterable[Tool], selector: Selector) -> set[str]:
    return {name for each in _operations_of(tools, selector) for name in InputSchema(each.input_schema).declared}


def _listed_values(schema: Any) -> list[Any]:
    """The plain values that a schema lists. A range that no call can reach is a safeguard, and not a typo."""
    if not isinstance(schema, dict):
        return []
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    return [value for value in values if not (isinstance(value, dict | list) or PLACEHOLDER.search(str(value)))]


def _is_taken(value: Any, argument: str, tools: Iterable[Tool], selector: Selector) -> bool:
    """Whether a valid call of some selected operation may give an argument that value."""
    given = {"required": [argument], "properties": {argument: {"const": value}}}
    return any(
        argument in InputSchema(each.input_schema).declared and find_value([closed_schema(tool, each), given])
        for tool in tools
        for each in _operations_of([tool], selector)
    )


def _bare_booleans(name: str, limit: Any, operations: list[Operation]) -> Iterator[_Unmatched]:
    """As a schema, `false` looks like a value to forbid, and a call that gives that value does not match it."""
    for path, at, part in parts_of(limit, (name,), ("arguments", name)):
        if isinstance(part, bool) and path[-1] is not None:
            types = (InputSchema(each.input_schema).types_at(path) for each in operations)
            if any("boolean" in each and each != ALL_TYPES for each in types):
                value, meaning = as_text(part), "every value" if part else "no value"
                message = f"a bare {value} matches {meaning} of {place_of(path)}, which is a boolean"
                yield _Unmatched(at, message, f"to forbid that value, write {{const: {value}}}")


def _undefined(field: str, name: str, known: Collection[str], *, is_older: bool) -> _Unmatched:
    """A name under a policy's `operation` or `arguments` that no selected tool has today."""
    owner, thing = ("tool", "operation") if field == "operation" else ("operation", "argument")
    who = "only an older major" if is_older else f"no selected {owner}"
    fix = did_you_mean(name, known, "name it as the tool does now")
    return _Unmatched((field, name), f"{who} has an {thing} {name!r}", fix, is_older)


def _missing(field: str, names: Iterable[str] | None, known: Collection[str], words: str) -> Iterator[_Unmatched]:
    for name in names or ():
        if name not in known:
            yield _Unmatched(
                (field, name), f"{words} {name!r}", did_you_mean(name, known, "" if known else "delete it")
            )
