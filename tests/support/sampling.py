"""A metrics endpoint whose answers a test chooses, and scrapes as records of the log."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec

from streams.exposition.parse import parse
from streams.sequence.records import Modified
from streams.systems.sampled import SAMPLE
from streams.systems.sampled.sample import Sample
from streams.watch.sampling import with_numbers
from tests.support.folding import START


def sampled(at, text=None, *, process=None, target="t", sampler="a", outcome="failed", cluster=""):
    """A scrape that began `at` seconds after START, with an interval of 15 s. Without `text` it has `outcome`."""
    started = START + round(at * 1000)
    sample = Sample(target, sampler, outcome, started=started, finished=started + 20, interval=15_000)
    if text is not None:
        scrape = parse(f"{text}\n{f'process_start_time_seconds {process}' if process else ''}".encode())
        assert not scrape.faults
        sample = with_numbers(sample, scrape, ("[!p]*",))
    body = msgspec.Raw(msgspec.json.encode(sample))
    header = {"v": 1, "cluster": cluster, "system": "sampled", "time": sample.finished}
    return Modified(**header, kind=SAMPLE.id, name=target, rv=started * 1000, object=body)


class Endpoint(ThreadingHTTPServer):
    """Set `body`, `status` and `headers`; `requests` has the headers of those so far."""

    def __init__(self, body=b"", identity=None, client_ca=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.body, self.status, self.headers, self.requests = body, 200, {}, []
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{self.server_port}/metrics"
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity.cert, identity.key)
            if client_ca:
                context.load_verify_locations(client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients that hang up are part of the tests."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        endpoint = self.server
        endpoint.requests.append(self.headers)
        status, headers, body = endpoint.status, endpoint.headers, endpoint.body
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines([body] if isinstance(body, bytes) else body)

    def log_message(self, *_):
        pass
