"""A tool's versions and its bindings' revisions, newest first."""

from collections.abc import Iterator, Mapping

from registry_compiler.diagnostics import printable
from registry_compiler.ledger.history import ToolHistory
from registry_compiler.model.manifest import Event


def as_text(entries: Mapping[str, ToolHistory]) -> str:
    """`entries` is by environment. Those with the same history are shown once."""
    folded: dict[tuple[str, ...], list[str]] = {}
    for environment, entry in entries.items():
        folded.setdefault((entry.rows[-1].tool.technical_name, *_lines(entry)), []).append(environment)
    parts = [[f"{name}  {', '.join(environments)}", *lines] for (name, *lines), environments in folded.items()]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in parts)


def _lines(entry: ToolHistory) -> Iterator[str]:
    for row in reversed(entry.rows):
        sunset = f" {'since' if row.retired else 'until'} {row.sunset_at:%Y-%m-%d}" if row.sunset_at else ""
        yield f"  major {row.major}: {row.state}{sunset}"
        for event in reversed(row.history):
            yield from _event(event, event.version)
    for key, grant in sorted(entry.grants.items()):
        serving = grant.binding and entry.serving(grant.binding)
        yield f"  {key.replace('/', ', ')} binding: {f'served by major {serving.major}' if serving else 'removed'}"
        for event in reversed(grant.history):
            yield from _event(event, f"revision {event.version}")


def _event(event: Event, number: str) -> Iterator[str]:
    state = "" if event.state == "active" else event.state
    facts = [f"{event.at:%Y-%m-%d}", number, state, (event.commit or "")[:8], event.author]
    yield "    " + "  ".join(filter(None, facts))
    yield from (f"      {reason}" for reason in event.reasons)
