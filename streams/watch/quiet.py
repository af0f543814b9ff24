"""A bookmark for a watch that gets none.

An API server sends no bookmarks for a kind that it does not cache, such as Events. The resourceVersion of a quiet one
would stand still until etcd had compacted it away, and a gap would then be recorded in which nothing happened.
"""

import threading
import time
from contextlib import suppress

from streams.errors import UserError
from streams.watch.api import WATCH_SECONDS, Api, ApiError, version_of
from streams.watch.discovery import Resource

# A server that has stored a change sends it to its open watches well within this time.
_DELIVERY_SECONDS = 4


class QuietProbe:
    """Asks where the server is, shortly before it ends a watch that has just been opened."""

    def __init__(self, api: Api, resource: Resource, scope: str) -> None:
        self._api = api
        self._path = resource.path(scope or ("default" if resource.namespaced else ""))
        self._answer: tuple[int, float, float] | None = None
        self._timer = threading.Timer(WATCH_SECONDS - _DELIVERY_SECONDS - 1, self._ask)
        self._timer.daemon = True

    def start(self) -> None:
        self._timer.start()

    def cancel(self) -> None:
        self._timer.cancel()

    def bookmark(self, silent_since: float) -> int:
        """For a watch that has run its full time: a version up to which it has sent everything, or 0."""
        if not self._answer:
            return 0
        rv, asked, answered = self._answer
        return rv if silent_since < asked and answered < time.monotonic() - _DELIVERY_SECONDS else 0

    def _ask(self) -> None:
        asked = time.monotonic()
        with suppress(ApiError, UserError):  # The stream itself meets and reports the same trouble.
            # One name costs etcd one key. With version 0, a server that has a cache answers for that, as a watch does.
            answer = self._api.get(self._path, resourceVersion=0, fieldSelector="metadata.name=kubefold")
            self._answer = version_of(answer), asked, time.monotonic()
