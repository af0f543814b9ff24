"""Questions about the past, on a store of 90 days. CPU time, start-up included."""

import csv
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks import meter
from benchmarks.quarter import DAY, DAYS, quarter
from benchmarks.report import Result
from benchmarks.rows.workers import drained
from streams.clock import timestamp
from streams.files.log import write_records
from streams.local.simulation import NFD, Capsule, Katib, Kueue, Pods, Simulation
from streams.local.simulation.engine import START
from streams.local.simulation.publisher import PRICES
from streams.local.simulation.watcher import SimulatedWatcher
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import place_of_record
from streams.sequence.records import Heartbeat
from streams.store.columns import record_lines
from streams.store.compaction import first_to_merge
from streams.store.questions import database
from streams.store.store import Store
from streams.tables.schema import VERSION
from tests.support.prometheus import Prometheus
from tests.support.tools import promtool

_HOURS = "kubefold_kueue_resource_seconds_total"
_REPLAY = "`replay --at`"


class Archived(NamedTuple):
    file: str
    url: str
    peak_bytes: float


@cache
def archived(rig, days=DAYS):
    """What an earlier run has left in `--keep` is used again. A store is made afresh if the folds have changed."""
    stem = (rig.keep or rig.directory) / f"quarter-{rig.seed}-{rig.store_records}-{days}"
    file, url = Path(f"{stem}.jsonl.gz"), f"{stem}-{Rules().digest}-{VERSION}"
    if not file.exists():
        write_records(file, quarter(rig.store_records, rig.seed, days))
    if not (peak := Path(f"{url}.peak")).exists():
        peak.write_text(str(rig.command("archive", file, "--store", url).peak_bytes))
    return Archived(file, url, float(peak.read_text()))


def _day(number):
    return timestamp(int(START + number * DAY))


def _questions(url, first_day, last_day):
    """With their targets, in seconds."""
    window, at = ("--from", _day(first_day), "--to", _day(last_day)), ("--at", _day(last_day))
    with database(Store(url)) as db:
        query = "SELECT namespace, name FROM attempts WHERE ended_at < ? ORDER BY ended_at DESC, name LIMIT 1"
        ((namespace, name),) = db.execute(query, [_day(last_day)]).fetchall()
    return {
        f"`usage` of {last_day - first_day} days": (("usage", *window, "--format", "csv"), 1),
        "one object's `history`": (("history", f"workload/{name}", "-n", namespace), 1),
        "`get --at` for a namespace": (("get", "workloads", "-n", namespace, "-o", "json", *at), 1),
        _REPLAY: (("replay", *at), 5),
        "`explain` of a gauge": (("explain", 'kueue_admitted_active_workloads{cluster_queue="vision"}', *at), 5),
    }


def _ask(rig, question, *source, times=3):
    return rig.command(*question, *source, times=times).cpu, rig.output.read_bytes()


def store(rig):
    """Questions on a store of 90 days: CPU, start-up included

    Each is asked about the third month, and compared with replaying an export of the log up to then.
    """
    big = archived(rig)
    manifest = Store(big.url).newest()
    count = sum(file.rows for file in manifest.records)
    questions = _questions(big.url, 58, 88)
    replaying, expected = _ask(rig, questions[_REPLAY][0], big.file, times=1)
    for what, (question, target) in questions.items():
        ours, answer = _ask(rig, question, "--store", big.url)
        assert what != _REPLAY or answer == expected, "the store's metrics differ from the export's"
        yield Result(f"{what}, {count:,} records", ours, "s", target=target)
        yield Result("the same", ours, "s", "replaying", replaying, 0.01 if target == 1 else None)
    yield Result("On disk, for each record", sum(file.bytes for file in manifest.files()) / count, "bytes", target=200)
    yield Result("Files", len(manifest.files()))


