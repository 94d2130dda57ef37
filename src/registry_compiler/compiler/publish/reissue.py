"""Publishing the last release again, to halt something, lift a halt or renew the expiry.

No tool file is read, and the keys are those that are committed, so nothing in the working tree can stand in the way.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from registry_compiler.compiler.build.keys import read_signers, require_listed
from registry_compiler.compiler.git import commits
from registry_compiler.compiler.git.release_branch import Overtaken, commits_after
from registry_compiler.compiler.manifest.halts import affected_majors, with_halts, without_halts
from registry_compiler.compiler.publish.halt_names import gaps_in, require_known
from registry_compiler.compiler.publish.predecessor import Predecessor, predecessor
from registry_compiler.compiler.publish.publisher import ATTEMPTS, Publisher, PublishOutcome
from registry_compiler.compiler.releases import journal
from registry_compiler.compiler.releases.listed_keys import former_keys
from registry_compiler.compiler.releases.release_store import ReleaseStore, required
from registry_compiler.compiler.releases.stored_release import Release
from registry_compiler.compiler.releases.unverified import claimed_entries, claimed_payloads, claims_to_have
from registry_compiler.model.base import format_time
from registry_compiler.model.diagnostics import Refused, RegistryError
from registry_compiler.model.release import Halt, ReleaseKind

# From two sets of manifests, by environment, to halts that stop whatever the first gives beyond the second.
FindRevoked = Callable[[Mapping[str, Any], Mapping[str, Any], datetime], list[Halt]]


def open_publisher(registry: Path, keys: Sequence[str], out: Path, *, push: bool) -> Publisher:
    """The publisher that the values of `--key` make, with the public keys that are committed."""
    store = ReleaseStore.open(registry, fetch=push)
    signers = read_signers(keys, store.keys)
    require_listed(signers, store.keys, registry)
    return Publisher(store, signers, out, push)


def halt(publisher: Publisher, new: Halt, find_revoked: FindRevoked) -> PublishOutcome:
    """Stop a tool, an operation or an organisation. Repeating a halt replaces its reason."""

    def attempt(start: Predecessor, last: Release) -> PublishOutcome:
        # Runtimes may have a tool that only a release which is left out has.
        is_passed_over = start.parent is not None and start.parent != last.branch_commit
        if new.org or not (is_passed_over and claims_to_have(publisher.store.repository, start.parent or "", new)):
            require_known(last, new)
        halts = [*(each for each in last.halts if each.names != new.names), new]
        carried = _carried_over(last, start, publisher, find_revoked, new.at) if is_passed_over else {}
        summary = f"halted {new}: {new.reason}"
        outcome = _reissue(publisher, start, new.at, "halt", summary, halts, last.expires_at, **carried)
        # This reads every tool, so it waits until the halt is out.
        with suppress(RegistryError):
            outcome = replace(outcome, warnings=[*outcome.warnings, *gaps_in(last, new)])
        return outcome

    return _on_last_release(publisher, attempt, passes_unverified=True)


def _carried_over(
    last: Release, start: Predecessor, publisher: Publisher, find_revoked: FindRevoked, now: datetime
) -> dict[str, Any]:
    """The record's `withheld` and `passed_over`, for the releases after `last`. Runtimes may have taken those."""
    repository = publisher.store.repository
    passed_over = commits_after(repository, last.branch_commit, start.parent or "")
    keys = former_keys(repository, ask=publisher.push)
    claimed = claimed_payloads(repository, passed_over, last.sequence, keys)
    environments = [name for name in last.record.open if name in claimed]
    given = {name: with_halts(without_halts(last.payloads[name]), last.record.withheld) for name in environments}
    revoked = find_revoked(given, {name: claimed[name] for name in environments}, now) if environments else []
    entries = (each for each in claimed_entries(repository, passed_over, keys) if each and each.kind == "publish")
    return {
        "withheld": list({each.names: each for each in (*last.record.withheld, *revoked)}.values()),
        "passed_over": {each.commit: min(each.at, now) for each in entries} | last.record.passed_over,
    }


def lift(publisher: Publisher, named: Halt) -> PublishOutcome:
    """End the halt with the names of `named`, whose reason may be empty."""

    def attempt(start: Predecessor, last: Release) -> PublishOutcome:
        others = [each for each in last.halts if each.names != named.names]
        if others == last.halts:
            fix = f"give the same names as the halt; in force: {'; '.join(map(str, others))}" if others else ""
            raise Refused(f"there is no halt of {named}", fix or "nothing is halted")
        summary = f"lifted the halt of {named}" + (f": {named.reason}" if named.reason else "")
        return _reissue(publisher, start, named.at, "lift", summary, others, last.expires_at)

    return _on_last_release(publisher, attempt)


def renew(publisher: Publisher, now: datetime) -> PublishOutcome:
    """Give the last release a new expiry, as far ahead as its own was."""

    def attempt(start: Predecessor, last: Release) -> PublishOutcome:
        days = _valid_days(last)
        expiry = now + timedelta(days) if days else None
        summary = f"renewed until {format_time(expiry)}" if expiry else "signed again, with no expiry"
        return _reissue(publisher, start, now, "renew", summary, last.halts, expiry)

    return _on_last_release(publisher, attempt)


def _on_last_release(
    publisher: Publisher, attempt: Callable[[Predecessor, Release], PublishOutcome], *, passes_unverified: bool = False
) -> PublishOutcome:
    """Run `attempt` on the last release. If another release gets in first, run it on that one instead."""
    for _ in range(ATTEMPTS):
        start = predecessor(publisher.store, push=publisher.push, passes_unverified=passes_unverified)
        try:
            return attempt(start, required(start.release))
        except Overtaken:
            continue
    raise Overtaken


def _reissue(
    publisher: Publisher,
    start: Predecessor,
    now: datetime,
    kind: ReleaseKind,
    summary: str,
    halts: list[Halt],
    expires_at: datetime | None,
    **carried: Any,
) -> PublishOutcome:
    """Release the last one again, with these halts and this expiry. `carried` sets more fields of its record."""
    last = required(start.release)
    closed = {name: digest for name, digest in sorted(last.entry.manifests.items()) if name not in last.record.open}
    fields: dict[str, Any] = {"closing": [], "closed": closed, "valid_days": _valid_days(last), "journal": True}
    record = last.record.model_copy(update=fields | carried | {"halts": halts})
    header = {
        "sequence": start.sequence,
        "issued_at": format_time(now),
        "expires_at": expires_at and format_time(expires_at),
    }
    payloads, affected = [], []
    for environment in last.record.open:
        old = last.payloads[environment]
        new = with_halts(without_halts(old), [*halts, *record.withheld])
        payloads.append(new | header | {"meta": new["meta"] | {"release": record}})
        affected += affected_majors(old, new, now)
    user = None if kind == "renew" else commits.user(publisher.store.repository)
    authors = [journal.short_text(user)] if user else []
    account = {"kind": kind, "summary": summary, "authors": authors, "hotfix": last.entry.hotfix}
    return replace(publisher.release(start, payloads, account), affected=affected)


def _valid_days(last: Release) -> int | None:
    """`manifest_valid_days` as it was when the release was built."""
    if last.expires_at is None:
        return None
    return last.record.valid_days or (last.expires_at - last.entry.at).days
