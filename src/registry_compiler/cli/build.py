from datetime import datetime
from pathlib import Path

import click

from registry_compiler.cli.compiling import PRIVATE_KEY_HELP, open_workspace, out_option, report
from registry_compiler.cli.options import now_option, registry_option


@click.command("build")
@out_option
@click.option("--env", "environments", multiple=True, metavar="NAME", help="Build only this one. May be repeated.")
@click.option("--key", "keys", multiple=True, metavar="PEM", help=PRIVATE_KEY_HELP)
@registry_option
@now_option
def command(out: Path, environments: tuple[str, ...], keys: tuple[str, ...], registry: Path, now: datetime) -> None:
    """Write a signed manifest for each environment.

    With no --key, a development key signs; it is made on first use, and git ignores it. A build from uncommitted
    changes, from a shallow clone or after the first release is a preview, which only that key signs.
    """
    workspace = open_workspace(registry, use_cache=not keys)
    from registry_compiler.compiler.build import build
    from registry_compiler.compiler.keys import read_keys

    report(build(workspace, now, out, [key for source in keys for key in read_keys(source)], environments))
