"""Starts the folding process, and starts it again whenever it ends."""

import asyncio
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from subprocess import PIPE

from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.systems import custom
from streams.worker.changelog import Generation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Orders:
    """Sent through a pipe, since they hold the Kafka password."""

    connection: Connection
    local_queues: bool
    config: custom.Config
    generation: Generation
    configure_logging: Callable[[], None]
    again: bool = False


class Supervisor:
    def __init__(self) -> None:
        self.restarts = 0
        self._process: asyncio.subprocess.Process | None = None
        self._started_before = False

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
            process.stdin.write(pickle.dumps(replace(orders(), again=self._started_before)))
            self._started_before = True
            try:
                complaint = await process.stdout.read()
                status = await process.wait()
            finally:
                await self._end(process)
            if status == 2:
                raise UserError(complaint.decode().strip())
            if status:
                self.restarts += 1
                log.info("the folding process ended with status %d; starting it again", status)
                await asyncio.sleep(1)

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
