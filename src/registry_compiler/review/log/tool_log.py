"""`log`: one tool's history in each environment, with who made each event, for everyone or one organisation."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from registry_compiler.compiler.build.compile_tree import compile_leniently
from registry_compiler.compiler.build.workspace import Workspace
from registry_compiler.compiler.changes.binding_edits import audience_in_words
from registry_compiler.compiler.ledger.history import BindingHistory, MajorVersion, ToolHistory, access_class_of, org_of
from registry_compiler.compiler.ledger.ledgers import Ledgers, history_in, slugs_in
from registry_compiler.compiler.releases.release_store import ReleaseStore
from registry_compiler.compiler.releases.stored_release import Release
from registry_compiler.compiler.source.layout import kind_of
from registry_compiler.compiler.source.redact import redacted
from registry_compiler.model.base import short_time
from registry_compiler.model.binding import Binding
from registry_compiler.model.diagnostics import InvalidRegistry, Refused, RegistryError, did_you_mean
from registry_compiler.model.labels import nfc
from registry_compiler.model.manifest import Event
from registry_compiler.model.organisation import Grant, is_among
from registry_compiler.model.tool import slug_of
from registry_compiler.review.log.attribution import Attribution, Credit, ReleaseSteps
from registry_compiler.review.log.file_history import MAX_COMMITS, FileEvent, agent_history, org_history

_SOME_AGENT_COMMITS = f"agents are followed through at most the last {MAX_COMMITS} commits to agents/"


class CreditedEvent(NamedTuple):
    event: Event
    credit: Credit


@dataclass(frozen=True)
class LoggedBinding:
    """An organisation's own binding, a grant, or a binding that format 1 wrote out from a grant."""

    org: str | None
    """None for a grant."""
    name: str | None
    """A grant's name, or else whom it is for. For an own binding, the grant that it extends."""
    access_class: str
    major: int | None
    """The one that serves it, or None once it is removed."""
    revision: int
    expires: datetime | None
    reason: str | None
    grant: str | None
    """The file and line of the grant, within the registry."""
    events: list[CreditedEvent]


@dataclass(frozen=True)
class LoggedEnvironment:
    """Majors and events come newest first."""

    name: str
    majors: list[tuple[MajorVersion, list[CreditedEvent]]]
    grants: list[LoggedBinding]
    bindings: list[LoggedBinding]


@dataclass(frozen=True)
class ToolLog:
    technical_name: str
    environments: list[LoggedEnvironment]
    baseline: str
    notes: list[str]
    agents: list[FileEvent] = field(default_factory=list)
    """How agents came to list it, or stopped."""


@dataclass(frozen=True)
class AgentLog:
    agent: str
    events: list[FileEvent]
    notes: list[str]


@dataclass(frozen=True)
class OrgLog:
    org: str
    events: list[FileEvent]
    tools: list[ToolLog]
    """With only the grants that select it, and its own bindings."""
    baseline: str
    notes: list[str]


def tool_log(workspace: Workspace, tool: str, environment: str | None, now: datetime) -> ToolLog:
    """Errors in the files of other tools do not stop it."""
    log = _LogReader(workspace, tool, environment, None, now).named_tool(tool)
    if not any(kind_of(path) == "agents" for path in workspace.files):
        return log
    events, is_whole = agent_history(workspace, None, slug_of(tool))
    return replace(log, agents=events, notes=log.notes + [_SOME_AGENT_COMMITS] * (not is_whole))


def agent_log(workspace: Workspace, agent: str, tool: str | None) -> AgentLog:
    """The history of one agent's list of tools, or of one tool's place in it."""
    names = [each.as_model.name for each in workspace.snapshot.agents]
    if agent not in names and not agent_history(workspace, agent, None).events:
        raise Refused(f"there is no agent {agent!r}", did_you_mean(agent, names, "give its name as agents/ has it"))
    events, is_whole = agent_history(workspace, agent, tool and slug_of(tool))
    if tool and not events and slug_of(tool) not in (slugs := workspace.snapshot.tool_slugs()):
        raise Refused(f"there is no tool {tool!r}", did_you_mean(slug_of(tool), slugs, "give a tool's technical_name"))
    return AgentLog(agent, events, [] if is_whole else [_SOME_AGENT_COMMITS])


