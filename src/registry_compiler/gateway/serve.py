"""Starting the gateway, and the work that goes on beside its calls."""

import hashlib
import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import anyio
from mcp.server import ServerRequestContext

from registry_compiler.adapters.runner import open_runner
from registry_compiler.diagnostics import RegistryError, printable
from registry_compiler.executor.calls import Caller, Gateway
from registry_compiler.executor.limiter import StoreLimiter
from registry_compiler.executor.store import Store, StoreError, state_folder
from registry_compiler.gateway.server import McpServer
from registry_compiler.runtime import Registry
from registry_compiler.runtime.fetching import ManifestLocation
from registry_compiler.runtime.trust import place_of

log = logging.getLogger(__name__)

FILE_REFRESH_SECONDS = 0.5
PRUNE_SECONDS = 600


class Front(Protocol):
    """How callers reach the gateway."""

    def caller_of(self, context: ServerRequestContext) -> Caller: ...

    async def serve(self, gateway: Gateway, server: McpServer) -> None: ...


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Our own messages and the server's errors. Clients log URLs and whole messages, which can hold secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    handler.addFilter(
        lambda record: (
            record.name.startswith("registry_compiler")
            or (record.name.startswith(("mcp.server", "uvicorn")) and record.levelno >= logging.ERROR)
        )
    )
    logging.getLogger("registry_compiler").setLevel(logging.INFO)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)


def load_registry(
    source: str,
    keys: tuple[str, ...],
    environment: str,
    name: str | None,
    store: Store,
    state_dir: Path | None,
    refresh: float,
) -> Registry:
    is_url = ManifestLocation(source).is_url
    # Each source has its own floor, so that two projects on one machine do not refuse each other's manifests.
    place = source.partition("?")[0] if is_url else os.path.abspath(source)  # noqa: PTH100 (a link may be repointed)
    token = os.environ.get("REGISTRY_COMPILER_MANIFEST_TOKEN", "").strip()
    registry = Registry.load(
        source,
        keys,
        environment,
        name=name,
        limiter=StoreLimiter(store),
        state_dir=state_dir or state_folder() / hashlib.sha256(os.fsencode(place)).hexdigest()[:16],
        headers={"Authorization": f"Bearer {token}"} if token and is_url else None,
        refresh_every=refresh if is_url else FILE_REFRESH_SECONDS,
    )
    # The saved copy is for a publisher that is down. A bad file is a mistake, and whoever starts us should see it.
    if (error := registry.last_error) and not is_url:
        registry.close()
        raise error
    return registry


async def serve(registry: Registry, store: Store, front: Front, approval_seconds: float) -> None:
    header = registry.header
    preview = ", a preview" if header.source.preview else ""
    log.info("%s", printable(f"serving {header.registry} {header.environment} ({place_of(header)}{preview})"))
    log.info("%s", printable(f"the store is {store.name}"))
    # Tools run in sessions of their own, so a closed terminal would end the gateway and leave them. nohup still holds.
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    failure = None
    async with open_runner() as runner, anyio.create_task_group() as tasks:
        gateway = Gateway(registry, store, runner, approval_seconds)
        server = McpServer(gateway, front.caller_of)
        tasks.start_soon(server.watch)
        tasks.start_soon(_prune, store)
        try:
            await front.serve(gateway, server)
        except RegistryError as error:
            failure = error  # raised in here, it would leave as a group
        tasks.cancel_scope.cancel()
    if failure:
        raise failure


async def _prune(store: Store) -> None:
    while True:
        try:
            await anyio.to_thread.run_sync(store.prune)
        except StoreError as error:
            log.error("%s", printable(str(error)))
        await anyio.sleep(PRUNE_SECONDS)
