"""Draining a backlog from Kafka. Each contender first folds a list, so that its start-up is not counted."""

import sys
import threading
from contextlib import chdir, closing
from functools import cache
from itertools import count
from statistics import median
from time import perf_counter, sleep
from typing import NamedTuple

import orjson
from kafka import KafkaAdminClient

from benchmarks import meter
from benchmarks.equality import compared, require_equal
from benchmarks.logs import LARGE, SMALL, SMALL_AND_LONG
from benchmarks.peers import MARK, same
from benchmarks.report import Result
from benchmarks.rig import cpu_with_checkpoint
from streams.sequence import codec
from streams.sequence.partitions import PARTITIONS, place_of
from streams.sequence.records import Heartbeat
from tests.support.process import Process

_FAUST_CHANGELOG = "{0}-totals-changelog"
_QUIX_CHANGELOG = "changelog__{0}--{0}--default"


class Drained(NamedTuple):
    micros: float  # of CPU, for each event
    rate: float  # events a second
    log_bytes: float  # for each event


def worker(rig):
    """Worker CPU per event, draining a backlog

    The peers call kubefold's own pure functions for Kueue's Workloads on the same records, and keep the facts and
    sums in their own state, with a changelog. kubefold also checks cursors, folds the queues, joins them with the
    Workloads, and writes and serves the text. Each is measured until its totals and its state are in Kafka.
    The last peer does far less: four families, hand-written, against all of kubefold's.
    """
    faust = [sys.executable, "-m", "benchmarks.peers.faust_agents"]
    quix = [rig.quix_python, "-m", "benchmarks.peers.quix"]
    peers = [
        ("tutorial-style Faust agent", [*faust, "tutorial"], _FAUST_CHANGELOG, 0.1),
        ("tuned Faust agent", [*faust, "tuned"], _FAUST_CHANGELOG, None),
        ("Quix Streams", [*quix, "same"], _QUIX_CHANGELOG, 0.5),
        ("Quix Streams, four families only", [*quix, "plain"], _QUIX_CHANGELOG, None),
    ]
    for size in rig.sizes:
        ours = _drained(rig, size)
        for name, command, changelog, target in peers:
            if command[0] is None:
                yield Result(str(size), None, against=f"{name}: needs --quix-python")
            else:
                theirs = _peer_micros(rig, rig.log(size), name, command, changelog)
                yield Result(str(size), ours.micros, "µs", name, theirs, target)
        yield Result(f"{size}: log size per event, one replica", ours.log_bytes, "bytes")


def scaling(rig):
    """Worker CPU per event, at ten times the size

    The median of five runs of each, taken in turn.
    """
    rounds = [[_drain(rig, size).micros for size in (SMALL, SMALL_AND_LONG, LARGE)] for _ in range(5)]
    short, long, wide = map(median, zip(*rounds, strict=True))
    yield Result(f"{SMALL_AND_LONG.events:,} events", long, "µs", f"{SMALL.events:,} events", short, 1.3)
    yield Result(str(LARGE), wide, "µs", str(SMALL), long, 1.3)


def scraped(rig):
    """Folding while /metrics is scraped

    One client scrapes once a second, which is 15 to 60 times as often as a Prometheus does.
    """
    size = rig.sizes[-1]
    busy, alone = _drain(rig, size, scraping=True), _drained(rig, size)
    yield Result(str(size), busy.rate, "events/s", "with no scrapes", alone.rate)


def workers(rig):
    """Two workers draining the backlog of eight clusters

    They share the machine's cores with the broker and the producer.
    """
    clusters = {}
    for name in (f"cluster-{number}" for number in count()):
        clusters.setdefault(place_of("kueue", name).partition, name)
        if len(clusters) == PARTITIONS:
            break
    logs = {name: rig.log(SMALL).of_cluster(name) for name in clusters.values()}
    expected = {
        _in_cluster(series, cluster): value for cluster in logs for series, value in rig.log(SMALL).expected.items()
    }
    one, two = (_drain_logs(rig, logs, expected, workers=number) for number in (1, 2))
    yield Result("Throughput", two.rate, "events/s", "one worker", one.rate)
    yield Result("CPU per event, of both", two.micros, "µs", "one worker", one.micros)


def _in_cluster(series, cluster):
    return series.replace("{", f'{{cluster="{cluster}",')


def _drain(rig, size, scraping=False):
    return _drain_logs(rig, {"": rig.log(size)}, rig.log(size).expected, scraping=scraping)


_drained = cache(_drain)


def _drain_logs(rig, logs, expected, workers=1, scraping=False):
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
        cpu = cpu_with_checkpoint(started) - cpu

        for each in started:
            require_equal("kubefold", compared(each.series()), expected)
        return Drained(1e6 * cpu / events, events / seconds, (deployment.bytes_on_disk("events.*") - size) / events)


def _scrape_until(done, url):
    while not done.wait(1):
        meter.timed_get(f"{url}/metrics")


def _peer_micros(rig, log, name, command, changelog):
    topic, totals = rig.unique("peer"), {}
    with closing(KafkaAdminClient(bootstrap_servers=rig.broker.address)) as admin:
        admin.create_topics({topic: {"num_partitions": 1, "replication_factor": 1}})
    with chdir(rig.directory):  # Both frameworks keep their state in the working directory.
        peer = Process([*command, rig.broker.address, topic], rig.directory / f"{topic}.log", rig.environment)
    stored = rig.follow(changelog.format(topic), [0], [peer])

    def cpu_after(values):
        rig.produce((topic, 0, value) for value in values)
        mark = orjson.loads(values[-1])["time"]
        while totals.get(MARK) != mark:
            message = next(stored)
            key = orjson.loads(message.key().removeprefix(b"cluster|"))
            totals[key] = orjson.loads(message.value() or b"null")
        return meter.cpu(peer.pid)

    try:
        cpu_after(log.listed)
        sleep(1)
        before = meter.cpu(peer.pid)
        after = cpu_after(log.backlog)
        # Within one of Quix's checkpoints the mark may come first, so read on to a further one.
        cpu_after([codec.encode(Heartbeat(v=1, cluster="", system="kueue", time=0))])
    except Exception as error:
        error.add_note(peer.log()[-4000:])
        raise
    finally:
        peer.kill()
        stored.close()
    require_equal(name, compared(totals if "plain" in command else same.series(totals)), log.expected)
    return 1e6 * (after - before) / len(log.backlog)
