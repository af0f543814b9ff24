import asyncio
import socket
import ssl
from contextlib import suppress

import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry

from streams.tls import client_context
from streams.web import server
from streams.web.server import open_endpoint, serving, serving_in_background
from tests.support.certs import Authority
from tests.support.process import scrape


def test_a_client_that_does_not_read_is_dropped_and_a_slow_one_is_not(monkeypatch):
    monkeypatch.setattr(server, "STALL_SECONDS", 1.5)
    endpoint, size = open_endpoint(("127.0.0.1", 0)), 64 << 20
    ended = asyncio.Queue()

    async def large(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            for _ in range(size >> 20):
                await response.write(bytes(1 << 20))
        ended.put_nowait(request.query_string)
        return response

    async def ask(name):
        reader, writer = await asyncio.open_connection(*endpoint.listener.getsockname())
        writer.write(f"GET /?{name} HTTP/1.0\r\n\r\n".encode())
        return reader, writer

    async def check():
        async with serving(endpoint, CollectorRegistry(), lambda: None, [web.get("/", large)]), asyncio.timeout(30):
            _, stalled = await ask("stalled")
            assert await ended.get() == "stalled"
            reader, slow = await ask("slow")
            for _ in range(16):
                await asyncio.sleep(0.2)
                await reader.readexactly(size // 16)
            stalled.close(), slow.close()

    asyncio.run(check())


def test_a_renewed_certificate_is_served_once_it_is_whole(tmp_path):
    authority = Authority(tmp_path)
    served, renewed = authority.issue("served"), authority.issue("renewed")
    endpoint = open_endpoint(("127.0.0.1", 0), served.cert, served.key)

    def subject():
        with (
            socket.create_connection(endpoint.listener.getsockname()) as plain,
            client_context(authority.ca).wrap_socket(plain, server_hostname="127.0.0.1") as connection,
        ):
            return connection.getpeercert()["subject"][0][0][1]

    with serving_in_background(endpoint, CollectorRegistry(), lambda: None):
        assert subject() == "served"
        renewed.cert.replace(served.cert)
        assert subject() == "served"
        renewed.key.replace(served.key)
        assert subject() == "renewed"


def test_a_certificate_of_another_authority_is_still_refused(tmp_path):
    identity = Authority(tmp_path / "ours").issue("server")
    endpoint = open_endpoint(("127.0.0.1", 0), identity.cert, identity.key)
    with (
        serving_in_background(endpoint, CollectorRegistry(), lambda: None),
        socket.create_connection(endpoint.listener.getsockname()) as plain,
        pytest.raises(ssl.SSLCertVerificationError),
    ):
        client_context(Authority(tmp_path / "theirs").ca).wrap_socket(plain, server_hostname="127.0.0.1")


@pytest.mark.parametrize(
    ("has_ipv6", "expected"), [(True, ("::", socket.AF_INET6, True)), (False, ("0.0.0.0", socket.AF_INET, False))]
)
def test_every_address_means_each_family_that_the_machine_has(monkeypatch, has_ipv6, expected):
    """A test listens only on loopback, so this one looks at what is asked for."""
    asked, create = [], socket.create_server

    def on_loopback(address, family, dualstack_ipv6):
        asked.append((address[0], family, dualstack_ipv6))
        return create(("127.0.0.1", 0))

    monkeypatch.setattr(socket, "has_dualstack_ipv6", lambda: has_ipv6)
    monkeypatch.setattr(socket, "create_server", on_loopback)
    endpoint = open_endpoint(("::", 0))
    with serving_in_background(endpoint, CollectorRegistry(), lambda: None):
        assert scrape(f"{endpoint.url}/healthz") == "ok\n"
    assert asked == [expected]
