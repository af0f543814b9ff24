"""What Workloads count when the log holds no queue."""

import pytest

from streams.fold.shard import Observer
from streams.fold.state import State
from streams.rules import Rules
from streams.systems.kueue import WORKLOAD, HeldQuota, quota_held
from tests.support import folding
from tests.support import kueue as k
from tests.support.folding import START, added, deleted, modified, seen

NEW = k.workload("job", pods=4, requests={"cpu": "500m"}, priority_class="low")
RESERVED = k.reserve(NEW, "q", at=10)
CHECKED = k.pass_checks(RESERVED, at=25)
RUNNING = k.admit(NEW, "q", at=10)
READY = k.pods_ready(RUNNING, at=14)
PREEMPTED = k.preempt(READY, by="root/team/other", reason="InCohortReclamation", at=50)
RELEASED = k.release(PREEMPTED, at=56)
AGAIN = k.admit(RELEASED, "q", at=70)
DONE = k.finish(RUNNING, at=30)
PARENT = k.changed(RUNNING, metadata={"labels": {"kueue.x-k8s.io/concurrent-admission-parent": "true"}})
CORES = (("default", "cpu", 2000),)


def life(*versions):
    return [added(NEW), *map(modified, versions)]


@pytest.mark.parametrize(
    ("events", "reserving", "running", "reservations", "admissions", "finishes"),
    [
        pytest.param(life(), None, None, None, None, None, id="pending"),
        pytest.param(life(RESERVED), 1, None, 1, None, None, id="waiting for checks"),
        pytest.param(life(RESERVED, CHECKED), 1, 1, 1, 1, None, id="admitted after checks"),
        pytest.param(life(RUNNING, READY, k.reclaim(READY, 1)), 1, 1, 1, 1, None, id="later writes"),
        pytest.param(life(RUNNING, DONE), 0, 0, 1, 1, 1, id="finished"),
        pytest.param([*life(RUNNING, DONE), deleted(DONE)], 0, 0, 1, 1, 1, id="finished and deleted"),
        pytest.param([*life(RUNNING), deleted(RUNNING)], 0, 0, 1, 1, None, id="deletion is no finish"),
        pytest.param(life(READY, PREEMPTED), 1, 1, 1, 1, None, id="first write of an eviction"),
        pytest.param(life(READY, PREEMPTED, RELEASED), 0, 0, 1, 1, None, id="second write"),
        pytest.param(life(READY, PREEMPTED, RELEASED, AGAIN), 1, 1, 2, 2, None, id="admitted again"),
        pytest.param(life(READY, AGAIN), 1, 1, 2, 2, None, id="a list hides the eviction"),
        pytest.param(life(RUNNING, k.deactivate(RUNNING)), 0, 0, 1, 1, None, id="deactivated"),
        pytest.param(life(RUNNING, k.deactivate(RUNNING), RUNNING), 1, 1, 1, 1, None, id="reactivated"),
        pytest.param([seen(RUNNING)], 1, 1, None, None, None, id="baseline"),
        pytest.param([seen(RUNNING), modified(DONE)], 0, 0, None, None, 1, id="finished after a baseline"),
        pytest.param(life(PARENT), None, None, None, None, None, id="parent of a concurrent admission"),
        pytest.param(life(k.changed(RUNNING, status={"conditions": []})), 1, 1, 1, 1, None, id="before v0.5"),
    ],
)
def test_life_cycle(fold, events, reserving, running, reservations, admissions, finishes):
    got = fold(*events)
    assert got("reserving_active_workloads").get("q") == reserving
    assert got("admitted_active_workloads").get("q") == running
    assert got("quota_reserved_workloads_total").get("q,low") == reservations
    assert got("admitted_workloads_total").get("q,low") == admissions
    assert got("finished_workloads_total").get("q,low") == finishes


def test_series_have_kueues_labels():
    assert folding.fold(added(RUNNING), only="kueue_admitted_") == {
        'kueue_admitted_active_workloads{cluster_queue="q",replica_role="leader"}': 1,
        'kueue_admitted_workloads_total{cluster_queue="q",priority_class="low",replica_role="leader"}': 1,
    }


def test_finish_without_admission_has_no_queue(fold):
    assert fold(*life(k.finish(NEW)))("finished_workloads_total") == {",low": 1}


@pytest.mark.parametrize(
    ("versions", "family", "expected"),
    [
        ([RESERVED, CHECKED], "quota_reserved_wait_time_seconds_sum", {"q,low": 10}),
        ([RESERVED, CHECKED], "admission_wait_time_seconds_sum", {"q,low": 25}),
        ([RESERVED, CHECKED], "admission_checks_wait_time_seconds_sum", {"q,low": 15}),
        ([k.pass_checks(RESERVED, at=10)], "admission_checks_wait_time_seconds_count", {"q,low": 1}),
        ([RUNNING], "admission_checks_wait_time_seconds_count", {}),
        ([k.admit(NEW, "q", at=-5)], "admission_wait_time_seconds_sum", {"q,low": 0}),
        ([RUNNING, READY], "ready_wait_time_seconds_sum", {"q,low": 14}),
        ([RUNNING, READY], "admitted_until_ready_wait_time_seconds_sum", {"q,low": 4}),
        ([RUNNING, k.pods_ready(RUNNING, reason="Recovered")], "ready_wait_time_seconds_count", {}),
        ([READY, PREEMPTED, RELEASED], "pods_ready_to_evicted_time_seconds_sum", {"q,Preempted,": 36}),
        ([READY, PREEMPTED, RELEASED], "workload_eviction_latency_seconds_sum", {"q,Preempted": 6}),
        ([READY, PREEMPTED, k.deactivate(RELEASED)], "workload_eviction_latency_seconds_sum", {}),
        ([READY, PREEMPTED, RELEASED, AGAIN], "admission_wait_time_seconds_sum", {"q,low": 10 + 14}),
    ],
)
def test_durations(fold, versions, family, expected):
    assert fold(*life(*versions))(family) == expected


