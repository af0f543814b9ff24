"""Credential plugins and proxies, as kubectl treats them."""

import json
import select
import socket
import socketserver
import struct
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import urllib3
from prometheus_client import CollectorRegistry

from streams.errors import UserError
from streams.proxies import proxy_of_environment
from streams.watch import credential_plugin
from streams.watch.api import Api
from streams.watch.credentials import Credentials
from tests.support import eventually, free_port
from tests.support.process import scrape

VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture
def credentials(cluster, tmp_path):
    def credentials(server=None, user=None):
        config = json.loads(cluster.kubeconfig.read_text())
        config["clusters"][0]["cluster"] |= server or {}
        config["users"][0]["user"] = user or config["users"][0]["user"]
        (tmp_path / "config").write_text(json.dumps(config))
        return Credentials(str(tmp_path / "config"), None)

    return credentials


class Plugin:
    """A script beside the kubeconfig, which notes each of its runs."""

    def __init__(self, folder):
        self._script = folder / "plugin"
        self.user = {"exec": {"apiVersion": VERSION, "command": "./plugin", "provideClusterInfo": True}}

    def does(self, command):
        self._script.write_text(f'#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> runs\n{command}\n')
        self._script.chmod(0o755)

    def gives(self, life, **status):
        status["expirationTimestamp"] = (datetime.now(UTC) + timedelta(seconds=life)).isoformat()
        answer = {"apiVersion": VERSION, "kind": "ExecCredential", "status": status}
        self._script.with_name("answer").write_text(json.dumps(answer))
        self.does("cat answer")

    def runs(self):
        return list(map(json.loads, self._script.with_name("runs").read_text().splitlines()))


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def test_a_token_is_used_to_the_end_of_its_life(cluster, credentials, plugin):
    plugin.gives(200, token=cluster.token)
    api = Api(credentials(user=plugin.user), CollectorRegistry())
    assert api.get("/api")["kind"] == "APIVersions"
    assert [run["spec"]["cluster"]["server"] for run in plugin.runs()] == [cluster.url]


def test_a_plugins_certificate_is_presented_and_renewed(cluster, credentials, plugin):
    def gives_certificate(name, life):
        cluster.kubeconfig_for(name, [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}] if life > 0 else [])
        identity = cluster.authority.issue(name)
        plugin.gives(life, clientCertificateData=identity.cert.read_text(), clientKeyData=identity.key.read_text())

    def status():
        headers = loaded.headers()
        return loaded.pool.request("GET", f"{cluster.url}/metrics", headers=headers).status

    gives_certificate("without-rights", -1)
    loaded = credentials(user=plugin.user)
    assert status() == 403
    gives_certificate("with-rights", 600)
    eventually(lambda: status() == 200)


def test_a_hung_plugin_is_ended_and_holds_requests_up_only_once(credentials, plugin, monkeypatch, tmp_path):
    plugin.gives(-1, token="old")
    loaded = credentials(user=plugin.user)
    monkeypatch.setattr(credential_plugin, "TIMEOUT_SECONDS", 1)
    plugin.does("sleep 60 & echo $! > child; wait")
    with ThreadPoolExecutor(8) as pool:
        failures = [each.exception() for each in [pool.submit(loaded.headers) for _ in range(8)]]
    assert all(type(each) is UserError and "gave no answer in 1 s" in str(each) for each in failures)
    assert len(plugin.runs()) == 2
    child = Path("/proc", (tmp_path / "child").read_text().strip(), "cmdline")
    eventually(lambda: not (child.exists() and child.read_text()))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo hunter2; echo expired >&2; exit 3", "status 3. expired"),
        ("echo hunter2", "did not print an ExecCredential"),
        ("""echo '{"status": {}}'""", "neither a token nor a certificate"),
    ],
)
def test_a_plugins_failure_is_explained_without_its_output(credentials, plugin, command, cause):
    plugin.does(command)
    with pytest.raises(UserError, match=cause) as raised:
        credentials(user=plugin.user)
    assert "hunter2" not in str(raised.value)


class Tunnel(socketserver.BaseRequestHandler):
    """Speaks SOCKS5 or HTTP's CONNECT, notes what is asked for, and leads to one port on this machine."""

    def handle(self):
        client = self.request
        asked = client.recv(4096)
        if asked[0] == 5:
            client.sendall(b"\5\0")
            asked = client.recv(4096)
            client.sendall(b"\5\0\0\1" + struct.pack("IH", 0, 0))
        else:
            while not asked.endswith(b"\r\n\r\n"):
                asked += client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        self.server.asked.append(asked)
        with socket.create_connection(("127.0.0.1", self.server.leads_to)) as server:
            other = {client: server, server: client}
            while (ready := select.select(other, [], [], 5)[0]) and (data := ready[0].recv(1 << 16)):
                other[ready[0]].sendall(data)


@pytest.mark.parametrize("scheme", ["socks5://", "http://me:p%40ss@"])
def test_the_kubeconfigs_proxy_is_used_whatever_no_proxy_says(cluster, credentials, monkeypatch, scheme):
    monkeypatch.setenv("no_proxy", "*")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads, proxy.asked, proxy.leads_to = True, [], int(cluster.url.rpartition(":")[2])
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        url = f"{scheme}127.0.0.1:{proxy.server_address[1]}"
        loaded = credentials({"proxy-url": url, "server": cluster.url.replace("127.0.0.1", "localhost")})
        assert Api(loaded, CollectorRegistry()).identity.uid
        proxy.shutdown()
    assert b"localhost" in proxy.asked[0]
    assert (b64encode(b"me:p@ss") in proxy.asked[0]) == scheme.startswith("http")


def test_a_server_on_this_machine_is_reached_without_the_environments_proxy(credentials, monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    assert Api(credentials(), CollectorRegistry()).identity.uid


@pytest.mark.parametrize(
    ("host", "proxied"),
    [("a.example", True), ("192.0.2.1", True), ("10.1.2.3", False), ("api.inside.example", False), ("[::1]", False)],
)
def test_no_proxy_takes_domains_and_networks(monkeypatch, host, proxied):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", ".inside.example, 10.0.0.0/8")
    assert proxy_of_environment(f"https://{host}:6443") == ("http://proxy.example:3128" if proxied else None)


def test_a_watcher_is_not_ready_while_its_plugin_fails(cluster, credentials, plugin, pipeline, tmp_path):
    plugin.gives(-1, token=cluster.token)
    credentials(user=plugin.user)
    address = f"127.0.0.1:{free_port()}"
    pipeline.start("watch", "--kubeconfig", tmp_path / "config", "--systems", "katib", "--listen", address)
    eventually(lambda: scrape(f"http://{address}/readyz"))
    plugin.does("exit 1")
    eventually(lambda: b"cannot be renewed" in urllib3.request("GET", f"http://{address}/readyz", retries=False).data)
