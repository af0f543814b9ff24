"""Lists that are big or keep failing, and whose clock the records have. A proxy stands before a real API server."""

import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import orjson
import pytest
import urllib3
from prometheus_client import CollectorRegistry

from streams.sequence import records
from streams.watch import paging
from streams.watch.api import Api
from streams.watch.clock import ServerClock
from streams.watch.credentials import Credentials
from tests.support import eventually
from tests.support.configs import config_text, rules_of
from tests.support.kubeapi import ref
from tests.support.watching import WatchedLog

BRICKS = "/apis/lists.example.com/v1/bricks"
CONFIG = config_text("{name: bricks, each: {type: Count}}", kind="{group: lists.example.com, version: v1, kind: Brick}")
DAY = 86_400


@pytest.fixture(scope="module")
def bricks(cluster):
    """Twelve small ones, and after them eight that are more than a page together."""
    crd = cluster.install_crd("lists.example.com", "Brick", "bricks")
    for number in range(20):
        spec = {"text": "x" * (700_000 if number >= 12 else 10)}
        cluster.create(ref("lists.example.com/v1", "Brick", f"b{number:02}") | {"spec": spec})
    yield
    cluster.remove_crd(crd)


class Proxy(BaseHTTPRequestHandler):
    """Its clock is a day behind. Later pages get the server's `refusal`, if it has one: a status and headers."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        server = self.server
        if "continue=" in self.path and (refusal := server.refusal):
            server.refused.append(time.monotonic())
            status, headers, chunks = *refusal, [b"{}"]
        else:
            answer = server.upstream.request("GET", self.path, preload_content=False)
            status, headers, chunks = answer.status, {}, answer.stream(None)
        self.close_connection = True
        with suppress(OSError, urllib3.exceptions.HTTPError):
            self.send_response(status)
            for header in (headers | {"Transfer-Encoding": "chunked", "Connection": "close"}).items():
                self.send_header(*header)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

    def date_time_string(self, _=None):
        return formatdate(time.time() - DAY, usegmt=True)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(cluster, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        headers = {"Authorization": f"Bearer {cluster.token}"}
        server.upstream = urllib3.connection_from_url(cluster.url, ca_certs=str(cluster.ca), headers=headers, maxsize=8)
        server.refusal, server.refused, server.kubeconfig = None, [], tmp_path / "kubeconfig"
        config = orjson.loads(cluster.kubeconfig.read_bytes())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{server.server_port}"}
        server.kubeconfig.write_bytes(orjson.dumps(config))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_page_is_limited_in_bytes_even_when_objects_suddenly_grow(cluster, bricks):
    api = Api(Credentials(str(cluster.kubeconfig), None), CollectorRegistry())
    pages = [list(items) for _, items in paging.pages(api, BRICKS, lambda seconds: None)]

    assert [each["metadata"]["name"] for page in pages for each in page] == [f"b{number:02}" for number in range(20)]
    assert max(len(orjson.dumps(page)) for page in pages) <= paging.PAGE_BYTES


def test_a_failing_list_is_logged_once_and_heeds_retry_after(bricks, proxy, kubefold, kafka, prefix, tmp_path):
    (config := tmp_path / "config.yaml").write_text(CONFIG)
    log = WatchedLog(kubefold, kafka.address, prefix, ("custom",), rules_of(CONFIG))
    proxy.refusal = 410, {}
    log.watch(proxy.kubeconfig, "--config", config)
    eventually(lambda: len(proxy.refused) >= 4)
    proxy.refusal, proxy.refused = (429, {"Retry-After": "1"}), []
    eventually(lambda: len(proxy.refused) >= 4)
    proxy.refusal = None
    log.expect({"bricks": 20})

    assert all(later - earlier >= 1 for earlier, later in pairwise(proxy.refused[1:]))
    assert len(log.records(records.ListStart)) == 2
    # The times and the epoch are the server's.
    log.systems = ("custom", "sampled")
    times = [record.time for record in log.records()] + [start.epoch for start in log.records(records.ListStart)]
    assert all(abs(each / 1000 - (time.time() - DAY)) < 300 for each in times)


@pytest.mark.parametrize("days", [365, -365])
def test_the_clock_follows_the_server_there_and_back(days):
    clock = ServerClock()
    for ahead in days * DAY, 0:
        asked, before = time.monotonic(), time.time()
        clock.correct(formatdate(time.time() + ahead, usegmt=True), asked)
        clock.correct("not a date", asked)
        assert before - 1.01 < clock.now() / 1000 - ahead < 2 * time.time() - before + 1.01
