"""Against kube-state-metrics, on a real API server and with the same configuration (benchmarks/workloads.yaml)."""

import random
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from statistics import median, quantiles
from time import perf_counter, sleep

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily

from benchmarks import meter
from benchmarks.cluster import (
    Cluster,
    await_equal,
    configured_series,
    kube_state_metrics,
    kubefold,
    workload_activity,
)
from benchmarks.equality import require_equal
from benchmarks.logs import LARGE
from benchmarks.report import Result
from streams.api.labels import label_pairs

PEER = "kube-state-metrics"
_NO_PEER = f"{PEER}: needs --kube-state-metrics"
_RATES = (100, 500)  # events a second
_TARGETS = {100: 0.9, 500: 0.4}
_SECONDS = 15
_SERIES = 100_000


def watch(rig):
    """Watcher, broker and worker CPU per watch event, and the time from an API write to /metrics

    Both exporters watch the same events at the same time, and are not scraped meanwhile. The broker is the
    private one, which syncs each batch to disk. The delay runs from just before a write to the end of
    the first scrape that shows it, with one scrape after another. At the higher rate there are at least as many
    events as objects, so that the CPU includes its due share of checkpoints.
    """
    for size in rig.sizes:
        workloads, events = workload_activity(size, rig.seed)
        probe = workloads[0] | {"metadata": {"name": "probe", "namespace": "default", "uid": "probe"}}
        with Cluster(rig) as cluster:
            cluster.serve([*workloads, probe])
            with kubefold(rig, cluster) as ours:
                ours.await_workloads(size.workloads + 1)
                if rig.kube_state_metrics:
                    with kube_state_metrics(rig, cluster) as theirs:
                        theirs.await_workloads(size.workloads + 1)
                        for rate in _RATES:
                            yield from _cpu_per_event(rig, size, cluster, ours, theirs, events, rate)
                else:
                    yield Result(f"{size}: CPU per event", None, against=_NO_PEER)
                yield from _delays(size, cluster, ours, probe, events)


def _cpu_per_event(rig, size, cluster, ours, theirs, events, rate):
    def used():
        return {**ours.cpu(), **theirs.cpu(), "broker": meter.cpu(rig.broker.pid)}

    played = list(islice(events, max(rate * _SECONDS, size.workloads if rate == _RATES[-1] else 0)))
    sleep(2)
    before = used()
    reached = cluster.play(played, rate)
    sleep(1)
    micros = {part: 1e6 * (cpu - before[part]) / len(played) for part, cpu in used().items()}
    await_equal(ours, theirs)
    what = f"{size}, {reached:.0f} events/s"
    own = micros["watcher"] + micros["worker"]
    yield Result(what, own + micros["broker"], "µs", PEER, micros["all"], _TARGETS[rate])
    yield Result(f"{what}: without the broker", own, "µs", PEER, micros["all"], 0.5)
    yield Result(f"{what}: the watcher's part", micros["watcher"], "µs")


def _delays(size, cluster, ours, probe, events):
    """The probe's priority counts up, so a scrape that shows one write shows all those before it."""
    written, delays = [], []
    priority = re.compile(rb'name="probe",namespace="default"\} (\d+)')

    def write_until_done(load):
        for number in count():
            written.append(perf_counter())
            cluster.patch(probe, {"spec": {"priority": 100_000 + number}})
            sleep(0.04)
            if load.done():
                return

    with ThreadPoolExecutor() as pool:
        load = pool.submit(cluster.play, list(islice(events, _RATES[-1] * _SECONDS)), _RATES[-1])
        writer = pool.submit(write_until_done, load)
        while not writer.done() or len(delays) < len(written):
            assert not (writer.done() and (writer.result() or perf_counter() > written[-1] + 60)), "a write is lost"
            scrape, now = meter.timed_get(ours.url)[1], perf_counter()
            shown = int(priority.search(scrape, scrape.index(b"\nworkload_priority{"))[1]) - 100_000 + 1
            delays += [now - each for each in written[len(delays) : max(shown, 0)]]
            sleep(0.02)
    what = f"{size}, {load.result():.0f} events/s: write to /metrics"
    yield Result(f"{what}, median of {len(delays)}", median(delays), "s")
    yield Result(f"{what}, p99", quantiles(delays, n=100)[-1], "s", target=1)


