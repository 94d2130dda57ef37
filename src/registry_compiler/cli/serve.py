import getpass
import os
from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from registry_compiler.cli.options import manifest_option, public_keys_option
from registry_compiler.diagnostics import RegistryError, listing

if TYPE_CHECKING:
    from registry_compiler.gateway.serve import Front

_STDIO_ONLY = {"scopes": "--scope", "caller": "--caller"}
_TOKEN_OPTIONS = ("issuer", "audience", "jwks")
_HTTP_ONLY = {name: f"--{name.replace('_', '-')}" for name in (*_TOKEN_OPTIONS, "org_claim", "host", "port", "proxy")}

store_option = click.option(
    "--store",
    metavar="PATH_OR_URL",
    envvar="REGISTRY_COMPILER_STORE",
    show_envvar=True,
    help="A SQLite file or a postgresql:// URL. Default: ~/.local/state/registry-compiler/gateway.db.",
)


def person(context: click.Context, parameter: click.Parameter, value: str | None) -> str:
    """The name given, else the login name."""
    try:
        name = (getpass.getuser() if value is None else value).strip()
    except (KeyError, OSError):  # containers often run under an id that has no name
        name = f"uid {os.getuid()}"
    if not name:
        raise click.BadParameter("it is blank")
    return name


def _networks(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """uvicorn would take a name or a mistyped range in silence, and match no proxy with it."""
    try:
        return tuple(str(ip_network(value.strip(), strict=False)) for value in values)
    except ValueError:
        raise click.BadParameter("write an address or a range, such as 10.0.0.0/8") from None


@click.command("serve")
@manifest_option
@public_keys_option
@click.option("--env", "environment", required=True, metavar="E", help="The environment that the manifest must be for.")
@click.option("--name", metavar="NAME", help="The registry that the manifest must be from.")
@click.option("--org", metavar="O", help="The organisation to serve. With --http, the only one whose tokens pass.")
@click.option("--scope", "scopes", multiple=True, metavar="S", help="A scope that the caller holds. May be repeated.")
@click.option(
    "--caller", metavar="NAME", callback=person, help="Who calls, for approvals and audit. Default: your login name."
)
@click.option("--http", is_flag=True, help="Serve streamable HTTP. Needs --issuer, --audience and --jwks.")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where to listen.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, metavar="N", help="0 picks a free one."
)
@click.option("--issuer", metavar="ISS", help="The `iss` that a token must have.")
@click.option("--audience", metavar="AUD", help="The `aud` that a token must have: best the gateway's public URL.")
@click.option("--jwks", metavar="PATH_OR_URL", help="The issuer's public keys: a JWK Set, or one key as PEM.")
@click.option(
    "--org-claim", default="org", show_default=True, metavar="CLAIM", help="The claim that names the organisation."
)
@click.option(
    "--proxy",
    multiple=True,
    metavar="CIDR",
    callback=_networks,
    help="A proxy whose X-Forwarded-For is believed. May be repeated.",
)
@store_option
@click.option(
    "--state-dir",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keeps the last good manifest, so that no older one is accepted. Default: below ~/.local/state.",
)
@click.option(
    "--refresh",
    type=click.FloatRange(0.1, 86_400),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="How often a manifest's URL is fetched. A file is checked twice a second.",
)
@click.option(
    "--approval-ttl",
    type=click.IntRange(1, 31_536_000),
    default=86_400,
    show_default=True,
    metavar="SECONDS",
    help="How long a parked call can be approved and then run.",
)
def command(
    manifest: str,
    keys: tuple[str, ...],
    environment: str,
    name: str | None,
    store: str | None,
    state_dir: Path | None,
    refresh: float,
    approval_ttl: int,
    **reach: Any,
) -> None:
    """Serve a manifest's tools to MCP clients, and enforce everything that it says.

    Over standard input and output it serves one organisation. With --http it serves /mcp to the holders of bearer
    JWTs, which name the organisation, the caller and the scopes, and also /health and /webhooks/ORG/TOOL.
    """
    front = _front(reach)

    import anyio

    from registry_compiler.executor.store import Store
    from registry_compiler.gateway.serve import load_registry, log_to_stderr, serve

    with (
        log_to_stderr(),
        Store(store, create=True) as opened,
        load_registry(manifest, keys, environment, name, opened, state_dir, refresh) as registry,
    ):
        anyio.run(serve, registry, opened, front, approval_ttl)


def _front(reach: dict[str, Any]) -> "Front":
    source = click.get_current_context().get_parameter_source
    other = _STDIO_ONLY if reach["http"] else _HTTP_ONLY
    if stray := [flag for name, flag in other.items() if source(name) is ParameterSource.COMMANDLINE]:
        fix = "over HTTP each token gives the caller and scopes" if reach["http"] else "add --http"
        raise RegistryError(f"{listing(stray)} cannot be used {'with' if reach['http'] else 'without'} --http", fix)
    if reach["http"]:
        if missing := [f"--{name}" for name in _TOKEN_OPTIONS if not reach[name]]:
            raise RegistryError(f"--http needs {listing(missing)}", "HTTP is served only to the holders of bearer JWTs")

        from registry_compiler.gateway.http import Http
        from registry_compiler.gateway.tokens import Tokens

        tokens = Tokens(reach["issuer"], reach["audience"], reach["jwks"], reach["org_claim"], reach["org"])
        return Http(reach["host"], reach["port"], tokens, reach["proxy"])
    if not reach["org"]:
        raise RegistryError("serve needs to know whose tools to offer", "pass --org, or --http to serve many")

    from registry_compiler.executor.calls import Caller
    from registry_compiler.gateway.stdio import Stdio

    return Stdio(Caller(reach["org"], reach["caller"], frozenset(" ".join(reach["scopes"]).split())))
