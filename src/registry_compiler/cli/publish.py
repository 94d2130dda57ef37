from datetime import datetime
from pathlib import Path

import click

from registry_compiler.cli.compiling import PRIVATE_KEY_HELP, open_workspace, out_option, report
from registry_compiler.cli.options import now_option, registry_option


@click.command("publish")
@click.option("--key", "keys", multiple=True, required=True, metavar="PEM", help=PRIVATE_KEY_HELP)
@out_option
@click.option("--first", is_flag=True, help="Create the release branch if there is none.")
@click.option("--no-push", is_flag=True, help="Record the release on the local branch only.")
@click.option("--history-rewritten", is_flag=True, help="Publish although HEAD does not descend from the last release.")
@registry_option
@now_option
def command(
    keys: tuple[str, ...], out: Path, first: bool, no_push: bool, history_rewritten: bool, registry: Path, now: datetime
) -> None:
    """Build the manifests, and record them as a release.

    The release is a commit on the branch registry-releases, pushed without force. From then on it is the baseline for
    versions. Publishing an unchanged tree renews the manifests' expiry.
    """
    workspace = open_workspace(registry, use_cache=False)
    from registry_compiler.compiler.keys import read_keys
    from registry_compiler.compiler.publish import publish

    signers = [key for source in keys for key in read_keys(source)]
    built = publish(workspace, now, out, signers, first=first, push=not no_push, history_rewritten=history_rewritten)
    report(built)
    remote = workspace.repository.remote if workspace.repository and not no_push else None
    click.echo(f"release {built.sequence} is on registry-releases, {f'pushed to {remote}' if remote else 'not pushed'}")
