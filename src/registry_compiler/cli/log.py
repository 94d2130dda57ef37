from datetime import datetime
from pathlib import Path

import click

from registry_compiler.cli.compiling import open_workspace
from registry_compiler.cli.options import now_option, registry_option
from registry_compiler.diagnostics import InvalidRegistry, Refused, did_you_mean


@click.command("log")
@click.argument("tool")
@click.option("--env", "environment", metavar="NAME", help="Show only this environment.")
@registry_option
@now_option
def command(tool: str, environment: str | None, registry: Path, now: datetime) -> None:
    """Show a tool's versions and its bindings' revisions, with reasons."""
    workspace = open_workspace(registry)
    from registry_compiler.compiler.check import compile_leniently
    from registry_compiler.model.tool import slug_of
    from registry_compiler.report.log import as_text
    from registry_compiler.source.redact import redacted

    slug = slug_of(tool)
    compiled = compile_leniently(workspace, now, [slug])
    if problems := [problem for parsed in compiled.snapshot.about(slug) for problem in parsed.problems]:
        raise InvalidRegistry(workspace.shown(redacted(problems)))
    entries = {name: ledger[slug] for name, ledger in compiled.ledgers.items() if slug in ledger}
    if not entries:
        fix = did_you_mean(slug, compiled.snapshot.tool_slugs(), "give a tool's technical_name")
        raise Refused(f"there is no tool {tool!r}", fix)
    if environment and environment not in entries:
        raise Refused(f"{tool} has never been in {environment!r}", did_you_mean(environment, entries))
    click.echo(as_text({environment: entries[environment]} if environment else entries))
    click.echo(f"\nbaseline: {compiled.baseline.description}")
