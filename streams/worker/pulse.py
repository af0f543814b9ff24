"""How the worker learns that its folding process hangs. The process's standard output is a pipe to the worker."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable
from time import sleep
from traceback import format_stack

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 15
HUNG = 3  # The process's exit status. Its last words name the partition that it was folding, if any.

_START_SECONDS = 60  # There is no pulse until the process has imported its modules.
# Ending a long list, or writing out a large state, holds the event loop for long. It is no hang at this pace.
_SLOWEST_ITEMS_A_SECOND = 5000


class Pulse:
    """Writes an empty line each second, and ends the process if its event loop stands still.

    Both ends count the seconds in which they have run, so that a pause of the whole machine is no hang.
    """

    def __init__(self, busy_with: Callable[[], object]) -> None:
        self._busy_with = busy_with
        self._seconds_left: float = PATIENCE_SECONDS
        threading.Thread(target=self._beat, daemon=True).start()

    def _beat(self) -> None:
        while self._seconds_left > 0:
            print(flush=True)
            sleep(1)
            self._seconds_left -= 1
        stack = format_stack(sys._current_frames()[threading.main_thread().ident or 0], limit=8)
        log.error("the folding process hangs here:\n%s", "".join(stack))
        print(self._busy_with() or "", flush=True)
        os._exit(HUNG)

    async def follow_loop(self, size: Callable[[], int]) -> None:
        """`size` gives the number of objects and series that the process holds."""
        while True:
            self._seconds_left = max(PATIENCE_SECONDS, size() / _SLOWEST_ITEMS_A_SECOND)
            await asyncio.sleep(0.5)


async def last_words(process: asyncio.subprocess.Process) -> str:
    """Waits for the process to end, and kills it if its pulse stops."""
    assert process.stdout
    said, patience = b"", _START_SECONDS
    while patience:
        try:
            async with asyncio.timeout(1):
                more = await process.stdout.read(1 << 16)
        except TimeoutError:
            patience -= 1
            continue
        if not more:
            return said.decode().strip()
        said, patience = (said + more).lstrip(), PATIENCE_SECONDS
    log.error("the folding process has shown no life for %d s, so it is killed", PATIENCE_SECONDS)
    process.kill()
    return ""
