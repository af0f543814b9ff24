"""The simulation, and what the folds make of it."""

from collections import Counter
from itertools import islice
from statistics import median
from time import process_time

import pytest

from streams.engine import health
from streams.exposition.tables import Export, render, table_of
from streams.fold.state import State
from streams.local.simulation import NFD, Capsule, Katib, Kueue, Pods, Simulation
from streams.local.simulation.engine import START
from streams.local.simulation.publisher import PAST_MS, demo_watcher
from streams.local.simulation.watcher import SimulatedWatcher
from streams.rules import Rules
from tests.support.folding import series

HOUR = 3_600_000
ALL = (Kueue(4, 40), Katib(4), Capsule(2), NFD(6), Pods(10))


def scrape(state):
    return series(b"".join(render([table_of(state)], Export())).decode())


def total(scraped, name):
    return sum(value for each, value in scraped.items() if each.startswith(name + "{"))


def test_a_seed_decides_every_byte_however_the_run_is_divided():
    def run(seed, *stops):
        simulation = Simulation(ALL, seed=seed)
        return [event for until in stops for event in simulation.events(START + until)]

    assert run(1, HOUR // 4) == run(1, 0, 1234, HOUR // 7, HOUR // 4)
    assert run(1, HOUR // 4) != run(2, HOUR // 4)


def test_events_are_what_a_watch_would_send():
    simulation = Simulation(ALL, seed=3)
    live, uids, sizes, kinds_deleted, version, time = {}, set(), {}, set(), 0, START
    for event in simulation.events(START + 2 * HOUR):
        obj = event.object
        metadata = obj["metadata"]
        key = obj["kind"], metadata.get("namespace"), metadata["name"]
        assert int(metadata["resourceVersion"]) > version and event.time >= time
        version, time = int(metadata["resourceVersion"]), event.time
        assert (event.type == "ADDED") == (key not in live) == (metadata["uid"] not in uids)
        live[key] = obj
        uids.add(metadata["uid"])
        sizes.setdefault(obj["kind"], []).append(len(event.body))
        if event.type == "DELETED":
            kinds_deleted.add(live.pop(key)["kind"])
    assert list(simulation.objects()) == list(live.values())
    assert simulation.version == version
    assert kinds_deleted == {"Workload", "Experiment", "Trial", "ResourcePoolClaim", "Node", "NodeFeature", "Pod"}
    for kind in "Workload", "ClusterQueue", "Experiment", "Trial", "ResourcePool", "Node", "Pod":
        assert 2000 < median(sizes[kind]) < 4096, kind


def test_watch_lines_can_be_replayed_from_a_file(kubefold):
    events = list(Simulation([Katib()]).events(START + HOUR // 4))
    replayed = kubefold.run("replay", "-", input=b"".join(event.line for event in events))
    created = sum(event.type == "ADDED" and event.object["kind"] == "Trial" for event in events)
    assert total(series(replayed.stdout.decode()), "katib_trial_created_total") == created > 0


def test_the_population_is_steady_and_the_queues_keep_moving():
    simulation = Simulation(ALL, seed=4)
    for hours in 1, 4, 8:
        deleted = {
            e.object["metadata"].get("namespace")
            for e in simulation.events(START + hours * HOUR)
            if e.type == "DELETED"
        }
        kinds = Counter(obj["kind"] for obj in simulation.objects())
        assert [kinds[kind] for kind in ("Workload", "Experiment", "Node", "Pod")] == [40, 4, 6, 10]
        assert {"vision-prod", "speech-prod", "language-prod", "robotics-prod"} <= deleted


def test_an_event_costs_no_more_in_a_larger_cluster():
    def cost(size):
        simulation = Simulation([Kueue(size, 20 * size)])
        started = process_time()
        events = sum(1 for _ in islice(simulation.events(), 250 * size))
        return (process_time() - started) / events

    assert cost(200) < 3 * cost(10)


@pytest.mark.parametrize("seed", range(3))
def test_quota_is_respected_and_the_fold_agrees_with_the_queues_own_accounts(seed):
    systems, simulation = Rules().systems, Simulation([Kueue(4, 60)], seed=seed)
    watcher, state = SimulatedWatcher(simulation, systems), State(systems)
    agreed = 0
    for minute in range(2, 62, 2):
        state.fold(watcher.records(START + minute * 60_000))
        scraped = scrape(state)
        for name, reserved in scraped.items():
            if name.startswith("kueue_cluster_queue_resource_reservation"):
                limits = (name.replace("resource_reservation", each) for each in ("nominal_quota", "borrowing_limit"))
                assert reserved <= sum(map(scraped.get, limits))
            if name.startswith("kueue_cohort_subtree_resource_reservations"):
                assert reserved <= scraped[name.replace("resource_reservations", "quota")]
        for obj in simulation.objects():
            if obj["kind"] == "ClusterQueue":
                labels = f'cluster_queue="{obj["metadata"]["name"]}",replica_role="leader"'
                admitted = scraped.get(f"kueue_admitted_active_workloads{{{labels}}}", 0)
                agreed += admitted == obj["status"]["admittedWorkloads"]
    assert agreed > 0.7 * 4 * 30  # A status is written up to ten seconds late.


def test_the_demo_gives_data_to_every_family_and_a_restart_keeps_the_counters():
    rules = Rules(local_queues=True)
    state = State(rules.systems)
    past = list(demo_watcher(rules.systems, START, None).records(START))
    assert past[0].time == START - PAST_MS
    state.fold(past)
    before = scrape(state)
    expected = {metric.name for name, system in rules.systems.items() if name != "sampled" for metric in system.metrics}
    expected |= {health.CURRENT.name, health.WATCHED.name, health.GAPS.name}
    expected.remove("multikueue_workloads_admitted_total")  # The demo has one cluster.
    assert {name for name, _ in table_of(state).sections} == expected

    later = START + HOUR // 4
    state.fold(demo_watcher(rules.systems, later, past[-1].time).records(later))
    after = scrape(state)
    assert [name for name, value in before.items() if "_total{" in name and after.get(name, -1) < value] == []
    assert total(after, "kueue_admitted_workloads_total") > total(before, "kueue_admitted_workloads_total")
    assert total(after, "katib_experiments_current") == Katib().experiments
    assert min(value for name, value in after.items() if name.startswith(health.CURRENT.name)) >= later / 1000 - 15
