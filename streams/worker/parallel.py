"""Work on the log, with a process for each large partition. Partitions share nothing, so no result is merged."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from typing import TypeVar

from streams.errors import UserError
from streams.fold.collector import collect_rarely
from streams.kafka.connection import Connection
from streams.kafka.events import Advance, KafkaLog
from streams.sequence.partitions import Place

T = TypeVar("T")
Job = Callable[[KafkaLog, Place, Advance], T]

# Folding fewer records takes less time than starting a process.
MIN_RECORDS = 20_000


@dataclass(frozen=True)
class Pool:
    connection: Connection
    size: int
    configure_logging: Callable[[], None]

    def run(self, jobs: Mapping[Place, Job[T]], log: KafkaLog, advance: Advance) -> Iterator[tuple[Place, T]]:
        """The results, in any order. Jobs and results must survive pickling."""
        records = {place: log.spans[place].end - log.spans[place].start for place in jobs}
        large = sorted((place for place in jobs if records[place] >= MIN_RECORDS), key=lambda place: -records[place])
        if min(self.size, len(large)) < 2:
            yield from ((place, job(log, place, advance)) for place, job in jobs.items())
            return
        # Forking is not safe, since Kafka's clients have threads.
        context = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(min(self.size, len(large)), context, self._start_child)
        try:
            running = {pool.submit(self._run_in_child, jobs[place], place): place for place in large}
            yield from ((place, job(log, place, advance)) for place, job in jobs.items() if place not in large)
            for done in as_completed(running):
                place = running.pop(done)
                advance(records[place])
                yield place, done.result()
        except BrokenExecutor:
            raise UserError("a folding process was killed, most likely for its memory: try --jobs 1") from None
        finally:
            for child in multiprocessing.active_children():
                child.kill()  # After a failure, nobody waits for what they still do.
            pool.shutdown(cancel_futures=True)

    def _start_child(self) -> None:
        self.configure_logging()
        collect_rarely()
        threading.Thread(target=_exit_with_parent, daemon=True).start()

    def _run_in_child(self, job: Job[T], place: Place) -> T:
        try:
            with KafkaLog(self.connection, [place.system]) as log:
                return job(log, place, int)
        except UserError as error:
            raise UserError(str(error)) from None  # Not every subclass survives pickling.


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
