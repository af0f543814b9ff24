"""Requests to an API server, which is held to be the same cluster throughout."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

import urllib3
from prometheus_client import CollectorRegistry, Counter, Histogram

from streams.errors import UserError
from streams.sequence.codec import ordered_version
from streams.watch.bodies import parse
from streams.watch.clock import ServerClock
from streams.watch.credentials import Credentials
from streams.watch.formats import Identity

# The server ends each watch after this long, so silence for longer means that it has stalled.
WATCH_SECONDS = 20
SILENCE_SECONDS = WATCH_SECONDS + 5
# Waking up costs more than an event does, so a watch that has run dry lets the next ones gather.
_GATHER_SECONDS = 0.1
_GATHER_BYTES = 256 << 10  # Past this, a pause would fill the socket, and the server drops slow readers.
_RELOAD_SECONDS = 1
_LONGEST_RETRY_SECONDS = 300
_CLIENT_GO_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60)


class ApiError(Exception):
    """A refusal by the API server or, with code 0, no answer."""

    def __init__(self, code: int, message: str, retry_after: object = None) -> None:
        super().__init__(" ".join(message.split())[:400])
        self.code = code
        # The seconds for which the server wants to be left alone.
        self.retry_after = min(ordered_version(retry_after), _LONGEST_RETRY_SECONDS)


class Watch:
    """The response to a watch request."""

    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        self._response = response
        self._interrupted = threading.Event()

    def lines(self) -> Iterator[list[bytes]]:
        """Whole lines, as they arrive. One that is cut short is dropped: the next watch brings it again."""
        unfinished: list[bytes] = []
        asked, gathered = time.monotonic(), 0
        with _transport_errors():
            for chunk in self._response.stream(None, decode_content=False):
                ran_dry = time.monotonic() - asked > 0.001
                unfinished.append(chunk)
                gathered += len(chunk)
                if b"\n" in chunk:
                    *lines, rest = b"".join(unfinished).split(b"\n")
                    unfinished = [rest] if rest else []
                    yield lines
                    if ran_dry:
                        self._interrupted.wait(_GATHER_SECONDS if gathered < _GATHER_BYTES else 0)
                        gathered = 0
                    asked = time.monotonic()

    def interrupt(self) -> None:
        """From another thread."""
        self._interrupted.set()
        with suppress(OSError, RuntimeError, ValueError):  # It has just ended.
            self._response.shutdown()

    def close(self) -> None:
        self._response.close()
        self._response.release_conn()


class Api:
    def __init__(self, credentials: Credentials, registry: CollectorRegistry) -> None:
        self.clock = ServerClock()
        self._credentials = credentials
        self._reloading = threading.Lock()
        self._reloaded = float("-inf")
        self._requests = Counter(
            "rest_client_requests_total",
            "Requests to the API server, watches included.",
            ("code", "host", "method"),
            registry=registry,
        )
        self._durations = Histogram(
            "rest_client_request_duration_seconds",
            "Time taken by requests to the API server, other than watches.",
            ("verb", "host"),
            buckets=_CLIENT_GO_BUCKETS,
            registry=registry,
        )
        try:
            self._send(credentials, "/apis", timeout=10)
            self.identity = self._identify(credentials)
        except ApiError as error:
            if error.code in (401, 403):
                raise UserError(
                    f"the API server at {self.server} refused the credentials in {credentials.source} ({error}): "
                    "log in again, or check --kubeconfig and --context"
                ) from None
            raise UserError(
                f"cannot reach a Kubernetes API server at {self.server} ({error}): "
                "check that it runs, and --kubeconfig and --context"
            ) from None

    @property
    def server(self) -> str:
        return self._credentials.server

    @property
    def lacks_credentials(self) -> bool:
        return self._credentials.cannot_be_renewed

    def get(self, path: str, **query: object) -> Any:
        return json_of(self._request(f"{path}?{urlencode(query)}" if query else path).data)

    def page(self, path: str, limit: int, token: str, at_most: int | None) -> bytes | None:
        """One page of a list, as JSON. None if it has more bytes than `at_most`, and then the rest is not read."""
        query, start = {"limit": limit, "continue": token} if token else {"limit": limit}, time.monotonic()
        try:
            response = self._request(f"{path}?{urlencode(query)}", streamed=True)
            with _transport_errors():
                data = response.read(at_most and at_most + 1)
        finally:
            self._durations.labels("GET", self._credentials.host).observe(time.monotonic() - start)
        if at_most and len(data) > at_most:
            response.close()
            response.release_conn()
            return None
        return data

    def watch(self, path: str, rv: int) -> Watch:
        query = f"watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={rv}"
        return Watch(self._request(f"{path}?{query}", timeout=SILENCE_SECONDS, streamed=True))

    def is_ready(self) -> bool:
        """And still the same cluster. A server that is starting may not know of all its resources yet."""
        try:
            self.confirm_identity()
            self._request("/readyz")
        except ApiError as error:
            return error.code in (403, 404)  # hidden by a proxy
        return True

    def confirm_identity(self) -> None:
        """After an outage, another cluster may answer at the same address."""
        self._request("/api")  # renews the credentials if need be
        self._confirm(self._credentials)

    def _confirm(self, credentials: Credentials) -> None:
        if not self._identify(credentials).matches(self.identity):
            raise UserError(
                f"{credentials.source} now leads to another cluster, at {credentials.server}: "
                "point it back, or start again with another --cluster or with --rebind"
            )

    def _identify(self, credentials: Credentials) -> Identity:
        try:
            uid = json_of(self._send(credentials, "/api/v1/namespaces/kube-system").data)["metadata"]["uid"]
        except ApiError as error:
            if error.code not in (403, 404):
                raise
            uid = ""
        return Identity(uid, credentials.fingerprint)

    def _request(self, path: str, timeout: float = 65, streamed: bool = False) -> urllib3.BaseHTTPResponse:
        credentials = self._credentials
        try:
            return self._send(credentials, path, timeout, streamed)
        except ApiError as error:
            outdated = error.code == 401 or isinstance(error.__cause__, urllib3.exceptions.SSLError)
            if not (outdated and self._reload(credentials)):
                raise
        return self._send(self._credentials, path, timeout, streamed)

    def _reload(self, refused: Credentials) -> bool:
        """Token files, client certificates and tokens without an expiry change with no notice."""
        with self._reloading:
            if self._credentials is refused and time.monotonic() > self._reloaded + _RELOAD_SECONDS:
                self._reloaded = time.monotonic()
                with _credential_errors():
                    fresh = refused.reloaded()
                self._confirm(fresh)
                self._credentials = fresh
            return self._credentials is not refused

    def _send(
        self, credentials: Credentials, path: str, timeout: float = SILENCE_SECONDS, streamed: bool = False
    ) -> urllib3.BaseHTTPResponse:
        with _credential_errors():
            headers = credentials.headers()
        code, start = "<error>", time.monotonic()
        try:
            with _transport_errors():
                response = credentials.pool.request(
                    "GET",
                    credentials.server + path,
                    headers=headers,
                    timeout=urllib3.Timeout(connect=10, read=timeout),
                    preload_content=not streamed,
                    redirect=False,
                    retries=False,
                )
                code = str(response.status)
                if response.status != 200:
                    raise ApiError(response.status, _reason(response), response.headers.get("Retry-After"))
                self.clock.correct(response.headers.get("Date", ""), start)
                return response
        finally:
            self._requests.labels(code, credentials.host, "GET").inc()
            if not streamed:
                self._durations.labels("GET", credentials.host).observe(time.monotonic() - start)


def json_of(data: bytes) -> Any:
    try:
        return parse(data)
    except ValueError:
        raise ApiError(0, "the answer is not JSON") from None


def version_of(obj: dict[str, Any]) -> int:
    rv = ordered_version(obj["metadata"].get("resourceVersion"))
    if not rv:
        raise ApiError(0, "its resourceVersions are not numbers, so its changes cannot be put in order")
    return rv


def _reason(response: urllib3.BaseHTTPResponse) -> str:
    try:
        return str(parse(response.data)["message"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP {response.status} {response.reason}"


@contextmanager
def _transport_errors() -> Iterator[None]:
    try:
        yield
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise ApiError(0, str(error.__cause__ or error)) from error


@contextmanager
def _credential_errors() -> Iterator[None]:
    """A kubeconfig that is being rewritten, or a plugin that fails, may well work on the next try."""
    try:
        yield
    except UserError as error:
        raise ApiError(0, str(error)) from None
