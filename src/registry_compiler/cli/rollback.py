"""`rollback`: go back to a past release, by way of a pull request."""

from datetime import datetime
from pathlib import Path

import click

from registry_compiler.cli.compiling import open_workspace
from registry_compiler.cli.editing import apply_edits
from registry_compiler.cli.options import now_option, registry_option
from registry_compiler.model.diagnostics import Refused, has_errors, printable
from registry_compiler.review.check import render


@click.command("rollback")
@click.option("--to", "sequence", required=True, type=int, metavar="N", help="A release's number, from `releases`.")
@click.option("--tool", "tools", multiple=True, metavar="TOOL", help="Only this tool and its access. May be repeated.")
@click.option("--orgs", is_flag=True, help="Also bring back, remove and relabel organisations.")
@registry_option
@now_option
def command(sequence: int, tools: tuple[str, ...], orgs: bool, registry: Path, now: datetime) -> None:
    """Rewrite the working tree's tools and access to those of a past release.

    No older major keeps what was added since. Organisations, keys, policies, rules and halts stay as they are. It only
    writes files, for a pull request, and says how their permissions differ from the release's. Exit 1: they give more
    than the release did, or have errors.
    """
    workspace = open_workspace(registry)
    from registry_compiler.authoring.rollback import rollback
    from registry_compiler.review.plan.render import terminal

    result = rollback(workspace, sequence, now, tools, orgs=orgs)
    apply_edits(workspace, result.edits)
    for note in result.notes:
        click.echo(printable(f"  note   {note}"))
    if not (result.edits or result.more):
        click.echo(f"the tree already has the tools and access of release {sequence}")
    if result.plan:
        click.echo(f"\n{terminal.as_text(result.plan)}")
    for word, sentences in (("less", result.less), ("more", result.more)):
        if sentences:
            click.echo(f"\nThis gives {word} than release {sequence} did:")
            click.echo("\n".join(printable(f"  {each}") for each in sentences))
    if result.diagnostics:
        click.echo(render.as_text(result.diagnostics), err=True)
    if has_errors(result.diagnostics):
        raise Refused("the files are written, but have errors", "mend those, and read `plan` before you merge them")
    if result.more:
        message = f"the files are written, but give more than release {sequence} did"
        raise Refused(message, "edit them until that is gone, or `halt` what must not be called")
    if result.edits:
        click.echo("\nNothing changes for callers until you commit these files and publish.")
