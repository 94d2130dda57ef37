"""A registry as it would be published, and the permissions that its manifests would give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from registry_compiler.compiler.ledger.history import ToolHistory, org_of
from registry_compiler.compiler.ledger.ledgers import Ledgers, history_in
from registry_compiler.compiler.manifest.from_ledger import RowWriter
from registry_compiler.compiler.source.snapshot import Snapshot
from registry_compiler.model.agent import Agent
from registry_compiler.model.binding import Credential
from registry_compiler.model.labels import AnyOf, Labels
from registry_compiler.model.manifest import FORMAT_VERSION
from registry_compiler.model.policy import AccessPolicy
from registry_compiler.model.settings import Settings
from registry_compiler.permissions import Permissions
from registry_compiler.permissions.agents import Agents
from registry_compiler.permissions.orgs import OrgDirectory

# Organisation → its credentials, in every environment.
Credentials = Mapping[str, Sequence[Credential]]


@dataclass(frozen=True)
class RegistryState:
    """Everything that a plan compares. `ledgers` may hold only the tools that are of interest."""

    ledgers: Ledgers
    credentials: Credentials = field(default_factory=dict)
    labels: Mapping[str, Labels] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    keys: Mapping[str, bytes] = field(default_factory=dict)
    policies: Sequence[AccessPolicy] = ()
    agents: Sequence[Agent] = ()
    org_halts: Mapping[str, Mapping[str, Sequence[dict[str, object]]]] = field(default_factory=dict)
    """Organisation → environment → its rows of `halts`. Only a state that is read from manifests has any."""

    @classmethod
    def of(cls, snapshot: Snapshot, ledgers: Ledgers) -> "RegistryState":
        """The state of a tree. `ledgers` are as that tree leaves them."""
        policies = [placed.as_model for placed in snapshot.policies]
        agents = [placed.as_model for placed in snapshot.agents]
        labels = snapshot.organisations.labels
        return cls(ledgers, snapshot.credentials, labels, snapshot.settings, snapshot.keys, policies, agents)

    def permissions(self, environment: str, slug: str, orgs: Iterable[str] | None = None) -> Permissions:
        """Who can call one tool. `orgs` are those whose own bindings are wanted, by default all."""
        history = history_in(self.ledgers, environment, slug)
        return permissions_of(history, environment, self.directory(environment), orgs, self.agent_rows)

    def directory(self, environment: str) -> OrgDirectory:
        """What a manifest would say of organisations. Environments share it unless a credential names one of them."""
        key = environment if environment in self._environments_of_credentials else ""
        if key not in self._directories:
            credentials = {
                org: rows for org in sorted(self.credentials) if (rows := self._credential_rows(org, environment))
            }
            declarations = self.settings.model_dump(include={"labels"})["labels"]
            self._directories[key] = OrgDirectory(self._listed, credentials, declarations, self.settings.unlisted_orgs)
        return self._directories[key]

    @cached_property
    def agent_rows(self) -> list[dict[str, object]]:
        """A manifest's `agents`. Of two with one name, which `check` refuses, the first counts."""
        by_name = {agent.name: agent for agent in reversed(self.agents)}
        return [
            {"name": name, "tools": dict(sorted(agent.tools.items()))}
            | ({"meta": {"description": agent.description}} if agent.description else {})
            for name, agent in sorted(by_name.items())
        ]

    @cached_property
    def toolsets(self) -> Agents:
        """What each agent has, as a runtime would read it."""
        return Agents({str(row["name"]): row for row in self.agent_rows})

    def _credential_rows(self, org: str, environment: str) -> list[dict[str, object]]:
        held = sorted(self.credentials[org], key=lambda each: (each.id or "", each.integrationType))
        return [each.model_dump(exclude={"environment"}) | {"org": org} for each in held if each.is_in(environment)]

    @cached_property
    def _directories(self) -> dict[str, OrgDirectory]:
        return {}

    @cached_property
    def _environments_of_credentials(self) -> set[str]:
        return {name for held in self.credentials.values() for each in held for name in each.environment or ()}

    @cached_property
    def _listed(self) -> Mapping[str, Labels]:
        """A label of several values is a list even where one was typed, so that it never fills a placeholder."""
        several = {key for key, declared in self.settings.labels.items() if isinstance(declared, AnyOf)}
        if not several:
            return self.labels
        return {
            org: {key: [value] if key in several and isinstance(value, str) else value for key, value in labels.items()}
            for org, labels in self.labels.items()
        }


def permissions_of(
    history: ToolHistory,
    environment: str,
    directory: OrgDirectory,
    orgs: Iterable[str] | None = None,
    agents: Sequence[dict[str, object]] = (),
    halts: Sequence[dict[str, object]] = (),
) -> Permissions:
    """The permissions in the rows that a manifest would hold for one tool."""
    writer, wanted = RowWriter(""), None if orgs is None else set(orgs)
    keys = sorted(key for key in history.bindings if wanted is None or org_of(key) in wanted)
    rows = {
        "format_version": 1 if history.is_written_out else FORMAT_VERSION,
        "tools": [writer.tool(environment, major, history) for major in history.majors if not major.retired],
        "bindings": [row for key in keys if (row := writer.binding(environment, key, history))],
        "grants": [row for key in sorted(history.grants) if (row := writer.grant(environment, key, history))],
        "agents": list(agents),
        "halts": [row for row in halts if wanted is None or row["org"] in wanted],
    }
    return Permissions(rows, environment, schemas_compile=True, orgs=directory)