def without_statistics(version):
    return k.changed(version, status={"schedulingStats": None})


TOO_LONG = k.evict(k.deactivate(RUNNING), "Deactivated", "MaximumExecutionTimeExceeded", at=20)
TWICE = [READY, PREEMPTED, RELEASED, AGAIN, k.preempt(AGAIN, by="q", at=80)]


@pytest.mark.parametrize("strip", [lambda version: version, without_statistics], ids=["v0.12", "older"])
@pytest.mark.parametrize(
    ("versions", "evictions", "once"),
    [
        pytest.param([READY, PREEMPTED, RELEASED], {"q,low,Preempted,": 1}, 1, id="two writes count once"),
        pytest.param([READY, RELEASED], {"q,low,Preempted,": 1}, 1, id="a list hides the first write"),
        pytest.param(TWICE, {"q,low,Preempted,": 2}, 1, id="twice"),
        pytest.param([RUNNING, TOO_LONG], {"q,low,Deactivated,MaximumExecutionTimeExceeded": 1}, 1, id="cause"),
        pytest.param([k.evict(k.deactivate(NEW), "Deactivated")], {}, 0, id="deactivated while pending"),
    ],
)
def test_evictions(fold, strip, versions, evictions, once):
    got = fold(*life(*map(strip, versions)))
    assert got("evicted_workloads_total") == evictions
    assert got("evicted_workloads_once_total") == dict.fromkeys(evictions, once)


def test_statistics_reveal_an_eviction_that_a_list_hid(fold):
    got = fold(*life(READY, k.admit(RELEASED, "elsewhere", at=70)))
    assert got("evicted_workloads_total") == {"q,low,Preempted,": 1}


def test_preemption_counts_for_the_preemptor(fold):
    assert fold(*life(*TWICE))("preempted_workloads_total") == {"other,InCohortReclamation": 1, "q,InClusterQueue": 1}


@pytest.mark.parametrize(("reason", "queue"), [("InClusterQueue", "q"), ("InCohortFairSharing", "")])
def test_preemptor_that_the_message_does_not_name(fold, reason, queue):
    victim = k.with_condition(k.evict(RUNNING, "Preempted"), "Preempted", True, reason)
    assert fold(*life(RUNNING, victim))("preempted_workloads_total") == {f"{queue},{reason}": 1}


def test_before_v015_the_preemptor_is_found_by_its_uid(fold):
    first, second = k.workload("first", queue="theirs"), k.workload("second", queue="theirs")

    def preempted(by, at):
        message = f"Preempted to accommodate a workload (UID: {by['metadata']['uid']}, JobUID: 1) due to reclamation"
        evicted = k.evict(RUNNING, "Preempted", at=at)
        return modified(k.with_condition(evicted, "Preempted", True, "InCohortReclamation", at=at, message=message))

    events = [added(k.local_queue("theirs", "other")), added(first), *life(RUNNING), preempted(first, 20)]
    events += [added(second), deleted(first), preempted(second, 30), preempted(first, 40)]
    assert fold(*events)("preempted_workloads_total") == {"other,InCohortReclamation": 2, ",InCohortReclamation": 1}


@pytest.mark.parametrize(
    ("writes", "core_seconds"),
    [
        pytest.param({10: RESERVED}, 2 * 90, id="grows from the reservation"),
        pytest.param({10: RUNNING, 30: DONE}, 2 * 20, id="ends at the finish"),
        pytest.param({10: RUNNING, 20: k.reclaim(RUNNING, 3)}, 2 * 10 + 0.5 * 80, id="reclaimed pods"),
        pytest.param({10: READY, 50: PREEMPTED, 56: RELEASED, 70: AGAIN}, 2 * (46 + 30), id="evicted and back"),
        pytest.param({10: RUNNING, 20: TOO_LONG, 45: k.release(TOO_LONG)}, 2 * 10, id="deactivation frees it"),
    ],
)
def test_resource_seconds(fold, writes, core_seconds):
    events = [modified(version, at) for at, version in writes.items()]
    got = fold(added(NEW), *events, added(k.workload("later"), 100))
    assert got("resource_seconds_total") == {"q,default,cpu": core_seconds}


def test_quota_held_follows_the_objects_own_times():
    held = []

    class Collector(Observer):
        def folded(self, shard, engine, transition):
            assert transition.kind.id == WORKLOAD.id
            held.append(quota_held(transition.after))

    rules = Rules()
    events = life(PREEMPTED, RELEASED, k.reclaim(AGAIN, 1), k.finish(AGAIN, at=99))
    State(rules.systems, Collector()).fold(folding.to_records(events, rules))
    assert held == [
        HeldQuota(False, "", "default", "main", (), None, None),
        HeldQuota(True, "q", "default", "main", (("default", "cpu", 2000),), START + 10_000, None),
        HeldQuota(False, "", "default", "main", (), None, START + 56_000),
        HeldQuota(True, "q", "default", "main", (("default", "cpu", 1500),), START + 70_000, None, CORES),
        HeldQuota(False, "q", "default", "main", (("default", "cpu", 2000),), START + 70_000, START + 99_000),
    ]
