"""Reading a release that no listed key vouches for. It may take access away, and never adds to what was merged."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from registry_compiler.compiler.git.repository import Repository
from registry_compiler.compiler.manifest.halts import with_halts, without_halts
from registry_compiler.compiler.releases import journal
from registry_compiler.compiler.releases.stored_release import read_envelopes
from registry_compiler.model import signing
from registry_compiler.model.diagnostics import RegistryError
from registry_compiler.model.release import Halt, JournalEntry, ReleaseRecord
from registry_compiler.model.tool import slug_of

_MALFORMED = (RegistryError, ValueError, LookupError, TypeError, AttributeError)


def claimed_halts(repository: Repository, commits: Iterable[str]) -> list[Halt]:
    """The halts in the first of these commits of the branch that holds a readable manifest."""
    for commit in commits:
        records: dict[int, ReleaseRecord] = {}
        for envelope in read_envelopes(repository, commit).values():
            with suppress(*_MALFORMED):
                payload = _payload(envelope)
                records[int(payload["sequence"])] = ReleaseRecord.model_validate(payload["meta"]["release"])
        if records:
            halts = records[max(records)].halts
            return [each.model_copy(update={"reason": journal.short_text(each.reason)}) for each in halts]
    return []


def claimed_payloads(
    repository: Repository, commits: Iterable[str], after: int, keys: Sequence[signing.PublicKey] | None
) -> dict[str, Any]:
    """Environment → its manifest in the first of these commits of the branch that has one numbered above `after`.

    One that none of `keys` signed is passed over, since no runtime took it. They come without their halts, which can
    be lifted, and with what they withhold.
    """
    for commit in commits:
        payloads = {}
        for environment, envelope in read_envelopes(repository, commit).items():
            with suppress(*_MALFORMED):
                payload = _payload(envelope) if keys is None else from_json(signing.verify(envelope, keys))
                if payload["sequence"] > after:
                    record = ReleaseRecord.model_validate(payload["meta"]["release"])
                    payloads[environment] = with_halts(without_halts(payload), record.withheld)
        if payloads:
            return payloads
    return {}


def claims_to_have(repository: Repository, commit: str, halt: Halt) -> bool:
    """Whether a manifest in a commit of the branch has the tool, operation and environment that a halt names."""
    for environment, envelope in read_envelopes(repository, commit).items():
        with suppress(*_MALFORMED):
            for row in _payload(envelope)["tools"]:
                if any(
                    halt.stops(environment, slug_of(row["technical_name"]), each["name"]) for each in row["operations"]
                ):
                    return True
    return False


def _payload(envelope: bytes) -> Any:
    return from_json(signing.verify_by_digest(envelope, signing.digest(envelope)))


def claimed_entries(
    repository: Repository, commits: list[str], keys: Sequence[signing.PublicKey] | None = None
) -> list[JournalEntry | None]:
    """The journal entry in each commit, or None where none can be read, or none of `keys` signed it."""
    return [_entry(envelope, keys) for envelope in journal.read_envelopes(repository, commits)]


def _entry(envelope: bytes, keys: Sequence[signing.PublicKey] | None) -> JournalEntry | None:
    try:
        if keys is not None:
            signing.verify(envelope, keys, journal.PAYLOAD_TYPE)
        return journal.parse_entry(signing.verify_by_digest(envelope, signing.digest(envelope), journal.PAYLOAD_TYPE))
    except RegistryError:
        return None