def org_log(workspace: Workspace, org: str, tool: str | None, environment: str | None, now: datetime) -> OrgLog:
    """The history of one organisation, and of one tool or of all that it holds."""
    org = nfc(org)
    reader = _LogReader(workspace, tool, environment, org, now)
    snapshot = reader.compiled.snapshot
    if environment and environment not in reader.compiled.ledgers:
        raise Refused(f"there is no environment {environment!r}", did_you_mean(environment, reader.compiled.ledgers))
    tools = [reader.named_tool(tool)] if tool else list(reader.held_tools())
    events, is_whole = org_history(workspace, org)
    notes = [] if is_whole else [f"its labels are followed through at most the last {MAX_COMMITS} commits to orgs/"]
    if org not in snapshot.organisations.labels:
        if snapshot.settings.unlisted_orgs:
            notes.append(f"{org} is not listed, so every grant is shown that some labels would give it")
        elif not (events or org in snapshot.org_names() or any(_is_held(each) for each in tools)):
            raise Refused(f"there is no organisation {org!r}", "give its name as orgs/ or bindings/ has it")
    return OrgLog(org, events, tools, reader.compiled.baseline.description, notes)


def _is_held(log: ToolLog) -> bool:
    return any(each.bindings or any(grant.major is not None for grant in each.grants) for each in log.environments)


