import json
from typing import Any

import click

from registry_compiler.cli.options import format_option
from registry_compiler.cli.serve import person, store_option
from registry_compiler.diagnostics import printable

_expert_option = click.option(
    "--as", "expert", metavar="NAME", callback=person, help="The expert who decides. Default: your login name."
)
_note_option = click.option("--note", metavar="TEXT", help="Why. It is audited, and a denied caller reads it.")


@click.group("approvals")
def command() -> None:
    """See and decide the calls of write bindings that wait for an expert."""


@command.command("list")
@store_option
@click.option("--org", metavar="O", help="Only this organisation.")
@click.option("--all", "decided_too", is_flag=True, help="Also requests that were decided and have not expired.")
@format_option("text", "json")
def list_(store: str | None, org: str | None, decided_too: bool, form: str) -> None:
    """Show each waiting call with its exact arguments, oldest first."""
    from registry_compiler.executor.approvals import listed
    from registry_compiler.executor.store import Store

    with Store(store) as opened:
        requests = listed(opened, org, decided_too)
    if form == "json":
        click.echo(json.dumps({"requests": requests}, indent=2))
    elif requests:
        click.echo("\n\n".join(map(_text, requests)))
    else:
        click.echo("No call is waiting.", err=True)


@command.command()
@click.argument("request_id", metavar="ID")
@store_option
@_expert_option
@_note_option
def approve(request_id: str, store: str | None, expert: str, note: str | None) -> None:
    """Let the caller make this same call once before the request expires. Nobody can approve their own call."""
    _decide(store, request_id, "approved", expert, note)


@command.command()
@click.argument("request_id", metavar="ID")
@store_option
@_expert_option
@_note_option
def deny(request_id: str, store: str | None, expert: str, note: str | None) -> None:
    """Refuse this call until the request expires, or take back an approval that has not been used."""
    _decide(store, request_id, "denied", expert, note)


def _decide(store: str | None, request_id: str, state: str, expert: str, note: str | None) -> None:
    from registry_compiler.executor.approvals import decide
    from registry_compiler.executor.store import Store

    with Store(store) as opened:
        click.echo(_text(decide(opened, request_id, state, expert, note)))


def _text(request: dict[str, Any]) -> str:
    decided = f", decided by {request['decided_by']}" if request["decided_by"] else ""
    arguments = json.dumps(request["arguments"], indent=2, ensure_ascii=False).split("\n")
    lines = [
        f"{request['id']}  {request['state']}{decided}",
        f"  call       {request['tool']} {request['version']} {request['operation']} ({request['risk_level']})",
        f"  caller     {request['caller']} of {request['org']}, in {request['environment']}",
        f"  requested  {request['requested_at']}, expires {request['expires_at']}",
        *([f"  note       {request['note']}"] if request["note"] else []),
        f"  arguments  {arguments[0]}",
        *(f"             {line}" for line in arguments[1:]),
    ]
    return "\n".join(map(printable, lines))
