"""Faults of the archiver and its store, under load. `python -m tests.chaos.store` runs them on a bucket and a folder.

Kafka is trimmed right behind the store all the while, so a record that the store loses is gone for good.
"""

import os
import random
import resource
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from unittest import mock

import click

from streams.errors import UserError
from streams.kafka.admin import Admin
from streams.kafka.writer import Writer, message_for
from streams.local.kafka import Broker
from streams.store.questions import database
from streams.store.store import Store
from tests.support.pipeline import Pipeline, WorkerProcess
from tests.support.process import Kubefold, eventually, free_port
from tests.support.stores import SeaweedFS, assert_holds, by_partition, metrics, simulated_log, source

_RECORDS_A_FAULT = 600


class World:
    def __init__(self, pipeline, url, s3, seed, faults):
        self.pipeline, self.url, self.s3, self.chance = pipeline, url, s3, random.Random(seed)
        self.written, self.scrapes, self.reads = [], 0, 0
        self.store_is_down = False
        self._unwritten = iter(simulated_log(seed, minutes=6 * (faults + 1)))
        self.pipeline.write(*self._take(200))
        self.worker = pipeline.worker()
        self.archiver = self.start_archiver()
        eventually(self.worker.metrics, timeout=120)
        self.assert_exact()

    def start_archiver(self):
        options = "--store", self.url, "--archive-interval", "200ms", "--keep-in-kafka", "1s"
        return WorkerProcess(self.pipeline.kubefold, "archive", *self.pipeline.options, *options)

    def wait_for_a_commit(self):
        """The load has ended if none comes."""
        store, deadline = Store(self.url), time.monotonic() + 5
        number = store.newest_number()
        while store.newest_number() == number and time.monotonic() < deadline:
            time.sleep(0.02)

    def wait_for_a_failure(self):
        before = self.archiver.telemetry()["kubefold_archive_failures_total"]
        eventually(lambda: self.archiver.telemetry()["kubefold_archive_failures_total"] > before, timeout=120)

    @contextmanager
    def busy(self):
        """Records are written, the worker is scraped and the store is read, until the fault is over."""
        stop = threading.Event()
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(job, stop) for job in (self._write, self._scrape, self._read)]
            try:
                yield
            finally:
                stop.set()
        for job in jobs:
            job.result()

    def assert_exact(self):
        def has_all():
            assert self.archiver.process.returncode is None, self.archiver.process.log()[-2000:]
            manifest = Store(self.url).newest_or_empty()
            assert sum(file.rows for file in manifest.records) >= len(self.written)

        eventually(has_all, timeout=120)
        assert by_partition(source(self.url).records(None, None)) == by_partition(self.written)

    def left_in_kafka(self):
        with Admin(self.pipeline.connection) as admin:
            return sum(end - start for start, end in admin.spans().values())

    def _take(self, count):
        taken = list(islice(self._unwritten, count))
        self.written += taken
        return taken

    def _write(self, stop):
        with Writer(self.pipeline.connection) as writer:
            for _ in range(_RECORDS_A_FAULT // 5):
                writer.write(message_for(record, self.pipeline.layout) for record in self._take(5))
                if stop.wait(0.25):
                    return

    def _scrape(self, stop):
        while not stop.wait(0.5):
            assert "kueue_" in self.worker.metrics()
            self.scrapes += 1

    def _read(self, stop):
        """A reader sees one manifest whole, whatever is being merged meanwhile."""
        seen = 0
        while not stop.wait(1):
            was_down = self.store_is_down
            try:
                with database(Store(self.url)) as db:
                    counts = 'SELECT count(*), count(DISTINCT (cluster, kind, uid, "offset")) FROM changes'
                    ((count, distinct),) = db.execute(counts).fetchall()
            except UserError:  # A server that is starting may also show an empty bucket.
                assert was_down or self.store_is_down
                continue
            assert seen <= count == distinct
            seen, self.reads = count, self.reads + 1


def kill_archiver(world):
    world.wait_for_a_commit()
    time.sleep(world.chance.uniform(0, 1))
    world.archiver.process.kill()
    world.archiver = world.start_archiver()


def two_archivers(world):
    """The first stalls with work in hand, and goes on after the second has overtaken it."""
    first, second = world.archiver, world.start_archiver()
    eventually(lambda: "archiving to" in second.process.log(), timeout=120)
    first.process.pause()
    world.wait_for_a_commit()
    first.process.resume()
    eventually(lambda: "standing by" in first.process.log() + second.process.log(), timeout=120)
    world.archiver, loser = world.chance.sample([first, second], 2)
    loser.process.kill()


def full_disk(world):
    """A limit on the size of its files stands for that, since mounting a small disk takes root."""
    pid, unlimited = world.archiver.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (3000, unlimited))
    world.wait_for_a_failure()
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))


