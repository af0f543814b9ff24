"""A worker against other stream engines, and against itself at other sizes."""

from functools import cache
from statistics import median

from benchmarks import engines
from benchmarks.engines import drain, drain_by
from benchmarks.logs import LARGE, SMALL, SMALL_AND_LONG
from benchmarks.report import Result


def worker(rig):
    """Worker CPU per event, draining a backlog

    kubefold folds all of Kueue's families, checks cursors, and writes and serves the text. A peer "with four families"
    has a hand-written fold that does far less. The others call kubefold's own pure functions for Workloads. Each
    keeps its state with a changelog, and is measured until its totals and its state are in Kafka. Kafka Streams has
    RocksDB and exactly_once_v2, and has first folded 250,000 records of another cluster.
    """
    java, warm_up = engines.streams(rig), rig.clusters(LARGE, 1)
    peers = [(java, 0.8), (engines.quix(rig, "plain"), None), (engines.quix(rig, "same"), 0.5)]
    peers += [(engines.faust("tuned"), 0.5), (engines.faust("tutorial"), 0.1)]
    for size in rig.sizes:
        ours = drained(rig, size)
        for peer, target in peers if size == SMALL else peers[:-1]:  # The last would take two minutes.
            if peer.command is None:
                yield Result(str(size), None, against=peer.name)
            else:
                theirs = drain_by(peer, rig, {"": rig.log(size)}, warm_up if peer is java else None)
                yield Result(str(size), ours.micros, "µs", peer.name, theirs.micros, target)
        yield Result(f"{size}: log size per event, one replica", ours.log_bytes, "bytes")


def worker_memory(rig):
    """Worker memory at 200,000 Workloads, in four clusters

    Both of kubefold's processes, which also hold every series as text. Kafka Streams keeps its state on disk.
    """
    peer, logs = engines.streams(rig), rig.clusters(LARGE, 4)
    if peer.command is None:
        yield Result("Resident", None, against=peer.name)
        return
    ours, theirs = drain(rig, logs), drain_by(peer, rig, logs)
    yield Result("Resident", ours.resident / 2**20, "MiB", peer.name, theirs.resident / 2**20, 0.5)
    yield Result("CPU per event", ours.micros, "µs", peer.name, theirs.micros, 0.8)


def scaling(rig):
    """Worker CPU per event, at ten times the size

    The median of three runs of each, taken in turn.
    """
    rounds = [[drain(rig, {"": rig.log(size)}).micros for size in (SMALL, SMALL_AND_LONG, LARGE)] for _ in range(3)]
    short, long, wide = map(median, zip(*rounds, strict=True))
    yield Result(f"{SMALL_AND_LONG.events:,} events", long, "µs", f"{SMALL.events:,} events", short, 1.3)
    yield Result(str(LARGE), wide, "µs", str(SMALL), long, 1.3)


def scraped(rig):
    """Folding while /metrics is scraped

    One client scrapes once a second, which is 15 to 60 times as often as a Prometheus does.
    """
    size = rig.sizes[-1]
    busy, alone = drain(rig, {"": rig.log(size)}, scraping=True), drained(rig, size)
    yield Result(str(size), busy.rate, "events/s", "with no scrapes", alone.rate)


def workers(rig):
    """Two workers draining the backlog of eight clusters

    They share the machine's cores with the broker and the producer.
    """
    one, two = (drain(rig, rig.clusters(SMALL, 8), workers=number) for number in (1, 2))
    yield Result("Throughput", two.rate, "events/s", "one worker", one.rate)
    yield Result("CPU per event, of both", two.micros, "µs", "one worker", one.micros)


@cache
def drained(rig, size):
    return drain(rig, {"": rig.log(size)})
