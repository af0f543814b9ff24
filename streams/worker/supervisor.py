"""Starts the folding process, and starts it again whenever it ends or falls silent."""

import asyncio
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from subprocess import PIPE
from time import monotonic

from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.kafka.workers import Generation
from streams.rules import Rules
from streams.worker.pulse import HUNG, last_words

log = logging.getLogger(__name__)

_HANGS_AGAIN_SECONDS = 3600


@dataclass(frozen=True)
class Orders:
    """Sent through a pipe, since they hold the Kafka password."""

    connection: Connection
    rules: Rules
    generation: Generation
    configure_logging: Callable[[], None]
    hanging: frozenset[str] = frozenset()  # the partitions that are given up, since folding them hangs


class Supervisor:
    def __init__(self) -> None:
        self.restarts = 0
        self._process: asyncio.subprocess.Process | None = None
        self._hanging: set[str] = set()
        self._hung_at: dict[str, float] = {}

    @property
    def pid(self) -> int:
        return self._process.pid if self._process else 0

    async def run(self, orders: Callable[[], Orders]) -> None:
        """Until cancelled, which lets the process checkpoint. Raises what only the user can mend."""
        while True:
            command = sys.executable, "-P", "-m", "streams.worker.folding"
            process = self._process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
            assert process.stdin and process.stdout
            # The pipe stays open: its end tells the process that the worker has been killed.
            process.stdin.write(pickle.dumps(replace(orders(), hanging=frozenset(self._hanging))))
            try:
                words = await last_words(process)
                status = await process.wait()
            finally:
                await self._end(process)
            if status == 2:
                raise UserError(words)
            if status == HUNG and words:
                self._note_hang(words)
            if status:
                self.restarts += 1
                log.info("the folding process ended with status %d; starting it again", status)
                await asyncio.sleep(1)

    def _note_hang(self, place: str) -> None:
        """A partition that hangs each time must not keep all the others from being folded."""
        if place in self._hung_at and monotonic() - self._hung_at[place] < _HANGS_AGAIN_SECONDS:
            self._hanging.add(place)
        self._hung_at[place] = monotonic()

    def restart(self) -> None:
        """With fresh orders."""
        self._hanging.clear()
        if self._process:
            with suppress(ProcessLookupError):
                self._process.terminate()

    async def _end(self, process: asyncio.subprocess.Process) -> None:
        if process.returncode is None:
            self.restart()
            try:
                await asyncio.wait_for(process.wait(), 20)
            except TimeoutError:
                process.kill()
