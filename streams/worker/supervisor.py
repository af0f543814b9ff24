"""Starts the folding process, and starts it again whenever it ends or falls silent."""

import asyncio
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from subprocess import PIPE

from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.kafka.workers import Generation
from streams.rules import Rules

log = logging.getLogger(__name__)

# The process writes a line each second, once it has imported its modules.
SILENCE_SECONDS = 15
_START_SECONDS = 60


@dataclass(frozen=True)
class Orders:
    """Sent through a pipe, since they hold the Kafka password."""

    connection: Connection
    rules: Rules
    generation: Generation
    configure_logging: Callable[[], None]


class Supervisor:
    def __init__(self) -> None:
        self.restarts = 0
        self._process: asyncio.subprocess.Process | None = None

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
            process.stdin.write(pickle.dumps(orders()))
            try:
                complaint = await self._listen(process)
                status = await process.wait()
            finally:
                await self._end(process)
            if status == 2:
                raise UserError(complaint.decode().strip())
            if status:
                self.restarts += 1
                log.info("the folding process ended with status %d; starting it again", status)
                await asyncio.sleep(1)

    async def _listen(self, process: asyncio.subprocess.Process) -> bytes:
        """Its last words. Silence is counted a second at a time, so that a pause of this process does not count."""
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
                return said
            said, patience = (said + more).lstrip(), SILENCE_SECONDS
        log.error("the folding process has shown no life for %d s, so it is killed", SILENCE_SECONDS)
        process.kill()
        return said

    def restart(self) -> None:
        """With fresh orders."""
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
