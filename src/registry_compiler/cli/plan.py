import json
from datetime import datetime
from pathlib import Path

import click

from registry_compiler.cli.compiling import open_workspace
from registry_compiler.cli.options import format_option, now_option, registry_option

CONDITIONS = ("major", "widened", "narrowed", "write")


def _conditions(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    names = " ".join(values).replace(",", " ").split()
    return [click.Choice(CONDITIONS).convert(name, parameter, context) for name in names]


@click.command("plan")
@click.option("--base", metavar="REF", help="What the change lands on. Default: the CI's base, or the default branch.")
@format_option("text", "markdown", "json", "github")
@click.option(
    "--fail-on",
    multiple=True,
    metavar="LIST",
    callback=_conditions,
    help="Exit 1 if the plan holds any of these: major, widened, narrowed, write. Separate them with commas.",
)
@registry_option
@now_option
def command(base: str | None, form: str, fail_on: list[str], registry: Path, now: datetime) -> None:
    """Show what the working tree would break, and who gains or loses access.

    The working tree, with any newer commits of the base merged in, is taken as one step on top of the base.
    """
    workspace = open_workspace(registry)
    from registry_compiler.compiler.plan import plan
    from registry_compiler.report import plan as report

    result = plan(workspace, now, base)
    if form == "markdown":
        from registry_compiler.report.plan_markdown import as_markdown

        text = as_markdown(result)
    elif form == "json":
        text = json.dumps(report.as_json(result), indent=2)
    else:
        text = report.as_annotations(result) if form == "github" else report.as_text(result)
    click.echo(text)
    if met := [condition for condition in fail_on if result.holds(condition)]:
        click.echo(f"error: the plan holds what --fail-on refuses: {', '.join(met)}", err=True)
    click.get_current_context().exit(1 if met or result.is_refused else 0)
