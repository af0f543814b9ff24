import pytest

from streams.sequence.records import Added, Modified, Retired
from streams.sequence.sequencer import changes
from streams.tables.builder import Builder
from streams.tables.rows import Attempt, ChangeRow, Holding, Unseen, WaitReason
from tests.support.folding import START, added, deleted, modified, seen
from tests.support.kueue import (
    admit,
    changed,
    deactivate,
    evict,
    finish,
    local_queue,
    pass_checks,
    preempt,
    refuse,
    release,
    reserve,
    timestamp,
    with_condition,
    workload,
)
from tests.support.logfiles import WorkloadWatcher
from tests.support.tables import ms, records_of, rows

JOB = workload("a")
RUNNING = admit(JOB, "gpu", at=10)
EVICTED = preempt(RUNNING, by="gpu", at=20)
PENDING = release(EVICTED, at=25)
AGAIN = admit(PENDING, "gpu", at=40)
PAUSED = evict(deactivate(RUNNING), "Deactivated", at=20)
RESUMED = changed(release(PAUSED, at=22), spec={"active": True})
YEARS = 40 * 365 * 86400


def second(time):
    return None if time is None else (time - START) // 1000


def attempts(events):
    return [
        (row.attempt, *map(second, (row.queued_at, row.reserved_at, row.admitted_at, row.ended_at)), row.outcome)
        for row in rows(events, Attempt)
    ]


def story(*versions):
    """(time, Workload) pairs, after the creation of JOB."""
    return [added(JOB), *(modified(obj, at=at) for at, obj in versions)]


