"""The watcher's time, which is the API server's."""

import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime


class ServerClock:
    """Each answer of the API server says the time, and a monotonic clock carries it on until the next.

    So a wrong clock on the watcher's machine never reaches the log, and objects' own timestamps fit the log's times.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # A Date header has whole seconds. The local clock gives the fraction, as long as the two agree.
        self._offset = time.time() - time.monotonic()

    def now(self) -> int:
        """In milliseconds. It steps back if the server's clock does."""
        return int((time.monotonic() + self._offset) * 1000)

    def correct(self, date: str, asked: float) -> None:
        """`date` is the Date header of the answer to a request that was sent at the monotonic time `asked`."""
        with suppress(ValueError), self._lock:
            second = parsedate_to_datetime(date).timestamp()
            # At some moment between the request and now, the server's clock was within that second.
            self._offset = min(max(self._offset, second - time.monotonic()), second + 1 - asked)
