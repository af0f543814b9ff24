"""Who holds quota and what is counted, in Kueue's rarer modes and older releases, and in dumps that lack a kind."""

import pytest

from streams.api.system import Context
from streams.sequence.codec import encode_object
from streams.systems.kueue import WORKLOAD, outcome, quota_held
from tests.support import kueue as k
from tests.support.folding import START, added, modified, seen
from tests.support.logfiles import export_file

NEW = k.workload("job", requests={"cpu": "2"})
RESERVED = k.reserve(NEW, "q", at=10)
RUNNING = k.admit(NEW, "q", at=10)
PREEMPTED = k.preempt(RUNNING, by="q", at=20)
REJECTED = k.evict(k.deactivate(RESERVED), "Deactivated", "AdmissionCheck", at=20)
LATER = added(k.workload("later"), 100)


def facts(obj):
    return WORKLOAD.read(WORKLOAD.decode(encode_object(WORKLOAD.store(k.changed(obj)))), Context(lambda *_: {}))


def with_check(obj, name, message=""):
    return k.changed(obj, status={"admissionChecks": [{"name": name, "state": "Pending", "message": message}]})


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        (NEW, ("waiting", "")),
        (RESERVED, ("waiting", "")),
        (RUNNING, ("running", "")),
        (PREEMPTED, ("preempted", "InClusterQueue")),
        (k.admit(k.release(PREEMPTED), "q"), ("running", "")),
        (REJECTED, ("evicted", "DeactivatedDueToAdmissionCheck")),
        (k.finish(RUNNING), ("succeeded", "Succeeded")),
        (k.finish(RUNNING, reason="OutOfSync"), ("failed", "OutOfSync")),
        (k.finish(RUNNING, reason="OwnerNotFound"), ("deleted", "OwnerNotFound")),
        (k.finish(PREEMPTED), ("succeeded", "Succeeded")),
        (k.finish(PREEMPTED, reason="Failed"), ("preempted", "InClusterQueue")),
        (k.finish(k.release(PREEMPTED), reason="Failed"), ("failed", "Failed")),
    ],
)
def test_outcome(version, expected):
    assert outcome(facts(version)) == expected


def test_a_rejected_workload_that_stays_reserved_is_charged_no_further(fold):
    got = fold(added(NEW), modified(RESERVED, 10), modified(k.deactivate(RESERVED), 19), modified(REJECTED, 20), LATER)
    assert got("resource_seconds_total") == {"q,default,cpu": 2 * 10}
    held = quota_held(facts(REJECTED))
    assert (held.holding, held.reserved_at, held.released_at) == (False, START + 10_000, START + 20_000)


def test_a_deactivation_during_another_eviction_has_no_time_of_its_own():
    held = quota_held(facts(k.deactivate(PREEMPTED)))
    assert (held.holding, held.released_at) == (False, None)


@pytest.mark.parametrize("field", ["accumulatedPastExecutionTimeSeconds", "accumulatedPastExexcutionTimeSeconds"])
def test_earlier_runs_are_part_of_the_execution_time(fold, field):
    again = k.changed(RUNNING, status={field: 600})
    assert quota_held(facts(again)).earlier_seconds == 600
    assert fold(seen(again), modified(k.finish(again, at=30)))("execution_time_seconds_sum") == {"q,": 620}


@pytest.mark.parametrize(
    "copy",
    [
        pytest.param(k.changed(RESERVED, status={"nominatedClusterNames": ["east"]}), id="nominated"),
        pytest.param(k.changed(RUNNING, status={"clusterName": "east"}), id="placed"),
        pytest.param(with_check(RUNNING, "spread", 'The workload got reservation on "east"'), id="v0.11"),
        pytest.param(with_check(RESERVED, "sample-multikueue"), id="not yet dispatched"),
    ],
)
def test_a_managers_copy_counts_as_in_kueue_but_for_no_hours(fold, copy):
    got = fold(added(copy), LATER)
    assert quota_held(facts(copy)).dispatched
    assert got("reserving_active_workloads") == {"q": 1}
    assert got("resource_seconds_total") == {}


def test_a_managers_copy_stays_one_when_an_eviction_wipes_its_marks(fold):
    placed = k.changed(RUNNING, status={"clusterName": "east"})
    got = fold(added(RESERVED), modified(placed), modified(PREEMPTED, 20), modified(k.release(PREEMPTED, at=50), 50))
    assert got("resource_seconds_total") == {"q,default,cpu": 0}
    assert got("ended_resource_seconds_total") == {}


def test_a_run_that_a_list_shows_to_have_ended_was_evicted(fold):
    got = fold(added(RUNNING, 10), modified(k.admit(k.release(PREEMPTED, at=25), "q", at=30), 40), LATER)
    assert got("ended_resource_seconds_total") == {"q,default,evicted,cpu": 2 * 30}


def test_an_admission_that_kueue_writes_back_counts_nothing(fold):
    released = k.release(PREEMPTED, at=25)
    got = fold(added(RUNNING, 10), modified(PREEMPTED, 20), *(modified(each, 25) for each in [released, PREEMPTED] * 2))
    assert got("admitted_workloads_total") == {"q,": 1}
    assert got("ended_resource_seconds_total") == {"q,default,preempted,cpu": 2 * 15}


def test_a_workers_copy_is_charged(fold):
    labels = {"kueue.x-k8s.io/multikueue-origin": "manager"}
    copy = k.changed(with_check(RESERVED, "multikueue-nodes"), metadata={"labels": labels})
    assert fold(added(copy), LATER)("resource_seconds_total") == {"q,default,cpu": 200}


