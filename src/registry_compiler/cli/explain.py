"""`explain`: why an organisation may or may not make a call."""

import json
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from registry_compiler.cli.options import (
    labels_option,
    manifest_option,
    now_option,
    public_keys_option,
    registry_option,
)
from registry_compiler.model.diagnostics import RegistryError, listing

if TYPE_CHECKING:
    from registry_compiler.model.labels import Labels


def _arguments(context: click.Context, parameter: click.Parameter, value: str) -> object:
    try:
        if not value.startswith("@"):
            return json.loads(value)
        with click.open_file(value[1:], "rb") as file:
            return json.load(file)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"""not JSON ({error}); write it as '{{"name": "value"}}', or as @FILE""") from None


@click.command("explain")
@click.argument("tool")
@click.argument("operation", required=False)
@manifest_option
@public_keys_option
@click.option("--org", required=True, metavar="ORG", help="The organisation that makes the call.")
@labels_option
@click.option("--agent", metavar="NAME", help="The agent that makes the call.")
@click.option("--caller", metavar="ID", help="The user whom it acts for, where an argument is fixed to {caller.id}.")
@click.option("--env", metavar="ENV", help="Refuse a manifest for any other environment.")
@click.option("--arguments", default="{}", metavar="JSON", callback=_arguments, help="The arguments, or @FILE.")
@click.option("--scope", "scopes", multiple=True, metavar="SCOPE", help="A scope of the caller's. May be repeated.")
@click.option("--major", type=click.IntRange(0), metavar="N", help="A major to ask for instead of the binding's.")
@click.option("--approved", is_flag=True, help="Take it that an expert has approved the call.")
@click.option("--confirmed", is_flag=True, help="Take it that the user has confirmed the call.")
@click.option("--delivery", is_flag=True, help="Ask about a signed delivery to a webhook_in tool, not a model's call.")
@registry_option
@now_option
def command(
    tool: str,
    operation: str | None,
    manifest: str,
    keys: tuple[str, ...],
    org: str,
    labels: "Labels | None",
    agent: str | None,
    caller: str | None,
    env: str | None,
    arguments: object,
    scopes: tuple[str, ...],
    major: int | None,
    approved: bool,
    confirmed: bool,
    delivery: bool,
    registry: Path,
    now: datetime,
) -> None:
    """Show why an organisation may or may not make a call.

    It prints each check, from the manifest to the decision, and calls nothing. TOOL is a technical name or a slug, or
    else the wire name that a model called, with no OPERATION. Exit 0: the call is allowed. Exit 1: it is refused.
    """
    from registry_compiler.model.tool import slug_of
    from registry_compiler.permissions import Org
    from registry_compiler.review.explain.binding_file import place_in_folder
    from registry_compiler.review.explain.render import ExplainedCall, explain
    from registry_compiler.runtime.authorizer import Authorizer
    from registry_compiler.runtime.loading import read_signed
    from registry_compiler.runtime.trust import check_issued

    authorizer = Authorizer(read_signed(manifest, keys, environment=env))
    check_issued(authorizer.header, now)
    asking = Org(org, labels)
    if operation is None:
        declared = sorted(authorizer.permissions.access(asking, slug_of(tool), major).operations)
        if len(declared) > 1:
            raise RegistryError(f"{tool} has several operations", f"name one after it: {listing(declared, 30)}")
        tool, operation = (tool, declared[0]) if declared else authorizer.resolve(asking, tool, agent)
    held = tuple(" ".join(scopes).split())
    call = ExplainedCall(
        org, tool, operation, arguments, held, major, approved, confirmed, delivery, labels, agent, caller
    )
    decision, text = explain(authorizer, call, now, lambda row: place_in_folder(registry, row))
    click.echo(text)
    if not decision.allowed:
        raise click.exceptions.Exit(1)