def bills(rig):
    """A month's bills, waits and stories on that store: CPU, start-up included"""
    url, window = archived(rig).url, ("--from", _day(58), "--to", _day(88))
    with database(Store(url)) as db:
        ((namespace, name),) = db.execute(
            "SELECT namespace, name FROM attempts ORDER BY attempt DESC LIMIT 1"
        ).fetchall()
    for what, question in {
        "`usage` by day, with prices": ("usage", *window, "--step", "day", "--prices", PRICES),
        "`usage --idle`": ("usage", *window, "--idle"),
        "`waits` by week": ("waits", *window, "--step", "week"),
        "`jobs`": ("jobs", *window),
        "`why`, of the job with the most attempts": ("why", f"workload/{name}", "-n", namespace),
    }.items():
        yield Result(what, _ask(rig, question, "--store", url)[0], "s", target=1)


def store_scaling(rig):
    """The same questions about the same week, on a store of 90 days and on one of its first 9"""
    long, short = archived(rig), archived(rig, DAYS // 10)
    for what, (question, _) in _questions(short.url, 1, 8).items():
        (ours, _), (theirs, _) = (_ask(rig, question, "--store", each.url) for each in (long, short))
        yield Result(what, ours, "s", "9 days", theirs, 1.5)
    yield Result("Archiving, peak memory", long.peak_bytes / 2**20, "MiB", "9 days", short.peak_bytes / 2**20, 1.5)


def store_against_prometheus(rig):
    """A month's GPU-hours by queue: CPU

    Prometheus is already running, and has only the GPUs' counters of that month, with a sample every 15 minutes.
    """
    url, window = archived(rig).url, ("--from", _day(58), "--to", _day(88))
    ours, answer = _ask(rig, ("usage", *window, "--format", "csv"), "--store", url)
    hours = sum(float(row["hours"]) for row in csv.DictReader(answer.decode().splitlines()) if "gpu" in row["resource"])

    rig.command("backfill", "--store", url, *window, "--step", "15m", "--metric-allowlist", _HOURS)
    samples = rig.directory / "gpus.txt"
    with rig.output.open("rb") as lines, samples.open("wb") as file:
        file.writelines(line for line in lines if line.startswith(b"#") or b"nvidia.com/gpu" in line)
    prometheus = Prometheus(rig.directory / rig.unique("prometheus"))
    (prometheus.data_dir / "wal").mkdir()
    load = "tsdb", "create-blocks-from", "--max-block-duration=744h", "openmetrics", samples, prometheus.data_dir
    subprocess.run([promtool(), *load], check=True, capture_output=True)
    with prometheus:
        query, times = f"sum by (cluster_queue) (increase({_HOURS}[30d])) / 3600", 5
        before = meter.cpu(prometheus.process.pid)
        for _ in range(times):
            found = sum(value for _, value in prometheus.query(query, (START + 88 * DAY) / 1000))
        theirs = (meter.cpu(prometheus.process.pid) - before) / times
    assert abs(found / hours - 1) < 0.01, f"Prometheus has {found} GPU-hours, and the store {hours}"
    yield Result("`usage --store`, start-up included", ours, "s", "Prometheus", theirs)


def archiving(rig):
    """The archiver's CPU for each event, draining a backlog"""
    for size in rig.sizes:
        log = rig.log(size)
        with rig.deployment() as deployment:
            archive = "archive", *deployment.options, "--store", rig.directory / rig.unique("store"), "--once"
            deployment.append({"": log.listed})
            rig.command(*archive)
            start_up = rig.command(*archive).cpu
            deployment.append({"": log.backlog})
            ours = 1e6 * (rig.command(*archive).cpu - start_up) / len(log.backlog)
        yield Result(str(size), ours, "µs", "a worker", drained(rig, size).micros, 2)


def quiet_year(rig):
    """A year of a quiet cluster

    Every 30 seconds brings two heartbeats of each system. The rule for merging files is run on their sizes alone.
    """
    simulation = Simulation([Kueue(), Katib(), Capsule(), NFD(), Pods()])
    records = SimulatedWatcher(simulation, Rules().systems).records(START + 45_000)
    beats = [each for each in records if type(each) is Heartbeat and each.time > START + 15_000]
    size = sum(len(record_lines(place_of_record(each), [(0, each.time, each, codec.encode(each))])) for each in beats)
    sizes = []
    for _ in range(365 * 2880):
        sizes.append(size)
        if (start := first_to_merge(sizes)) is not None:
            sizes[start:] = [sum(sizes[start:])]
    yield Result("Files of records in the manifest", len(sizes))
