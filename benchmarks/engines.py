"""Draining a backlog from Kafka, by kubefold or a peer. Each first folds a list, so that start-up is not counted."""

import sys
import threading
from contextlib import chdir, closing
from subprocess import CalledProcessError
from time import perf_counter, sleep
from typing import NamedTuple

import orjson
from kafka import KafkaAdminClient

from benchmarks import meter
from benchmarks.equality import compared, require_equal
from benchmarks.peers import MARK, kafka_streams, same
from benchmarks.rig import cpu_with_checkpoint
from streams.errors import UserError
from streams.sequence import codec
from streams.sequence.records import Heartbeat
from tests.support.process import Process


class Drained(NamedTuple):
    micros: float  # of CPU, for each event
    resident: int  # bytes, at the end
    rate: float = 0  # events a second
    log_bytes: float = 0  # for each event


class Peer(NamedTuple):
    name: str
    command: list | None  # None: it cannot run here, and `name` says why
    changelog: str = "{0}-totals-changelog"
    series: object = dict  # from what its changelog holds


def faust(style):
    return Peer(
        f"{style} Faust agent", [sys.executable, "-m", "benchmarks.peers.faust_agents", style], series=same.series
    )


def quix(rig, fold):
    name = "Quix Streams" if fold == "same" else "Quix Streams, four families"
    if rig.quix_python is None:
        return Peer(f"{name}: needs --quix-python", None)
    command = [rig.quix_python, "-m", "benchmarks.peers.quix", fold]
    return Peer(name, command, "changelog__{0}--{0}--default", same.series if fold == "same" else dict)


def streams(rig):
    name = "Kafka Streams, four families"
    try:
        return Peer(name, kafka_streams.build(rig.directory))
    except (UserError, CalledProcessError) as error:
        return Peer(f"{name}: {error}", None)


def expected_of(logs):
    """`logs` are by cluster."""
    return {
        series.replace("{", f'{{cluster="{cluster}",' if cluster else "{"): value
        for cluster, log in logs.items()
        for series, value in log.expected.items()
    }


def drain(rig, logs, workers=1, scraping=False):
    events = sum(len(log.backlog) for log in logs.values())
    with rig.deployment() as deployment:
        started = [deployment.worker() for _ in range(workers)]
        deployment.append({cluster: log.listed for cluster, log in logs.items()})
        for each in started:
            deployment.await_served(each)
        sleep(3 * workers)  # for the first checkpoint, and for the group to settle
        done = threading.Event()
        scraper = threading.Thread(target=_scrape_until, args=(done, started[0].url), daemon=True)
        if scraping:
            scraper.start()

        size, cpu = deployment.bytes_on_disk("events.*"), sum(meter.cpu(each.process.pid) for each in started)
        began = perf_counter()
        deployment.append({cluster: log.backlog for cluster, log in logs.items()})
        deployment.await_tables()
        seconds = perf_counter() - began
        done.set()
        if scraping:
            scraper.join()
        for each in started:
            deployment.await_served(each)
        resident = sum(meter.resident(each.process.pid) for each in started)
        cpu = cpu_with_checkpoint(started) - cpu

        for each in started:
            require_equal("kubefold", compared(each.series()), expected_of(logs))
        logged = deployment.bytes_on_disk("events.*") - size
        return Drained(1e6 * cpu / events, resident, events / seconds, logged / events)


def _scrape_until(done, url):
    while not done.wait(1):
        meter.timed_get(f"{url}/metrics")


def drain_by(peer, rig, logs, warm_up=None):
    """The logs of `warm_up` are folded whole before anything is measured, so that a JVM has compiled its code."""
    topic, totals, warm_up = rig.unique("peer"), {}, warm_up or {}
    with closing(KafkaAdminClient(bootstrap_servers=rig.broker.address)) as admin:
        admin.create_topics({topic: {"num_partitions": 1, "replication_factor": 1}})
    with chdir(rig.directory):  # Each framework keeps its state in the working directory.
        process = Process([*peer.command, rig.broker.address, topic], rig.directory / f"{topic}.log", rig.environment)
    stored = rig.follow(peer.changelog.format(topic), [0], [process])

    def cpu_after(parts, mark):
        heartbeat = codec.encode(Heartbeat(v=1, cluster="", system="kueue", time=mark))
        rig.produce((topic, 0, value) for part in (*parts, [heartbeat]) for value in part)
        while totals.get(MARK) != mark:
            message = next(stored)
            totals[orjson.loads(message.key().removeprefix(b"cluster|"))] = orjson.loads(message.value() or b"null")
        return meter.cpu(process.pid)

    try:
        cpu_after([*(log.listed + log.backlog for log in warm_up.values()), *(log.listed for log in logs.values())], 1)
        sleep(1)
        before = meter.cpu(process.pid)
        after = cpu_after([log.backlog for log in logs.values()], 2)
        resident = meter.resident(process.pid)
        cpu_after([], 3)  # Within one commit the mark may come first, so read on to a further one.
    except Exception as error:
        error.add_note(process.log()[-4000:])
        raise
    finally:
        process.kill()
        stored.close()
    assert "ERROR" not in process.log(), process.log()[-4000:]
    require_equal(peer.name, compared(peer.series(totals)), expected_of(logs | warm_up))
    return Drained(1e6 * (after - before) / sum(len(log.backlog) for log in logs.values()), resident)
