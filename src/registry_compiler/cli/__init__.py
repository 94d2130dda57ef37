"""The command line. Each command lives in its own module, which is imported only when it is asked for."""

import click

from registry_compiler import __version__
from registry_compiler.cli.group import Commands

COMMANDS = (
    *("init", "check", "plan", "build", "publish", "keygen", "verify", "log", "explain"),
    *("halt", "rollback", "promote", "releases", "access", "diff"),
    *("import", "drift", "export", "serve", "approvals", "audit", "ui"),
)


@click.group(
    "registry-compiler",
    cls=Commands,
    modules={name: f"{__name__}.{'import_' if name == 'import' else name}" for name in COMMANDS},
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="registry-compiler")
def main() -> None:
    """Compile YAML definitions of AI agents' tools, and their git history, into signed manifests.

    Exit 0: fine. 1: the registry, manifest or call is refused. 2: the command could not run.
    """
