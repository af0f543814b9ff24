import random
import re
from collections import Counter

import pytest

from tests.support.folding import START, added, deleted, fold, modified, seen
from tests.support.pods import pod
from tests.support.recordings import empty_lists

CREATED = START // 1000


def pods(*events, only=""):
    """Without buckets, the prefix of names, and the label of the default scheduler."""
    noise = re.compile(r"^kubefold_|\{DEFAULT\}|DEFAULT,|,DEFAULT".replace("DEFAULT", 'scheduler="default-scheduler"'))
    found = fold(*events, only=f"kubefold_{only}")
    return {noise.sub("", name): value for name, value in found.items() if "_bucket" not in name}


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({}, "waiting"),
        ({"reason": "Unschedulable"}, "unschedulable"),
        ({"reason": "SchedulerError"}, "error"),
        ({"reason": "SchedulingGated"}, "waiting"),
        ({"gates": ["quota"]}, "gated"),
        ({"gates": ["quota"], "terminating": True}, None),
        ({"phase": "Failed"}, None),
        ({"node": "n"}, None),
    ],
)
def test_pending_states(fields, state):
    assert pods(seen(pod(**fields)), only="pods_pending") == ({f'pods_pending{{state="{state}"}}': 1} if state else {})


def test_gates_and_the_oldest_pod_follow_the_pods_that_still_wait():
    waiting = [pod("a", created=1, gates=["x", "y"]), pod("b", created=2, gates=["x"]), pod("c", created=3)]
    assert pods(*map(added, waiting), deleted(waiting[0])) == {
        'pods_pending{state="gated"}': 1,
        'pods_pending{state="waiting"}': 1,
        'pods_gated{gate="x"}': 1,
        "oldest_pending_pod_created_timestamp_seconds": CREATED + 2,
    }
    assert pods(*map(added, waiting), *map(deleted, waiting)) == {}


@pytest.mark.parametrize("first_sight", [added, seen])
def test_a_pod_first_seen_on_a_node_is_no_binding(first_sight):
    assert pods(first_sight(pod(node="n")), modified(pod(node="n", bound=1, phase="Running"))) == {}


@pytest.mark.parametrize(
    ("before", "bound", "gated", "waited"),
    [
        ([pod(created=10)], 13, "false", 3),
        ([pod(created=10)], 9, "false", 0),
        ([pod(created=10, gates=["x"]), pod(created=10, reason="Unschedulable")], 70, "true", 60),
        ([pod(created=10, reason="SchedulingGated")], 70, "true", 60),
    ],
)
def test_time_to_bind_comes_from_the_pods_timestamps(before, bound, gated, waited):
    after = pod(created=10, node="n", bound=bound)
    assert pods(*map(seen, before), modified(after), deleted(after), only="pod_time_to_bind") == {
        f'pod_time_to_bind_seconds_sum{{gated="{gated}"}}': waited,
        f'pod_time_to_bind_seconds_count{{gated="{gated}"}}': 1,
    }


@pytest.mark.parametrize(
    ("watches", "timed"),
    [
        pytest.param((1, 1, 1, 1), True, id="one watch"),
        pytest.param((0, 2, 2, 2), True, id="listed while still gated"),
        pytest.param((1, 0, 2, 2), False, id="ungated in a backlog"),
        pytest.param((1, 1, 2, 2), False, id="reconnected"),
        pytest.param((0, 0, 0, 0), False, id="never live"),
    ],
)
def test_observed_time_needs_one_unbroken_watch_from_ungated_to_bound(watches, timed):
    versions = {0: pod(gates=["x"]), 5: pod(), 5.1: pod(reason="Unschedulable"), 5.25: pod(node="n", bound=5)}
    events = [
        modified(obj, at=at, epoch=1, live=live) for (at, obj), live in zip(versions.items(), watches, strict=True)
    ]
    found = pods(*empty_lists("scheduler"), *events)
    assert found["pod_bindings_total"] == 1
    assert found.get("pod_observed_time_to_bind_seconds_sum") == (0.25 if timed else None)
    assert found.get("pod_untimed_bindings_total") == (None if timed else 1)


def test_failures_count_pods_that_enter_a_reason_and_not_retries():
    reasons = ["Unschedulable", "Unschedulable", "SchedulerError", "Unschedulable"]
    assert pods(*[modified(pod(reason=reason)) for reason in reasons], only="pod_scheduling") == {
        'pod_scheduling_failures_total{reason="Unschedulable"}': 2,
        'pod_scheduling_failures_total{reason="SchedulerError"}': 1,
    }


def test_only_preemption_by_a_scheduler_counts_and_only_once():
    victim, drained = pod("a", node="n", preempted=True), pod("b", node="n", preempted=True)
    drained["status"]["conditions"][0]["reason"] = "EvictionByEvictionAPI"
    events = added(pod("a", node="n")), modified(victim), deleted(victim), added(drained)
    assert pods(*events) == {"pods_preempted_total": 1}


@pytest.mark.parametrize("seed", range(5))
def test_random_pods_match_a_recount(seed):
    rng = random.Random(seed)
    stages = {
        "gated": {"gates": ["x"]},
        "waiting": {},
        "unschedulable": {"reason": "Unschedulable"},
        "bound": {"node": "n", "bound": 500},
        "preempted": {"node": "n", "bound": 500, "preempted": True},
    }
    lives, expected, oldest = [], Counter(), {}
    for index in range(80):
        scheduler, created = rng.choice("st"), rng.randrange(400)
        life = [stage for stage in stages if rng.random() < 0.5] or ["waiting"]
        versions = [pod(f"p{index}", scheduler=scheduler, created=created, **stages[stage]) for stage in life]
        gone = rng.random() < 0.3
        lives.append([*map(modified, versions), *[deleted(versions[-1])] * gone])
        label = f'scheduler="{scheduler}"'
        expected[f'pod_scheduling_failures_total{{reason="Unschedulable",{label}}}'] += "unschedulable" in life
        expected["pods_preempted_total"] += "preempted" in life
        if "node" not in stages[life[0]] and "node" in stages[life[-1]]:
            gated = f'gated="{str("gated" in life).lower()}",{label}'
            expected[f"pod_bindings_total{{{label}}}"] += 1
            expected[f"pod_untimed_bindings_total{{{label}}}"] += 1
            expected[f"pod_time_to_bind_seconds_count{{{gated}}}"] += 1
            expected[f"pod_time_to_bind_seconds_sum{{{gated}}}"] += 500 - created
        elif "node" not in stages[life[-1]] and not gone:
            expected[f'pods_pending{{{label},state="{life[-1]}"}}'] += 1
            expected['pods_gated{gate="x"}'] += life[-1] == "gated"
            oldest.setdefault(f"oldest_pending_pod_created_timestamp_seconds{{{label}}}", []).append(CREATED + created)
    turns = [life for life in lives for _ in life]
    rng.shuffle(turns)
    assert pods(*[life.pop(0) for life in turns]) == +expected | Counter({k: min(v) for k, v in oldest.items()})
