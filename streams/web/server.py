"""The server. Only the two probes, and handlers that guard themselves, are reached without the token."""

import asyncio
import hmac
import logging
import os
import socket
import ssl
import sys
import threading
from base64 import b64decode
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler
from prometheus_client.registry import Collector

from streams.errors import UserError
from streams.tls import ServerCertificate

log = logging.getLogger(__name__)

STALL_SECONDS = 10

NotReady = Callable[[], str | None]
"""Gives the reason why the process is not ready, or None if it is."""


@dataclass(frozen=True)
class Endpoint:
    """A port that is already bound, so that one in use is reported before anything else has started."""

    listener: socket.socket
    tls: ssl.SSLContext | None = None
    token: str | None = field(default=None, repr=False)

    @property
    def url(self) -> str:
        host, port = self.listener.getsockname()[:2]
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def open_endpoint(
    address: tuple[str, int], cert_file: Path | None = None, key_file: Path | None = None, token: str | None = None
) -> Endpoint:
    try:
        tls = ServerCertificate(cert_file, key_file).context if cert_file else None
    except OSError as error:
        raise UserError(f"cannot load the certificate {cert_file} and its key ({error}): both must be PEM") from None
    host, port = address
    try:
        listener = _listen(host, port)
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "no such host"
        raise UserError(f"cannot listen on {host}:{port}: {cause}; choose another address with --listen") from None
    return Endpoint(listener, tls, token)


def _listen(host: str, port: int) -> socket.socket:
    """`::` is every address, of both families or of the one that this machine has."""
    if host == "::" and not socket.has_dualstack_ipv6():
        host = "0.0.0.0"
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    if sys.platform == "linux":
        # Connections inherit this. The kernel ends one whose client takes no data, and its answer is let go.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(STALL_SECONDS * 1000))
    return listener


def process_registry(*collectors: Collector) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    for collector in collectors:
        registry.register(collector)
    return registry


@asynccontextmanager
async def serving(
    endpoint: Endpoint, registry: CollectorRegistry, not_ready: NotReady, routes: Iterable[web.RouteDef] = ()
) -> AsyncIterator[None]:
    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        refuse_if(not_ready())
        return web.Response(text="ok\n")

    app = web.Application(middlewares=[_log_failures, *([_requiring(endpoint.token)] if endpoint.token else [])])
    telemetry = make_aiohttp_handler(registry)
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/telemetry", telemetry)])
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.SockSite(runner, endpoint.listener, ssl_context=endpoint.tls).start()
        yield
    finally:
        await runner.cleanup()


@contextmanager
def serving_in_background(
    endpoint: Endpoint, registry: CollectorRegistry, not_ready: NotReady, routes: Iterable[web.RouteDef] = ()
) -> Iterator[None]:
    """For a program that has no event loop of its own."""
    loop = asyncio.new_event_loop()
    server = serving(endpoint, registry, not_ready, routes)
    loop.run_until_complete(server.__aenter__())
    thread = threading.Thread(target=loop.run_forever, name="web", daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.run_until_complete(server.__aexit__(None, None, None))
        loop.close()


def refuse_if(reason: str | None) -> None:
    if reason:
        refusal = web.HTTPServiceUnavailable(text=f"not ready: {reason}\n", headers={"Retry-After": "1"})
        refusal.force_close()  # Prometheus would keep the connection, and never reach a worker that is ready.
        raise refusal


@web.middleware
async def _log_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    """aiohttp's own log is off, since it quotes malformed requests, tokens and all."""
    try:
        return await handler(request)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception:
        log.exception("could not answer %s", request.path)
        raise


def guards_itself(handler: Handler) -> Handler:
    """Marks a handler that decides for itself whom to answer, so that it is reached without the token."""
    vars(handler)["guards_itself"] = True
    return handler


def _requiring(token: str) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        exempt = request.path in ("/healthz", "/readyz") or hasattr(request.match_info.handler, "guards_itself")
        if not exempt and not hmac.compare_digest(offered_token(request), token.encode()):
            # A browser cannot send a bearer token, but will ask for a password.
            challenge = {"WWW-Authenticate": 'Basic realm="kubefold: the token is the password"'}
            raise web.HTTPUnauthorized(text="a bearer token is required\n", headers=challenge)
        return await handler(request)

    return check


def offered_token(request: web.Request) -> bytes:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "bearer":
            return credentials.strip().encode()
        if scheme.lower() == "basic":
            return b64decode(credentials).partition(b":")[2]
    return b""