def scrape(rig):
    """A scrape of 100,000 series, of which 1% have changed since the last

    The median of seven, uncompressed. `generate_latest` has a custom collector, its quickest way, and no HTTP.
    """
    workloads, total = [], 0
    for each in workload_activity(LARGE, rig.seed)[0]:
        if total < _SERIES:
            workloads.append(each)
            total += 2 + len(each.get("status", {}).get("conditions", ()))
    with Cluster(rig) as cluster:
        cluster.serve(workloads)
        with kubefold(rig, cluster) as ours:
            ours.await_workloads(len(workloads))
            if rig.kube_state_metrics:
                with kube_state_metrics(rig, cluster) as theirs:
                    theirs.await_workloads(len(workloads))
                    millis, peer_millis = _scrape_millis(rig, cluster, workloads, [ours, theirs])
                yield Result(f"{total:,} series", millis, "ms", PEER, peer_millis, 0.5)
            else:
                (millis,) = _scrape_millis(rig, cluster, workloads, [ours])
                yield Result(f"{total:,} series", None, against=_NO_PEER)
            served = ours.series()
    yield Result(f"{total:,} series", millis, "ms", "generate_latest", _generate_latest_millis(served), 0.1)


def _scrape_millis(rig, cluster, workloads, exporters):
    choose, rounds = random.Random(rig.seed), []
    for priority in range(1, 8):
        for each in choose.sample(workloads, _SERIES // 100):
            cluster.write(each | {"spec": each["spec"] | {"priority": priority}})
        sleep(3)
        rounds.append([meter.timed_get(each.url) for each in exporters])
        first, *others = (configured_series(body) for _, body in rounds[-1])
        changed = sum(value == priority for name, value in first.items() if name.startswith("workload_priority"))
        assert changed == _SERIES // 100, f"kubefold shows only {changed} of the changes"
        for other in others:
            require_equal("kubefold", first, other)
    return [1000 * median(seconds for seconds, _ in each) for each in zip(*rounds, strict=True)]


class _Collector:
    """Its samples are made beforehand, so only the writing is timed."""

    def __init__(self, served):
        samples = defaultdict(list)
        for text, value in served.items():
            name, _, labels = text[:-1].partition("{")
            samples[name].append((label_pairs(labels), value))
        self._families = [GaugeMetricFamily(name, name) for name in samples]
        for family in self._families:
            for labels, value in samples[family.name]:
                family.add_sample(family.name, labels, value)

    def collect(self):
        return self._families


def _generate_latest_millis(served):
    registry, seconds = CollectorRegistry(), []
    registry.register(_Collector(served))
    for _ in range(3):
        began = perf_counter()
        text = generate_latest(registry)
        seconds.append(perf_counter() - began)
    require_equal("generate_latest", configured_series(text), served)
    return 1000 * median(seconds)


def memory(rig):
    """Resident memory per added live object, from 10,000 to 100,000

    Both start with one object and watch as the rest are created, so no list leaves its garbage behind.
    """
    if not rig.kube_state_metrics:
        yield Result("Watcher and worker", None, against=_NO_PEER)
        return
    workloads, few = workload_activity(LARGE, rig.seed)[0], 10_000
    workloads += [_renamed(each) for each in workloads]
    random.Random(rig.seed).shuffle(workloads)
    broker = {"broker": rig.broker.pid}

    def resident(start, number):
        for each in workloads[start:number]:
            cluster.write(each)
        for exporter in theirs, ours:
            exporter.await_workloads(number)
        await_equal(ours, theirs)
        sleep(5)
        return {part: meter.resident(pid) for part, pid in (ours.pids | theirs.pids | broker).items()}

    with Cluster(rig) as cluster:
        cluster.serve(workloads[:1])
        with kubefold(rig, cluster) as ours, kube_state_metrics(rig, cluster) as theirs:
            resident(1, 1)
            before, after = resident(1, few), resident(few, len(workloads))
    added = {part: (after[part] - before[part]) / (len(workloads) - few) for part in after}
    yield Result("Watcher and worker", added["watcher"] + added["worker"], "bytes", PEER, added["all"], 0.35)
    yield Result("The watcher's part", added["watcher"], "bytes")
    for number, used in (few, before), (len(workloads), after):
        own = (used["watcher"] + used["worker"]) / 2**20
        yield Result(f"Watcher and worker in all, at {number:,}", own, "MiB", PEER, used["all"] / 2**20)
    yield Result("The broker besides, after the rows before this", after["broker"] / 2**20, "MiB")


def _renamed(workload):
    """Another Workload, with a name and a uid of the same lengths."""
    metadata = workload["metadata"]
    return workload | {"metadata": metadata | {"name": f"run{metadata['name'][3:]}", "uid": metadata["uid"][::-1]}}
