"""Every subject in a tree, with the place at which its findings stand."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import to_json

from registry_compiler.compiler.ledger.history import ToolHistory
from registry_compiler.compiler.ledger.served import served
from registry_compiler.compiler.rules.checked_tree import CheckedTree, Histories
from registry_compiler.compiler.rules.holders import Holders, holders_of
from registry_compiler.compiler.rules.schemas import schemas_of
from registry_compiler.compiler.rules.subjects import (
    AnyDefinition,
    BindingDefinition,
    BindingInHistory,
    GrantInRegistry,
    HeldBinding,
    HeldEntry,
    Holding,
    ServedBinding,
    ToolDefinition,
    ToolInEnvironment,
    ToolSchemas,
    ToolWithMajors,
)
from registry_compiler.compiler.source.definition import Definition, Origin, Placed
from registry_compiler.compiler.source.document import Document
from registry_compiler.compiler.source.partly_valid import InvalidFieldError, valid_field
from registry_compiler.model.binding import Binding, Credential
from registry_compiler.model.organisation import Grant, Organisation
from registry_compiler.model.policy import AccessPolicy
from registry_compiler.model.settings import Settings
from registry_compiler.model.tool import Tool
from registry_compiler.permissions.segments import TooManyCombinations


class PlacedSubject(NamedTuple):
    kind: type
    value: Any
    origin: Origin
    source: Placed[Any] | None = None
    """The binding or grant that it is about."""
    holders: Sequence[Holders] | None = None
    """Whom its findings hit, unless that is everyone whom a grant selects."""


def _own(value: object, origin: Origin) -> PlacedSubject:
    return PlacedSubject(type(value), value, origin)


def _about(source: Placed[Any], value: object, holders: Sequence[Holders] | None = None) -> PlacedSubject:
    return PlacedSubject(type(value), value, source.origin, source, holders)


def registry_subjects(tree: CheckedTree) -> Iterator[PlacedSubject]:
    """The subjects that belong to no one tool."""
    for parsed in tree.snapshot.files:
        if parsed.settings:
            yield PlacedSubject(Settings, parsed.settings.value, parsed.settings.origin)
        yield from (PlacedSubject(Credential, each.value, each.origin) for each in parsed.credentials)
        yield from (PlacedSubject(Organisation, each.value, each.origin) for each in parsed.orgs)
        yield from (PlacedSubject(AccessPolicy, each.value, each.origin) for each in parsed.policies)
        if parsed.tool and not parsed.slugs:
            yield from _tool_definition(parsed.tool, tree)
    yield _own(tree, Origin(Document("registry.yaml", b"")))


def tool_subjects(tree: CheckedTree, slug: str) -> Iterator[PlacedSubject]:
    """The subjects of one tool. Lazy: those that use history if it has been read come after those that may read it."""
    defined: dict[str, Placed[Tool]] = {}
    for definition in tree.snapshot.tools(slug):
        yield from _tool_definition(definition, tree)
        for environment in tree.environments:
            if (placed := definition.within(environment)) and defined.setdefault(environment, placed) is placed:
                yield _own(ToolInEnvironment(placed.as_model, environment, tree), placed.origin)
    yield from _BindingSubjects(tree, slug, defined).all()
    for environment, placed in defined.items() if tree.has_read(slug) else ():
        history = tree.histories(slug).get(environment)
        if history and len(history.majors) > 1:
            yield _own(ToolWithMajors(placed.as_model, history), placed.origin)


def _tool_definition(definition: Definition[Tool], tree: CheckedTree) -> Iterator[PlacedSubject]:
    yield _own(AnyDefinition(definition, tree), definition.origin)
    yield _own(ToolDefinition(definition), definition.origin)
    for placed in definition.variants():
        yield PlacedSubject(Tool, placed.value, placed.origin)
        schemas = dict(schemas_of(placed.as_model))
        yield _own(ToolSchemas(placed.as_model, schemas, to_json(list(schemas.values()))), placed.origin)


class _BindingSubjects:
    """The subjects that one tool's bindings and grants give. `defined` is the tool in each environment."""

    def __init__(self, tree: CheckedTree, slug: str, defined: dict[str, Placed[Tool]]) -> None:
        self.tree, self.slug, self.defined = tree, slug, defined
        self.grants = tree.snapshot.grants(slug)
        self.definitions: list[Definition[Any]] = [*(each for _, each in tree.snapshot.bindings(slug)), *self.grants]
        # A binding in an environment → the major that serves it there, if that is known.
        self.serving: dict[tuple[Placed[Any], str], Tool] = {}

    def all(self) -> Iterator[PlacedSubject]:
        if not self.definitions:
            return
        for definition in self.definitions:
            yield from self._as_written(definition)
        if any(
            valid_field(placed.value, "major") is not None for each in self.definitions for placed in each.variants()
        ):
            self.tree.histories(self.slug)
        histories = self.tree.known_histories(self.slug)
        homes = [name for name in self.tree.environments if name in self.defined or name in histories]
        for definition in self.definitions:
            yield from self._with_tool(definition, homes, histories)
        yield from self._with_credentials(homes or self.tree.environments)
        yield from self._as_held()

    def _as_written(self, definition: Definition[Any]) -> Iterator[PlacedSubject]:
        first = definition.variants()[0]
        for value in (AnyDefinition(definition, self.tree), BindingDefinition(definition, self.slug, self.tree)):
            yield PlacedSubject(type(value), value, definition.origin, first)
        for placed in definition.variants():
            yield PlacedSubject(Binding, placed.value, placed.origin, placed)
            if isinstance(placed.value, Grant):
                yield _own(GrantInRegistry(placed.value, self.tree), placed.origin)

    def _with_tool(
        self, definition: Definition[Any], homes: list[str], histories: Histories
    ) -> Iterator[PlacedSubject]:
        alike: dict[tuple[Placed[Any], int], list[str]] = defaultdict(list)
        for environment in homes:
            if placed := definition.within(environment):
                if environment in histories:
                    subject = BindingInHistory(placed.as_model, histories[environment], environment)
                    yield _about(placed, subject)
                if tool := self._serving_tool(placed.as_model, environment, histories):
                    self.serving[placed, environment] = tool
                    alike[placed, id(tool)].append(environment)
        for (placed, _), environments in alike.items():
            tool = self.serving[placed, environments[0]]
            yield _about(placed, ServedBinding(placed.as_model, tool, environments, self.tree))

    def _serving_tool(self, binding: Binding, environment: str, histories: Histories) -> Tool | None:
        with suppress(InvalidFieldError):
            if history := histories.get(environment):
                major = history.serving(binding)
                return served(major, history) if major and not major.retired else None
            if binding.major is None:
                return self.defined[environment].as_model
        return None

    def _with_credentials(self, environments: list[str]) -> Iterator[PlacedSubject]:
        judged = set()
        by_environment = self.tree.snapshot.orgs_with_credentials_by_environment
        for environment in environments:
            for org, definition in self.tree.snapshot.bindings(self.slug):
                if (placed := definition.within(environment)) and _reads_credentials(placed):
                    tool = self.serving.get((placed, environment))
                    # Environments differ for an organisation only where its credentials do.
                    if (key := (placed, id(tool))) not in judged or org in by_environment:
                        judged.add(key)
                        yield _about(placed, HeldBinding(org, placed.as_model, tool, environment, self.tree))

    def _as_held(self) -> Iterator[PlacedSubject]:
        definitions = {placed: each for each in self.definitions for placed in each.variants()}
        holdings: dict[Placed[Any], list[Holding]] = defaultdict(list)
        replaced_in: dict[Placed[Any], set[str]] = defaultdict(set)
        for environment, history in self._distinct_histories():
            try:
                groups = holders_of(self.slug, environment, history, self.tree)
            except TooManyCombinations as error:
                yield _own(error, (self.grants or self.definitions)[0].origin)
                continue
            for holders in groups:
                for grant in holders.replaced:
                    replaced_in[grant.source].add(environment)
                for reach in holders.access.reaches:
                    source = holders.entries[reach.position].source
                    holdings[source].append(Holding(holders, reach, definitions[source], self.tree))
        for source, found in holdings.items():
            yield from (_about(source, each, [each.holders]) for each in found)
            everywhere = [each for placed in definitions[source].variants() for each in holdings.get(placed, ())]
            whole = HeldEntry(found, everywhere, replaced_in.get(source, ()))
            yield _about(source, whole, [each.holders for each in found])
            if isinstance(source.value, Grant) and _reads_credentials(source):
                yield from self._with_each_holder(source, found)

    def _distinct_histories(self) -> Iterator[tuple[str, ToolHistory]]:
        """Those of the environments that differ in their entries, their tools or their organisations."""
        judged = set()
        histories = self.tree.histories_by_entry(self.slug)
        for environment in filter(histories.__contains__, self.tree.environments):
            sources = [each.source for each in self.tree.snapshot.entries(self.slug, environment)]
            tools = [id(self.serving.get((each, environment))) for each in sources]
            key = histories[environment].newest.state, self.tree.state.directory(environment), *sources, *tools
            if key not in judged:
                judged.add(key)
                yield environment, histories[environment]

    def _with_each_holder(self, grant: Placed[Any], holdings: list[Holding]) -> Iterator[PlacedSubject]:
        for each in holdings:
            tool = self.serving.get((grant, each.environment))
            for org in each.holders.names:
                yield _about(grant, HeldBinding(org, grant.as_model, tool, each.environment, self.tree))


def _reads_credentials(placed: Placed[Any]) -> bool:
    """Whether judging it takes more of an organisation's credentials than that it has one of some type."""
    is_nango = valid_field(placed.value, "kind") == "nango"
    has_type = isinstance(valid_field(placed.value, "credential"), str)
    return bool(valid_field(placed.value, "credentialRef")) or (is_nango and has_type)
