"""The gateway over streamable HTTP, for many organisations."""

import logging
import signal
import socket
from dataclasses import dataclass
from datetime import UTC, datetime

import uvicorn
from mcp.server import ServerRequestContext
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.routes import build_resource_metadata_url, create_protected_resource_routes
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from pydantic import AnyHttpUrl, ConfigDict, TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from registry_compiler.diagnostics import RegistryError
from registry_compiler.executor.calls import Caller, Gateway
from registry_compiler.gateway.inbound import Inbound
from registry_compiler.gateway.server import MAX_CLIENTS, MAX_MESSAGE_BYTES, McpServer
from registry_compiler.gateway.tokens import Tokens
from registry_compiler.runtime.trust import expiry

log = logging.getLogger(__name__)

DRAIN_SECONDS = 10
# Clients compare an issuer letter for letter, so it must not gain a slash.
_EXACT_URL = TypeAdapter(AnyHttpUrl, config=ConfigDict(url_preserve_empty_path=True))


@dataclass(frozen=True)
class Http:
    host: str
    port: int
    tokens: Tokens
    proxies: tuple[str, ...]

    def caller_of(self, context: ServerRequestContext) -> Caller:
        assert context.request is not None
        token = context.request.user.access_token
        return Caller(token.client_id, token.subject, frozenset(token.scopes))

    async def serve(self, gateway: Gateway, server: McpServer) -> None:
        await self.tokens.read_keys()
        listener = self._listen()
        sessions = StreamableHTTPSessionManager(
            server,
            # A request from a web page is refused. Host is the proxy's to check, and a token is needed anyway.
            security_settings=TransportSecuritySettings(validate_host=False),
            max_request_body_size=MAX_MESSAGE_BYTES,
            max_sessions=MAX_CLIENTS,
        )
        config = uvicorn.Config(
            self._app(gateway, sessions),
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=bool(self.proxies),
            forwarded_allow_ips=list(self.proxies),
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        # uvicorn drains and then raises the signal again, which would end the process before its tools' processes.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        async with sessions.run():
            await uvicorn.Server(config).serve([listener])

    def _listen(self) -> socket.socket:
        family, shown = (socket.AF_INET6, f"[{self.host}]") if ":" in self.host else (socket.AF_INET, self.host)
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (while")[0]
            raise RegistryError(
                f"cannot listen on {shown}:{self.port}: {cause}", "choose another --port or --host"
            ) from None
        # Headers and body are written apart, and the body would wait 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        log.info("listening on http://%s:%d/mcp", shown, listener.getsockname()[1])
        return listener

    def _app(self, gateway: Gateway, sessions: StreamableHTTPSessionManager) -> Starlette:
        async def health(request: Request) -> JSONResponse:
            header = gateway.registry.header
            status = (
                "expired" if expiry(header, datetime.now(UTC)) else "stale" if gateway.registry.last_error else "ok"
            )
            return JSONResponse(
                {"status": status, "manifest": header.model_dump(mode="json")}, 503 if status == "expired" else 200
            )

        try:
            # With these a client can find out by itself where to get a token.
            resource, issuer = map(_EXACT_URL.validate_python, (self.tokens.audience, self.tokens.issuer))
            metadata, routes = (
                build_resource_metadata_url(resource),
                create_protected_resource_routes(resource, [issuer]),
            )
        except ValidationError:
            metadata, routes = None, []
        guarded = RequireAuthMiddleware(StreamableHTTPASGIApp(sessions), [], metadata)
        return Starlette(
            routes=[
                Route("/mcp", AuthenticationMiddleware(guarded, BearerAuthBackend(self.tokens))),
                Route("/health", health),
                Route("/webhooks/{org}/{tool}", Inbound(gateway).receive, methods=["POST"]),
                *routes,
            ]
        )