def test_a_manager_counts_admissions_by_worker(fold):
    placed = k.changed(RESERVED, status={"clusterName": "east"})
    got = fold(added(RESERVED), modified(placed), modified(k.pass_checks(placed)))
    assert got("multikueue_workloads_admitted_total") == {"east,q": 1}


def test_a_concurrent_admission_counts_once(fold):
    parent = k.changed(NEW, metadata={"labels": {"kueue.x-k8s.io/concurrent-admission-parent": "true"}})
    owner = {"ownerReferences": [{"kind": "Workload", "name": "job"}]}
    spot, other = (k.changed(k.workload(name, requests={"cpu": "2"}), metadata=owner) for name in ("spot", "other"))
    events = [added(parent), added(spot), added(other)]

    def both(at, step, parents_step=None):
        nonlocal spot, parent
        spot, parent = step(spot, at=at), (parents_step or step)(parent, at=at)
        events.extend([modified(spot, at), modified(parent, at)])

    both(10, lambda obj, at: k.admit(obj, "q", at=at))
    both(12, k.pods_ready)
    both(20, lambda obj, at: k.preempt(obj, by="q", at=at), lambda obj, at: k.evict(obj, "VariantEvicted", at=at))
    both(25, k.release)
    both(30, lambda obj, at: k.admit(obj, "q", at=at))
    both(40, k.finish)
    got = fold(*events, modified(k.finish(other)))

    assert got("admitted_workloads_total") == got("quota_reserved_workloads_total") == {"q,": 2}
    assert got("evicted_workloads_total") == {"q,,Preempted,": 1}
    assert got("finished_workloads_total") == got("ready_wait_time_seconds_count") == {"q,": 1}
    assert got("resource_seconds_total") == {"q,default,cpu": 2 * (15 + 10)}


def test_v015_clears_the_admission_as_it_finishes(fold):
    done = k.changed(k.finish(RUNNING, at=30), status={"admission": None, "accumulatedPastExecutionTimeSeconds": 20})
    for condition in "QuotaReserved", "Admitted":
        done = k.with_condition(done, condition, False, "Finished", at=30)
    got = fold(added(RUNNING), modified(done))
    assert got("finished_workloads_total") == {"q,": 1}
    assert got("execution_time_seconds_sum") == {"q,": 20}
    assert quota_held(facts(done)).released_at == START + 30_000


def test_v012_leaves_a_reason_and_a_cause_out_of_its_statistics(fold):
    again = k.admit(k.release(PREEMPTED, at=25), "q", at=30)
    stopped = k.with_condition(again, "Evicted", True, "LocalQueueStopped", at=40)
    third = k.admit(k.release(stopped, at=45), "q", at=50)
    too_long = k.with_condition(k.evict(third, "Deactivated", at=60), "Evicted", True, "DeactivatedDueToTimeout")
    got = fold(added(RUNNING), *map(modified, [PREEMPTED, again, stopped, third, too_long]))
    assert got("evicted_workloads_total") == {
        "q,,Preempted,": 1,
        "q,,LocalQueueStopped,": 1,
        "q,,Deactivated,Timeout": 1,
    }


def test_a_v1alpha1_cohort_has_a_parent(fold):
    old = k.changed(k.cohort("dept"), spec={"parent": "org"}) | {"apiVersion": f"{k.GROUP}/v1alpha1"}
    got = fold(seen(old), seen(k.v1beta1(k.cluster_queue("q", cohort="dept"))))
    assert got("cluster_queue_info") == {"q,dept,org": 1}


QUEUE, LOCAL = k.cluster_queue("q"), k.local_queue("main", "q")
BUSY = {"pendingWorkloads": 3, "reservingWorkloads": 1}


@pytest.mark.parametrize(
    ("dump", "absent"),
    [
        pytest.param([QUEUE, NEW], ["pending_workloads", "cluster_queue_resource_pending"], id="no LocalQueue"),
        pytest.param([LOCAL, NEW], ["pending_workloads", "local_queue_pending_workloads"], id="no ClusterQueue"),
        pytest.param(
            [k.changed(QUEUE, status=BUSY), k.changed(LOCAL, status=BUSY)],
            ["pending_workloads", "cluster_queue_resource_usage", "local_queue_admitted_active_workloads"],
            id="no Workload",
        ),
    ],
)
def test_a_dump_that_lacks_a_kind_has_no_false_zero(fold, dump, absent):
    whole = fold(*map(seen, [QUEUE, LOCAL, NEW]), local_queues=True)
    got = fold(*map(seen, dump), local_queues=True)
    assert [family for family in absent if whole(family) and not got(family)] == absent


def test_replay_says_what_the_files_lack(kubefold, tmp_path):
    dumps = {"whole": [QUEUE, LOCAL, NEW], "a": [QUEUE, NEW], "b": [LOCAL, NEW], "c": [QUEUE]}
    files = [export_file(tmp_path / name, *map(seen, dump), cluster=name) for name, dump in dumps.items()]
    result = kubefold.run("replay", *files)
    first, second, third = sorted(result.stderr.splitlines())
    assert result.returncode == 0
    assert "cluster a, pending Workloads whose LocalQueue is missing" in first
    assert first.endswith("there are 1, as in default/main")
    assert "cluster b, there is no ClusterQueue" in second
    assert "cluster c, there is no Workload" in third
