from pathlib import Path

import click

from registry_compiler.files import write_atomically

NEXT = """
Next:
  git add -A && git commit -m "Start the tool registry"
  registry-compiler build{option}
To publish from CI:
  registry-compiler keygen --out release && mkdir -p {registry}/keys && mv release.pub {registry}/keys/
  store release.pem as the secret REGISTRY_SIGNING_KEY, and run the workflow "Registry: publish" with `first` ticked"""


@click.command("init")
@click.option(
    "--source",
    metavar="GIT_URL",
    help="Where the workflows install registry-compiler from. Default: where this copy was installed from.",
)
@click.option(
    "--registry",
    type=click.Path(path_type=Path),
    default="registry",
    metavar="DIR",
    show_default=True,
    help="The registry's folder.",
)
def command(source: str | None, registry: Path) -> None:
    """Write a starter registry, editor schemas and CI workflows.

    A file that exists is kept, and .gitignore is added to.
    """
    from registry_compiler.starter import UNKNOWN_SOURCE, installed_from, starter_files

    url = f"git+{source.removeprefix('git+')}" if source else installed_from()
    files = starter_files(registry, url or UNKNOWN_SOURCE)
    fresh = {
        path: data
        for path, data in files.items()
        if not path.exists() or (path.name == ".gitignore" and path.read_bytes() != data)
    }
    write_atomically(fresh)
    for path in files:
        click.echo(f"{'wrote' if path in fresh else 'kept '} {path}")
    click.echo(NEXT.format(registry=registry, option="" if registry == Path("registry") else f" --registry {registry}"))
    if url is None:
        click.echo("  set the repository variable REGISTRY_COMPILER_URL to git+https://…/registry-compiler@COMMIT")
