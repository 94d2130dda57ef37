"""The command line. Each command lives in its own module, which is imported only when it is asked for."""

import click

from registry_compiler import __version__
from registry_compiler.cli.group import Commands

# A heading of --help → its commands.
JOBS = {
    "Write the registry": ("init", "import", "drift", "promote", "ui"),
    "Review a change": ("check", "plan"),
    "Release": ("build", "keygen", "publish", "verify", "export"),
    "Handle an incident": ("halt", "rollback"),
    "Ask who can call what, and what changed": ("access", "explain", "log", "releases", "diff"),
    "Run calls": ("serve", "approvals", "audit"),
    "Set up your shell": ("completion",),
}
COMMANDS = [name for names in JOBS.values() for name in names]


@click.group(
    "registry-compiler",
    cls=Commands,
    modules={name: f"{__name__}.{'import_' if name == 'import' else name}" for name in COMMANDS},
    headings=JOBS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="registry-compiler")
def main() -> None:
    """Compile YAML definitions of AI agents' tools, and their git history, into signed manifests.

    Start with `init`. The exit code is 0 on success, 1 when the registry, manifest or call is refused, and 2 when the
    command could not run.
    """
