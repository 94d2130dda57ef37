"""Deciding calls by one manifest. No I/O: the time and the limiter are handed in."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from math import ceil

from registry_compiler.diagnostics import closest, listing
from registry_compiler.model.guardrails import writes
from registry_compiler.model.tool import slug_of
from registry_compiler.runtime.access import Access, Permission, access_of
from registry_compiler.runtime.arguments import problem_with, quoted
from registry_compiler.runtime.decision import Code, Decision
from registry_compiler.runtime.limiter import Limiter
from registry_compiler.runtime.offer import Offer, offer_of
from registry_compiler.runtime.queries import judge_sql
from registry_compiler.runtime.rows import Rows
from registry_compiler.runtime.trust import Signed, expiry

CLASSES = ("read", "write")
_NEVER = datetime.max.replace(tzinfo=UTC)


def _names(given: Iterable[str]) -> Iterable[str]:
    """One string is a list separated by spaces, as OAuth writes scopes, and never a list of its letters."""
    return given.split() if isinstance(given, str) else given


class Policy:
    """Safe between threads: a cache only ever gains a value that any thread would have worked out the same."""

    def __init__(self, signed: Signed) -> None:
        self.signed = signed
        self.header = signed.header
        self.rows = Rows(signed.data, self.header.environment)
        self._rate_prefix = f"{self.header.registry}/{self.header.environment}/"
        self._accesses: dict[tuple[str, str, int | None], list[Access]] = {}
        self._granted: dict[tuple[str, str, str, int | None], tuple[Permission, datetime]] = {}
        self._resolved: dict[tuple[str, str], tuple[str, str]] = {}

    def accesses(self, org: str, tool: str, major: int | None = None) -> list[Access]:
        """The organisation's bindings of the tool, the read one first."""
        slug = slug_of(tool)
        if (known := self._accesses.get((org, slug, major))) is not None:
            return known
        bindings = self.rows.bindings.get(org, {}).get(slug, {})
        # A binding of an unknown class may be meant to take the place of either.
        unknown = next((raw for name, raw in bindings.items() if name not in CLASSES), None)
        raws = [raw for name in CLASSES if (raw := bindings.get(name, unknown)) is not None]
        accesses = [access_of(self.rows, raw, major, self.header.environment) for raw in raws]
        # Only what the manifest names is kept, so that callers cannot grow the cache.
        if accesses and (major is None or major in self.rows.tools.get(slug, ())):
            self._accesses[org, slug, major] = accesses
        return accesses

    def decide(
        self,
        org: str,
        tool: str,
        operation: str,
        arguments: object,
        scopes: Iterable[str],
        major: int | None,
        approved: bool,
        confirmed: bool,
        now: datetime,
        limiter: Limiter | None,
    ) -> Decision:
        known = self._granted.get((org, tool, operation, major))
        grant = known[0] if known and now < known[1] else self._find(org, tool, operation, major, now)
        if isinstance(grant, Decision):
            return grant
        row, action = grant.tool, grant.action
        if action.scopes and (missing := action.scopes.difference(_names(scopes))):
            reason = f"{operation} needs scopes that the caller lacks: {listing(sorted(missing))}"
            return Decision(Code.MISSING_SCOPE, reason, row, grant)
        if problem := problem_with(arguments, action):
            return Decision(Code.INVALID_ARGUMENTS, problem, row, grant)
        profile = None
        if row.sql_policy is not None:
            assert isinstance(arguments, dict)
            verdict = judge_sql(grant, row.sql_policy, arguments)
            if isinstance(verdict, str):
                return Decision(Code.SQL_NOT_ALLOWED, verdict, row, grant)
            profile = verdict
        if not approved:
            if grant.needs_approval:
                reason = f"{operation} goes through a write binding, so an expert must approve each call"
                return Decision(Code.APPROVAL_REQUIRED, reason, row, grant, profile)
            if action.row.requires_human_confirmation and not confirmed:
                reason = f"the user must confirm each call of {operation}"
                return Decision(Code.CONFIRMATION_REQUIRED, reason, row, grant, profile)
        limit = grant.rate_limit
        if limit and limiter is not None and (wait := limiter.take(self._rate_prefix + grant.rate_key, limit, now)):
            reason = f"the limit of {limit} an hour for {row.technical_name} is reached; try again in {ceil(wait)} s"
            return Decision(Code.RATE_LIMITED, reason, row, grant, profile, wait)
        return Decision(Code.ALLOWED, "the call is allowed", row, grant, profile)

    def _find(self, org: str, tool: str, operation: str, major: int | None, now: datetime) -> Permission | Decision:
        if reason := expiry(self.header, now):
            return Decision(Code.MANIFEST_EXPIRED, f"{reason}; no tool can be called until a newer one is loaded")
        accesses = self.accesses(org, tool, major)
        grant = _grant(accesses, operation, now)
        if grant is None:
            return _refusal(accesses, operation, now) if accesses else self._unbound(org, tool)
        # It is the answer at any time before the first of these dates, whichever way the clock moves.
        dates = [self.header.expires_at, *(access.major.sunset_at for access in accesses if access.major)]
        until = min(filter(None, dates), default=_NEVER)
        if now < until and tool in (grant.tool.technical_name, grant.binding.toolSlug):
            self._granted[org, tool, operation, major] = grant, until
        return grant

    def _unbound(self, org: str, tool: str) -> Decision:
        """The same words whether or not the tool exists for someone else."""
        match = closest(tool, self.rows.bindings.get(org, ()), cutoff=0.8)
        hint = f"; did you mean {match!r}?" if match else ""
        return Decision(Code.TOOL_NOT_ALLOWED, f"this organisation has no tool named {quoted(tool)}{hint}")

    def grants(self, org: str, slug: str, now: datetime) -> Iterator[Permission]:
        return _grants(self.accesses(org, slug), now)

    def offers(self, org: str, scopes: Iterable[str], only: Iterable[str] | None, now: datetime) -> list[Offer]:
        if expiry(self.header, now):
            return []
        held, slugs = set(_names(scopes)), set(self.rows.bindings.get(org, ()))
        if only is not None:
            slugs &= {slug_of(name) for name in _names(only)}
        return [
            offer_of(grant)
            for slug in sorted(slugs)
            for grant in self.grants(org, slug, now)
            if grant.action.scopes <= held and grant.is_usable
        ]

    def resolve(self, org: str, name: str) -> tuple[str, str]:
        """Looks only at the organisation's own tools, so the answer shows nothing of another's."""
        if known := self._resolved.get((org, name)):
            return known
        # A wire name starts with its slug, unless it had to be cut or to be given a letter to start with.
        slugs = [
            slug
            for slug in self.rows.bindings.get(org, ())
            if name.startswith(head := f"{slug}__"[:48]) or name.startswith(head, 2)
        ]
        for slug in slugs:
            for access in self.accesses(org, slug):
                if access.tool is not None:
                    for operation in access.tool.operations:
                        if operation.wire_name == name:
                            return self._resolved.setdefault((org, name), (access.tool.technical_name, operation.name))
        # A row that is disabled for good or cannot be read lists no operations, and its refusal needs none.
        if slugs:
            slug = max(slugs, key=len)
            return slug, name.partition(f"{slug}__")[2]
        tool, _, rest = name.partition("__")
        return tool, rest


