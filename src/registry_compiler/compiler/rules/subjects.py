"""What a rule can read. The type of a rule's one parameter picks its subject, and it then runs for each of them.

Besides the classes here, a rule can take a `Tool`, `Binding`, `Credential`, `Organisation`, `AccessPolicy` or
`Settings`: each distinct value that a file gives. A grant counts as a binding. A rule that takes the `CheckedTree` runs
once, and says where each finding stands with `Origin.finding`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from registry_compiler.compiler.ledger.history import ToolHistory
from registry_compiler.compiler.rules.checked_tree import CheckedTree
from registry_compiler.compiler.rules.holders import Holders
from registry_compiler.compiler.source.definition import Definition, Placed
from registry_compiler.compiler.source.entries import Entry
from registry_compiler.model.binding import Binding
from registry_compiler.model.diagnostics import KeyPath
from registry_compiler.model.organisation import Grant
from registry_compiler.model.tool import Tool
from registry_compiler.permissions import FOREVER, Permission, Terms
from registry_compiler.permissions.reach import Reach
from registry_compiler.permissions.rows import ServedOperation


@dataclass(slots=True)
class AnyDefinition:
    """A tool, binding or grant as written, with its `environment` and `overrides`."""

    definition: Definition[Any]
    tree: CheckedTree


@dataclass(slots=True)
class ToolDefinition:
    """A tool as written, with its `environment` and `overrides`."""

    definition: Definition[Tool]


@dataclass(slots=True)
class ToolSchemas:
    """A tool with its operations' schemas. A look at their JSON spares a rule the walk of nearly all of them."""

    tool: Tool
    by_place: dict[KeyPath, Any]
    json: bytes


@dataclass(slots=True)
class ToolInEnvironment:
    """A tool in one environment. Asking for its history makes `check` read that."""

    tool: Tool
    environment: str
    tree: CheckedTree

    @property
    def history(self) -> ToolHistory | None:
        return self.tree.histories(self.tool.slug).get(self.environment)

    @property
    def histories_everywhere(self) -> list[ToolHistory]:
        return list(self.tree.histories(self.tool.slug).values())


@dataclass(slots=True)
class ToolWithMajors:
    """A tool that has older majors. There is such a subject only where history has been read for another reason."""

    tool: Tool
    history: ToolHistory


@dataclass(slots=True)
class BindingDefinition:
    """A binding or grant as written, with its `environment` and `overrides`."""

    definition: Definition[Any]
    slug: str
    tree: CheckedTree


@dataclass(slots=True)
class GrantInRegistry:
    """A grant, with the organisations that the registry lists."""

    grant: Grant
    tree: CheckedTree

    @property
    def selected(self) -> Collection[str]:
        return self.tree.snapshot.organisations.selected_by(self.grant)


@dataclass(slots=True)
class BindingInHistory:
    """A binding or grant with its tool's history in one environment. The history is the real one if it has a pin."""

    binding: Binding
    history: ToolHistory
    environment: str


@dataclass(slots=True)
class ServedBinding:
    """A binding or grant as written, with the major that serves it in some environments."""

    binding: Binding
    tool: Tool
    environments: list[str]
    tree: CheckedTree

    @property
    def histories(self) -> list[ToolHistory]:
        """The tool's history in every environment. Asking for it makes `check` read that."""
        return list(self.tree.histories(self.binding.toolSlug).values())


@dataclass(slots=True)
class HeldBinding:
    """A binding or grant that names one of an organisation's credentials, with that organisation."""

    org: str
    binding: Binding
    tool: Tool | None
    environment: str
    tree: CheckedTree


@dataclass(slots=True)
class Holding:
    """A binding or grant as some organisations hold it, with what they can call without naming a major."""

    holders: Holders
    reach: Reach
    definition: Definition[Any]
    tree: CheckedTree

    @property
    def entry(self) -> Entry:
        return self.holders.entries[self.reach.position]

    @property
    def binding(self) -> Binding:
        """With `extends` merged, and placeholders unfilled."""
        binding = self.entry.value
        assert binding is not None
        return binding

    @property
    def environment(self) -> str:
        return self.holders.permissions.environment

    @property
    def overlapping(self) -> list[Entry]:
        """The others of its access class that hold at the same time, now or later."""
        own = self.reach
        return [
            self.holders.entries[each.position]
            for each in self.holders.access.reaches
            if each.position != own.position
            and each.access_class == own.access_class
            and max(each.since, own.since, self.tree.now) < min(each.until, own.until)
        ]

    @property
    def replaced(self) -> list[Placed[Grant]]:
        """For an own binding without `extends`, the grants that would hold in its place."""
        if not self.holders.replaced or self.entry.org is None or self.binding.extends:
            return []
        grants = (each.source for each in self.holders.replaced)
        of_class = (each for each in grants if each.as_model.accessClass == self.reach.access_class)
        return [each for each in of_class if (each.as_model.expires or FOREVER) > self.tree.now]

    def terms(self) -> list[Terms]:
        """Those on which it gives each operation, now or later."""
        access = self.holders.access
        return [
            terms
            for name in access.operations
            for terms in access.timeline(name)
            if terms.position == self.reach.position and terms.until > self.tree.now and not terms.withheld
        ]

    def operations(self) -> dict[str, ServedOperation]:
        """Those that it gives, now or later."""
        return {terms.operation.name: terms.served for terms in self.terms()}

    def find_all(self, operation: str, at: datetime) -> list[Permission]:
        """What a call could use at some time, through any of the holders' bindings and grants."""
        found = self.holders.permissions.find_all(self.holders.example, self.binding.toolSlug, operation, None, at)
        return found if isinstance(found, list) else []


@dataclass(slots=True)
class HeldEntry:
    """A binding or grant with all who hold it, in every environment. Someone does."""

    holdings: list[Holding]
    in_every_variant: list[Holding]
    """Also those of the environments in which `overrides` give it other fields."""
    replaced_in: Collection[str]
    """For a grant, the environments in which some organisation's own binding takes its place."""
