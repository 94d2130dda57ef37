"""A tool's versions and its bindings' revisions, newest first."""

from collections.abc import Iterator, Mapping

from registry_compiler.diagnostics import printable
from registry_compiler.ledger.history import ToolHistory
from registry_compiler.model.base import short_time
from registry_compiler.model.manifest import Event


def as_text(histories: Mapping[str, ToolHistory]) -> str:
    """`histories` is by environment. Those that are the same are shown once."""
    folded: dict[tuple[str, ...], list[str]] = {}
    for environment, history in histories.items():
        folded.setdefault((history.newest.tool.technical_name, *_lines(history)), []).append(environment)
    parts = [[f"{name}  {', '.join(environments)}", *lines] for (name, *lines), environments in folded.items()]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in parts)


def _lines(history: ToolHistory) -> Iterator[str]:
    for major in reversed(history.majors):
        sunset = f" {'since' if major.retired else 'until'} {major.sunset_at:%Y-%m-%d}" if major.sunset_at else ""
        yield f"  major {major.major}: {major.state}{sunset}"
        for event in reversed(major.history):
            yield from _event(event, event.version)
    for key, stored in sorted(history.bindings.items()):
        binding = stored.binding
        serving = binding and history.serving(binding)
        state = f"served by major {serving.major}" if serving else "removed"
        if binding and binding.expires:
            state += f", until {short_time(binding.expires)}"
        yield f"  {key.replace('/', ', ')} binding: {state}"
        for event in reversed(stored.history):
            yield from _event(event, f"revision {event.version}")


def _event(event: Event, number: str) -> Iterator[str]:
    state = "" if event.state == "active" else event.state
    facts = [f"{event.at:%Y-%m-%d}", number, state, (event.commit or "")[:8], event.author]
    yield "    " + "  ".join(filter(None, facts))
    yield from (f"      {reason}" for reason in event.reasons)