CASES = {
    "waiting": (story(), [(1, 0, None, None, None, "waiting")]),
    "given up": ([added(JOB), deleted(JOB, at=5)], [(1, 0, None, None, 5, "deleted")]),
    "behind a check": (
        story((5, reserve(JOB, "gpu", at=5)), (9, pass_checks(reserve(JOB, "gpu", at=5), at=9))),
        [(1, 0, 5, 9, None, "running")],
    ),
    "failed, and deleted later": (
        [
            *story((30, finish(RUNNING, at=30, reason="Failed"))),
            deleted(finish(RUNNING, at=30, reason="Failed"), at=90),
        ],
        [(1, 0, 10, 10, 30, "failed")],
    ),
    "preempted twice": (
        story((10, RUNNING), (20, EVICTED), (25, PENDING), (40, AGAIN), (55, release(preempt(AGAIN, by="b"), at=55))),
        [(1, 0, 10, 10, 25, "preempted"), (2, 25, 40, 40, 55, "preempted"), (3, 55, None, None, None, "waiting")],
    ),
    "deleted while its preemption is under way": (
        [*story((10, RUNNING), (20, EVICTED)), deleted(EVICTED, at=22)],
        [(1, 0, 10, 10, 22, "preempted")],
    ),
    "a preemption that only the next admission shows": (
        story((10, RUNNING), (40, AGAIN)),
        [(1, 0, 10, 10, 25, "preempted"), (2, 25, 40, 40, None, "running")],
    ),
    "deactivated, which is no wait, and reactivated": (
        story(
            (10, RUNNING),
            (20, PAUSED),
            (22, release(PAUSED, at=22)),
            (22, RESUMED),
            (80, with_condition(RESUMED, "Requeued", True, "Reactivated", at=80)),
        ),
        [(1, 0, 10, 10, 20, "evicted"), (2, 80, None, None, None, "waiting")],
    ),
    "reactivated before its quota is given back": (
        story((10, RUNNING), (20, PAUSED), (21, changed(PAUSED, spec={"active": True})), (22, RESUMED)),
        [(1, 0, 10, 10, 20, "evicted"), (2, 21, 21, None, 22, "evicted"), (3, 22, None, None, None, "waiting")],
    ),
    "deactivated while it waits": (story((7, deactivate(JOB))), [(1, 0, None, None, 7, "evicted")]),
    "finished by a release of Kueue that clears the admission": (
        story((10, RUNNING), (35, changed(finish(RUNNING, at=30), status={"admission": None}))),
        [(1, 0, 10, 10, 30, "succeeded")],
    ),
    "in a dump, after one preemption": ([seen(AGAIN, at=40)], [(2, 25, 40, 40, None, "running")]),
    "in a dump, after two": (
        [seen(admit(release(preempt(AGAIN, by="b"), at=55), "gpu", at=70), at=70)],
        [(3, None, 70, 70, None, "running")],
    ),
    "in a dump, back in the queue": ([seen(PENDING, at=25)], [(2, 25, None, None, None, "waiting")]),
    "finished decades ahead": (
        story((10, RUNNING), (30, finish(RUNNING, at=YEARS))),
        [(1, 0, 10, 10, 30, "succeeded")],
    ),
    "admitted decades before its creation": (
        story((10, admit(JOB, "gpu", at=-YEARS))),
        [(1, 0, 0, 0, None, "running")],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_workload_has_an_attempt_for_each_stay_in_the_queue(case):
    events, expected = CASES[case]
    assert attempts(events) == expected


def test_the_preemptor_is_named_even_if_it_is_gone_by_the_release():
    urgent = workload("urgent", namespace="ops")
    message = f"Preempted to accommodate a workload (UID: {urgent['metadata']['uid']}, JobUID: 1)"
    evicted = with_condition(EVICTED, "Preempted", True, "InClusterQueue", message=message)
    events = [added(RUNNING, at=10), added(urgent), modified(evicted, at=20), deleted(urgent)]
    events.append(modified(release(evicted, at=25), at=25))
    assert [(row.preempted_by, row.reason) for row in rows(events, Attempt) if row.name == "a"] == [
        ("ops/urgent", "InClusterQueue"),
        ("", ""),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_waiting_workload_finds_its_cluster_queue_whichever_is_seen_first(order):
    (attempt,) = rows([added(JOB), added(local_queue("main", "gpu"))][::order], Attempt)
    assert (attempt.cluster_queue, attempt.resources) == ("gpu", {"cpu": "1.000"})


def test_a_concurrent_admission_waits_once_and_holds_once():
    parent = changed(JOB, metadata={"labels": {"kueue.x-k8s.io/concurrent-admission-parent": "true"}})
    variant = changed(workload("a-1"), metadata={"ownerReferences": [{"kind": "Workload", "name": "a"}]})
    events = [added(parent), added(variant), *(modified(admit(each, "gpu", at=5), at=5) for each in (variant, parent))]
    assert attempts(events) == [(1, 0, 5, 5, None, "running")]
    assert [row.name for row in rows(events, Holding)] == ["a-1"]


def test_the_reasons_for_waiting_follow_each_other():
    held = with_condition(refuse(JOB, at=1), "QuotaReserved", False, "Inadmissible", message="the queue is inactive")
    reserved = reserve(held, "gpu", at=8)
    backoff = release(evict(reserved, "AdmissionCheck", at=12), at=12)
    requeued = with_condition(backoff, "Requeued", True, "BackoffFinished", at=30)
    events = story((2, refuse(JOB, at=1)), (5, held), (9, reserved), (13, backoff), (31, requeued))
    assert [
        (row.attempt, row.waits_for, row.reason, second(row.since), second(row.until))
        for row in rows(events, WaitReason)
    ] == [
        (1, "quota", "", 0, 1),
        (1, "quota", "Pending", 1, 5),
        (1, "quota", "Inadmissible", 5, 8),
        (1, "check", "provisioning", 8, 12),
        (2, "backoff", "AdmissionCheck", 12, 30),
        (2, "quota", "Pending", 30, None),
    ]


@pytest.mark.parametrize(
    ("first_sight", "has_unseen_runs"),
    [
        (EVICTED, False),
        (PAUSED, False),
        (evict(deactivate(JOB), "Deactivated", at=5), False),
        (PENDING, True),
        (changed(PENDING, status={"schedulingStats": None}), True),
        (changed(RUNNING, status={"accumulatedPastExecutionTimeSeconds": 5}), True),
        (changed(finish(RUNNING, at=30), status={"admission": None}), True),
    ],
)
def test_runs_before_the_first_sight_are_noted(first_sight, has_unseen_runs):
    assert [row.what for row in rows([seen(first_sight, at=50)], Unseen)] == ["runs"] * has_unseen_runs


def test_a_workload_that_the_log_lets_go_and_finds_again_counts_once():
    watcher, done = WorkloadWatcher(), finish(admit(workload("b"), "gpu", at=1), at=2)
    events = [*watcher.list([]), watcher.event(Added, done, 2), watcher.event(Added, RUNNING, 10)]
    events.append(Retired(v=1, cluster="", system="kueue", time=ms(500)))
    assert attempts(events) == [(1, 0, 1, 1, 2, "succeeded"), (1, 0, 10, 10, 10, "running")]
    events += [*watcher.list([done, RUNNING], 600), watcher.event(Modified, finish(RUNNING, at=700), 700)]
    assert attempts(events) == [(1, 0, 1, 1, 2, "succeeded"), (1, 0, 10, 10, 700, "succeeded")]


def test_the_builder_forgets_what_is_deleted():
    builder, sizes = Builder("", "kueue"), []
    for index in range(3):
        job = admit(workload(f"job-{index}"), "gpu")
        for change in changes(records_of([added(job), modified(finish(job)), deleted(job)])):
            builder.add(change)
        sizes.append(len(builder.save()))
    assert len(set(sizes)) == 1


def test_every_version_is_a_row_of_changes():
    found = rows([seen(JOB), modified(RUNNING, at=10), deleted(RUNNING, at=11)], ChangeRow)
    assert [(row.kind, row.namespace, row.name, row.type, row.counts) for row in found] == [
        ("Workload", "default", "a", type, type != "SEEN") for type in ("SEEN", "MODIFIED", "DELETED")
    ]
    assert timestamp(10) in found[1].object
