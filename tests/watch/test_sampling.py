import gzip
import threading
import time
from contextlib import contextmanager

import pytest

from streams.clock import now_ms
from streams.sequence import codec
from streams.systems.sampled.targets import Target
from streams.watch.endpoint import Access, ScrapeFailed, fetch
from streams.watch.sampling import sample
from tests.support.certs import Authority
from tests.support.folding import fold
from tests.support.process import eventually, free_port
from tests.support.sampling import Endpoint


@contextmanager
def sampling(url, **settings):
    log, stop = [], threading.Event()
    target = Target(name="t", url=url, families=("jobs_*",), interval=0.1, **settings)
    thread = threading.Thread(target=sample, args=(target, "", log.append, stop, now_ms))
    thread.start()
    try:
        yield log
    finally:
        stop.set()
        thread.join()


def written(log):
    return b"".join(map(codec.encode, log))


def get(url, timeout=10, limit=1 << 20, **access):
    return fetch(url, Access(**access), timeout=timeout, limit=limit)


def test_only_listed_families_are_logged_and_stopping_ends_the_gauges():
    with Endpoint(b"jobs_total 5\njobs_running 2\nprivate_thing 1\n") as endpoint, sampling(endpoint.url) as log:
        eventually(lambda: log)
        endpoint.body = b"jobs_total 8\njobs_running 1\n"
        eventually(lambda: fold(*log, only="jobs") == {'jobs_running{target="t"}': 1, 'jobs_total{target="t"}': 3})
    assert fold(*log, only="jobs") == {'jobs_total{target="t"}': 3}
    assert b"private_thing" not in written(log)


def test_the_token_is_read_anew_and_never_logged(tmp_path, caplog):
    authority, token = Authority(tmp_path), tmp_path / "token"
    token.write_bytes(b"\xef\xbb\xbffirst-secret\r\n")
    settings = {"ca_file": str(authority.ca), "bearer_token_file": str(token)}
    with (
        Endpoint(b"bad token: first-secret", authority.issue("server")) as endpoint,
        sampling(f"{endpoint.url}?key=url-secret", **settings) as log,
    ):
        eventually(lambda: log)
        token.write_text("second-secret")
        eventually(lambda: endpoint.requests[-1]["Authorization"] == "Bearer second-secret")
        token.write_text("third-secret\nand more")
        eventually(lambda: b"must hold one token" in written(log))
    assert endpoint.requests[0]["Authorization"] == "Bearer first-secret"
    assert "line 1 is not Prometheus text" in caplog.text
    assert "-secret" not in written(log).decode() + caplog.text


def test_failed_scrapes_are_logged_and_reported_once(caplog):
    with sampling(f"http://127.0.0.1:{free_port()}/metrics") as log:
        eventually(lambda: len(log) > 2)
        assert fold(*log) == {'kubefold_sample_success{target="t"}': 0}
    assert caplog.messages == ["sampling t: Connection refused"]


def test_tls_settings(tmp_path):
    authority = Authority(tmp_path)
    client, ca = authority.issue("client"), str(authority.ca)
    own = {"cert_file": str(client.cert), "key_file": str(client.key)}
    with Endpoint(b"a 1\n", authority.issue("server"), client_ca=ca) as endpoint:
        for access in {"ca_file": ca}, {"ca_file": ca, "server_name": "localhost"}, {"insecure_skip_verify": True}:
            assert get(endpoint.url, **own, **access) == b"a 1\n"
        for access in {}, {"ca_file": ca, "server_name": "other"}:
            with pytest.raises(ScrapeFailed, match="certificate was refused"):
                get(endpoint.url, **own, **access)
        with pytest.raises(ScrapeFailed):
            get(endpoint.url, ca_file=ca)
        with pytest.raises(ScrapeFailed, match=r"cannot load the certificate .*absent"):
            get(endpoint.url, ca_file=str(tmp_path / "absent"))


def test_a_redirect_is_not_followed():
    with Endpoint() as endpoint, Endpoint() as elsewhere:
        endpoint.status, endpoint.headers = 302, {"Location": elsewhere.url}
        with pytest.raises(ScrapeFailed, match="HTTP 302"):
            get(endpoint.url)
    assert not elsewhere.requests


def test_the_size_limit_is_of_the_decompressed_answer():
    with Endpoint(gzip.compress(b"#" * (2 << 20))) as endpoint:
        endpoint.headers = {"Content-Encoding": "gzip"}
        assert len(get(endpoint.url, limit=2 << 20)) == 2 << 20
        with pytest.raises(ScrapeFailed, match="limit of 1 MiB"):
            get(endpoint.url)


def test_an_answer_that_is_cut_short_fails():
    with Endpoint(b"jobs_total 1") as endpoint:
        endpoint.headers = {"Content-Length": "14"}
        with pytest.raises(ScrapeFailed, match="IncompleteRead"):
            get(endpoint.url)


def test_the_timeout_covers_an_answer_that_trickles():
    def trickle():
        for _ in range(100):
            time.sleep(0.05)
            yield b"#\n"

    with Endpoint(trickle()) as endpoint, pytest.raises(ScrapeFailed, match="no whole answer"):
        get(endpoint.url, timeout=0.3)
