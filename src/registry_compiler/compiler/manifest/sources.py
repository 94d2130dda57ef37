"""Where a manifest's bindings and grants are written, so that `explain` can give the file and line."""

from collections.abc import Iterable

from registry_compiler.compiler.source.entries import Entry
from registry_compiler.compiler.source.snapshot import Snapshot


def places_in(snapshot: Snapshot, environment: str, slugs: Iterable[str]) -> dict[tuple[str, str], str]:
    """A slug and an entry's key → its file and line.

    Finding a line costs a second parse, so plain own bindings, of which there may be thousands, have none.
    """
    return {
        (slug, entry.key): entry.source.origin.place()
        for slug in slugs
        for entry in snapshot.entries(slug, environment)
        if not _is_plain(entry)
    }


def _is_plain(entry: Entry) -> bool:
    value = entry.source.as_model
    has_terms = value.extends or value.restricts_operations or value.expires or value.credential or value.reason
    return entry.org is not None and not has_terms