class _LogReader:
    def __init__(
        self, workspace: Workspace, tool: str | None, environment: str | None, org: str | None, now: datetime
    ) -> None:
        self._workspace, self._environment, self._org, self._now = workspace, environment, org, now
        self.compiled = compile_leniently(workspace, now, [slug_of(tool)] if tool else None)

    def named_tool(self, tool: str) -> ToolLog:
        slug, snapshot = slug_of(tool), self.compiled.snapshot
        self._require_readable(slug)
        names = [name for name, ledger in self.compiled.ledgers.items() if slug in ledger]
        if not names:
            fix = did_you_mean(slug, snapshot.tool_slugs(), "give a tool's technical_name")
            raise Refused(f"there is no tool {tool!r}", fix)
        if self._environment and self._environment not in names:
            raise Refused(f"{tool} has never been in {self._environment!r}", did_you_mean(self._environment, names))
        return self._log(slug, [self._environment] if self._environment else names)

    def held_tools(self) -> Iterator[ToolLog]:
        ledgers = self.compiled.ledgers
        for slug in sorted(slugs_in(ledgers)):
            names = [name for name in ledgers if self._environment in (None, name) and self._holds(name, slug)]
            if names:
                self._require_readable(slug)
                yield self._log(slug, names)

    def _require_readable(self, slug: str) -> None:
        if problems := [problem for parsed in self.compiled.snapshot.about(slug) for problem in parsed.problems]:
            raise InvalidRegistry(self._workspace.shown(redacted(problems)))

    def _holds(self, environment: str, slug: str) -> bool:
        history = history_in(self.compiled.ledgers, environment, slug)
        own = (*history.bindings, *self._written_out(environment, slug))
        return any(org_of(key) == self._org for key in own) or any(
            self._selects(each, self._org) for each in history.granted().values()
        )

    def _selects(self, grant: Grant, org: str | None) -> bool:
        snapshot = self.compiled.snapshot
        labels = snapshot.organisations.labels.get(org or "")
        if org and labels is None and snapshot.settings.unlisted_orgs and not isinstance(grant.to, list):
            return org not in grant.excepted
        return org is None or is_among(grant.to, grant.excepted, org, labels)

    def _log(self, slug: str, environments: list[str]) -> ToolLog:
        release = self.compiled.baseline.release
        attribution = Attribution(self._workspace, slug, self._steps)
        halts = [halt for halt in release.halts if halt.tool in (None, slug)] if release else []
        notes = [f"halted: {halt}, since {short_time(halt.at)}: {halt.reason}" for halt in halts]
        if self._steps.problem:
            notes.append(f"older events name only their release's last commit, since {self._steps.problem}")
        logged = [self._in_environment(name, slug, attribution) for name in environments]
        if any(each.grant for environment in logged for each in environment.bindings):
            notes.append("a binding that names a grant was written out from it in format 1, and gets no new revision")
        technical_name = history_in(self.compiled.ledgers, environments[0], slug).newest.tool.technical_name
        return ToolLog(technical_name, logged, self.compiled.baseline.description, notes)

    def _in_environment(self, environment: str, slug: str, attribution: Attribution) -> LoggedEnvironment:
        history = history_in(self.compiled.ledgers, environment, slug)
        entries = self.compiled.snapshot.entries(slug, environment)
        places = {each.key: each.source.origin.place() for each in entries if not each.org}

        def credited(events: Sequence[Event], org: str | None) -> list[CreditedEvent]:
            return [CreditedEvent(event, attribution.credit(event, environment, org)) for event in reversed(events)]

        def logged(
            org: str | None, key: str, stored: BindingHistory, held: Binding | None, place: str | None
        ) -> LoggedBinding:
            serving = history.serving(held, key) if held else None
            return LoggedBinding(
                org=org,
                name=_name(key, stored.binding, is_grant=org is None),
                access_class=access_class_of(key) if org else key.partition("/")[0],
                major=serving.major if serving else None,
                revision=stored.revision,
                expires=held.expires if held else None,
                reason=held.reason if held else None,
                grant=place,
                events=credited(stored.history, org or ""),
            )

        granted = history.granted()
        grants = [
            logged(None, key, stored, stored.binding, places.get(key))
            for key, stored in sorted(history.grants.items())
            if key not in granted or self._selects(granted[key], self._org)
        ]
        bindings = []
        for key, stored in sorted((self._written_out(environment, slug) | history.bindings).items()):
            if self._org in (None, org := org_of(key)):
                source = None if key in history.bindings else self._grant_behind(key, stored, history)
                held = stored.binding if key in history.bindings else granted.get(source or "")
                bindings.append(logged(org, key, stored, held, places.get(source or "")))
        majors = [(each, credited(each.history, None)) for each in reversed(history.majors)]
        return LoggedEnvironment(environment, majors, grants, bindings)

    def _grant_behind(self, key: str, stored: BindingHistory, history: ToolHistory) -> str | None:
        """The key of a grant that today gives what format 1 wrote out."""
        for name, grant in history.granted().items() if stored.binding else ():
            if grant.accessClass == access_class_of(key) and self._selects(grant, org_of(key)):
                return name
        return None

    def _written_out(self, environment: str, slug: str) -> dict[str, BindingHistory]:
        return history_in(self._last_in_format_1, environment, slug).bindings

    @cached_property
    def _steps(self) -> ReleaseSteps:
        return ReleaseSteps(self._workspace, self.compiled.baseline.release, self._now)

    @cached_property
    def _last_in_format_1(self) -> Ledgers:
        """The ledgers of that release, which alone has the revisions of what grants gave each organisation."""
        releases: list[Release] = []
        # A note tells of a release that cannot be read.
        with suppress(RegistryError):
            releases.extend(ReleaseStore.open(self._workspace.root) if self.compiled.baseline.release else ())
        # Each look is at a copy, so that the manifests that it reads are not kept.
        at = bisect_left(releases, True, key=lambda each: copy(each).format == 1)
        return releases[at].ledgers if at < len(releases) else {}


def _name(key: str, binding: Binding | None, *, is_grant: bool) -> str | None:
    if isinstance(binding, Grant):
        return binding.name or f"to {audience_in_words(binding.to)}"
    return key.partition("/")[2] if is_grant else "/".join(key.split("/")[2:]) or None