def _grant(accesses: list[Access], operation: str, now: datetime) -> Permission | None:
    in_doubt = False
    for access in accesses:
        action = access.action(operation)
        if access.unreadable:
            # The read binding may be the one meant for this call, and the write binding must not stand in for it.
            in_doubt = _may_name(access, operation)
        elif action and access.tool and access.binding and not access.closed_at(now):
            if operation in access.tool.disabled_operations or (in_doubt and not writes(action.row.risk_level)):
                return None
            return Permission(access.tool, action, access.binding, access.credential)
    return None


def _grants(accesses: list[Access], now: datetime) -> Iterator[Permission]:
    for operation in dict.fromkeys(name for access in accesses for name in access.actions or ()):
        if grant := _grant(accesses, operation, now):
            yield grant


def _refusal(accesses: list[Access], operation: str, now: datetime) -> Decision:
    """Why no binding gives the operation: the first code that applies."""
    for access in accesses:
        if (reason := access.closed_at(now)) and _may_name(access, operation):
            return Decision(Code.TOOL_NOT_ALLOWED, reason, access.tool)
    live = [access for access in accesses if not access.closed_at(now)]
    if not live:
        return Decision(Code.TOOL_NOT_ALLOWED, accesses[0].closed_at(now) or "", accesses[0].tool)
    for access in live:
        if access.unreadable:
            return Decision(Code.RUNTIME_TOO_OLD, access.unreadable, access.tool)
    rows = [access.tool for access in live if access.tool]
    row = next((row for row in rows if row.operation(operation)), rows[0])
    allowed = [grant.action.row.name for grant in _grants(live, now)]
    declared = row.operation(operation)
    if declared is None:
        reason = f"{row.technical_name} {row.version} has no operation {quoted(operation)}"
        if match := closest(operation, allowed):
            return Decision(Code.OPERATION_NOT_ALLOWED, f"{reason}; did you mean {match!r}?", row)
    elif operation in row.disabled_operations:
        reason = f"{operation} is switched off in {row.technical_name}"
    elif writes(declared.risk_level) and not any(a.binding and a.binding.accessClass == "write" for a in live):
        reason = f"{operation} is {declared.risk_level}, and this organisation may only read from {row.technical_name}"
    else:
        reason = f"{operation} is not in this organisation's allowedOps for {row.technical_name}"
    return Decision(Code.OPERATION_NOT_ALLOWED, f"{reason}; it may call: {listing(allowed, 20) or 'nothing'}", row)


def _may_name(access: Access, operation: str) -> bool:
    allowed = access.binding.constraints.allowedOps if access.binding else None
    return allowed is None or operation in allowed