def bucket_fails(world):
    world.wait_for_a_commit()
    world.store_is_down = True
    time.sleep(world.chance.uniform(0, 1))
    world.s3.process.stop()
    world.wait_for_a_failure()
    world.s3.start()
    eventually(lambda: _is_readable(world.url), timeout=120, interval=1)


def bucket_stalls(world):
    world.wait_for_a_commit()
    world.store_is_down = True
    time.sleep(world.chance.uniform(0, 1))
    world.s3.process.pause()
    time.sleep(world.chance.uniform(2, 4))
    assert world.archiver.get("/healthz").status == 200
    world.s3.process.resume()


def _is_readable(url):
    try:
        return bool(Store(url).newest())
    except UserError:
        return False


FOLDER_FAULTS = kill_archiver, two_archivers, full_disk
BUCKET_FAULTS = *FOLDER_FAULTS, bucket_fails, bucket_stalls


def run(pipeline, directory, seed, rounds, *, bucket, report=print):
    """Raises at the first wrong value. Each round has each fault once."""
    faults = BUCKET_FAULTS if bucket else FOLDER_FAULTS
    with ExitStack() as stack:
        s3, url = None, str(Path(directory, "store"))
        if bucket:
            s3 = stack.enter_context(SeaweedFS(Path(directory, "s3")))
            stack.enter_context(mock.patch.dict(os.environ, s3.env))
            url = s3.new_store()
        world = World(pipeline, url, s3, seed, rounds * len(faults))
        for fault in (each for _ in range(rounds) for each in world.chance.sample(faults, len(faults))):
            began = time.monotonic()
            with world.busy():
                fault(world)
            world.store_is_down = False
            world.assert_exact()
            report(f"{fault.__name__:24} {time.monotonic() - began:5.1f} s  exact")
        eventually(lambda: world.left_in_kafka() == 0, timeout=120, interval=0.5)
        assert_holds(url, world.written)
        eventually(lambda: world.worker.metrics().encode() == metrics(world.written), interval=1)
        pipeline.run("verify", "--store", url)
        assert world.archiver.process.stop() == world.worker.process.stop() == 0
    return world


@click.command()
@click.option("--rounds", default=5, show_default=True)
@click.option("--seed", default=lambda: random.randrange(10**6), type=int)
def chaos(rounds, seed):
    """Strike the archiver and its store with faults, and compare the store with the log after each."""
    click.echo(f"seed {seed}")
    with tempfile.TemporaryDirectory() as root, Kubefold(Path(root, "kubefold")) as kubefold:  # noqa: SIM117
        with Broker(Path(root, "kafka"), port=free_port(), controller_port=free_port()) as kafka:
            for place in "bucket", "folder":
                pipeline = Pipeline(kubefold, kafka.address, place)
                try:
                    world = run(pipeline, root, seed, rounds, bucket=place == "bucket", report=click.echo)
                except Exception:
                    click.echo(kubefold.logs())
                    raise
                counts = f"{len(world.written):,} records, {world.reads} reads and {world.scrapes} scrapes"
                click.echo(f"in a {place}: {counts}, and no wrong value")


if __name__ == "__main__":
    chaos()
