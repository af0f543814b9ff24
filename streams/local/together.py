"""A worker and whatever feeds it, in one command, on a private Kafka if none is named."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from streams.kafka.connection import Connection
from streams.local.kafka import Broker

log = logging.getLogger(__name__)

Job = Callable[[threading.Event], None]
"""Works until the event is set."""


@contextmanager
def private_kafka_unless_named(connection: Connection, data_dir: Path) -> Iterator[tuple[Connection, list[Job]]]:
    """Also gives the job that notices if the private broker dies."""
    if connection.broker:
        yield connection, []
        return
    with Broker(data_dir) as broker:
        log.info("a private Kafka is at %s, with its data in %s", broker.address, broker.data_dir)

        def watch_broker(stop: threading.Event) -> None:
            while broker.pid and not stop.wait(1):
                pass
            if not stop.is_set():
                broker.wait()

        yield replace(connection, broker=broker.address), [watch_broker]


def run_together(jobs: list[Job], stop: threading.Event) -> None:
    """Each in a thread. When one ends, all stop, and the first failure is raised."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        running = [pool.submit(job, stop) for job in jobs]
        for job in running:
            job.add_done_callback(lambda _: stop.set())
        stop.wait()
    for job in running:
        job.result()
