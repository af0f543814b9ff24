"""Gauges that join Workloads, queues and cohorts, and the end of their series."""

import re
from itertools import permutations
from math import inf, isnan

import pytest

from streams.systems import kueue
from tests.support import folding
from tests.support import kueue as k
from tests.support.folding import START, added, deleted, heartbeat, modified

QUEUE = k.cluster_queue("q", {"default": {"cpu": "10", "memory": "1Gi"}}, cohort="team")
LOCAL = k.local_queue("main", "q")
NEW = k.workload("job", pods=3, requests={"cpu": "1500m"}, at=5)
TRIED = k.refuse(NEW, at=6)
RUNNING = k.admit(NEW, "q", at=10)
REQUEUED = k.release(k.preempt(RUNNING, by="q", at=20), at=21)
GATED = k.changed(NEW, metadata={"annotations": {"kueue.x-k8s.io/admission-gated-by": "example.com/gate"}})
STOPPED_LOCAL = k.local_queue("main", "q", active=False, stopPolicy="Hold")


@pytest.mark.parametrize(
    ("workload", "queue", "active", "inadmissible"),
    [
        pytest.param(NEW, QUEUE, 1, 0, id="not yet tried"),
        pytest.param(TRIED, QUEUE, 0, 1, id="does not fit"),
        pytest.param(TRIED, k.cluster_queue("q", queueingStrategy="StrictFIFO"), 1, 0, id="StrictFIFO"),
        pytest.param(NEW, k.cluster_queue("q", active=False), 0, 1, id="inactive queue"),
        pytest.param(k.with_condition(NEW, "QuotaReserved", False, "WaitingForPreemptedWorkloads"), QUEUE, 1, 0),
        pytest.param(k.changed(NEW, status={"requeueState": {"requeueAt": k.timestamp(60)}}), QUEUE, 0, 1),
        pytest.param(k.with_condition(NEW, "Requeued", False), QUEUE, 0, 1, id="backoff"),
        pytest.param(k.with_condition(NEW, "QuotaReserved", False, "OnHold"), QUEUE, 0, 0, id="on hold"),
        pytest.param(k.with_condition(NEW, "WaitingForReplacementPods", True), QUEUE, 0, 0, id="lost a pod"),
        pytest.param(GATED, QUEUE, 0, 0, id="gated"),
        pytest.param(k.deactivate(NEW), QUEUE, 0, 0, id="deactivated"),
        pytest.param(k.finish(NEW), QUEUE, 0, 0, id="finished"),
        pytest.param(k.changed(NEW, metadata={"namespace": "other"}), QUEUE, 0, 0, id="no such LocalQueue"),
    ],
)
def test_pending(fold, workload, queue, active, inadmissible):
    got = fold(added(workload), added(LOCAL), added(queue))
    assert got("pending_workloads") == {"q,active": active, "q,inadmissible": inadmissible}
    assert got("cluster_queue_resource_pending")["q,cpu"] == 4.5 * (active + inadmissible)


def test_oldest_pending_workload_across_local_queues(fold):
    later = k.workload("later", queue="second", at=8)
    base = [added(QUEUE), added(LOCAL), added(k.local_queue("second", "q")), added(NEW), added(later)]
    again = k.release(k.preempt(k.admit(REQUEUED, "q", at=30), by="q", at=40), at=41)

    def oldest(*events):
        return fold(*base, *events)("oldest_pending_workload_timestamp_seconds").get("q", inf) - START / 1000

    assert oldest() == 5
    assert oldest(modified(RUNNING)) == 8
    assert oldest(modified(RUNNING), deleted(later)) == inf
    assert oldest(modified(REQUEUED), deleted(later)) == 21
    assert oldest(modified(again), deleted(later)) == 41


def container(cpu, field="requests", **more):
    return {"name": "c", "resources": {field: {"cpu": cpu}}, **more}


@pytest.mark.parametrize(
    ("pod", "status", "cores"),
    [
        ({"containers": [container("1"), container("2", "limits")]}, {}, 2 * 3),
        ({"containers": [container("1")], "initContainers": [container("5")]}, {}, 2 * 5),
        ({"containers": [container("3")], "initContainers": [container("1", restartPolicy="Always")]}, {}, 2 * 4),
        ({"containers": [], "initContainers": [container("1", restartPolicy="Always"), container("5")]}, {}, 2 * 6),
        ({"containers": [container("1")], "resources": {"requests": {"cpu": 7}}, "overhead": {"cpu": 1}}, {}, 2 * 8),
        ({"containers": [container("1")]}, {"reclaimablePods": [{"name": "main", "count": 1}]}, 1),
        ({"containers": [container("1")]}, {"resourceRequests": [{"name": "main", "resources": {"cpu": "9"}}]}, 9),
    ],
)
def test_pending_resources(fold, pod, status, cores):
    workload = k.changed(NEW, spec={"podSets": [{"count": 2, "template": {"spec": pod}}]}, status=status)
    got = fold(added(QUEUE), added(LOCAL), added(workload))
    assert got("cluster_queue_resource_pending") == {"q,cpu": cores, "q,memory": 0}


def assigned(usage, flavors=None, **more):
    flavors = dict.fromkeys(usage, "default") if flavors is None else flavors
    assignment = {"name": "main", "resourceUsage": usage, "flavors": flavors, **more}
    return k.changed(RUNNING, status={"admission": {"clusterQueue": "q", "podSetAssignments": [assignment]}})


@pytest.mark.parametrize(
    ("workload", "cpu", "memory"),
    [
        pytest.param(RUNNING, 4.5, 0, id="whole"),
        pytest.param(assigned({"cpu": "100u", "memory": "1500m"}), 0.001, 2, id="rounded up"),
        pytest.param(k.reclaim(assigned({"cpu": "1", "memory": 100}), 1), 0.666, 66, id="reclaimed, in integers"),
        pytest.param(k.reclaim(assigned({"cpu": "2"}, count=2), 1), 2, 0, id="partly admitted"),
        pytest.param(k.reclaim(RUNNING, 9), 0, 0, id="more reclaimed than there are"),
        pytest.param(assigned({"cpu": "2"}, count=0), 2, 0, id="no pods"),
        pytest.param(assigned({"cpu": "2"}, {}), 0, 0, id="no flavor"),
        pytest.param(assigned({"cpu": "2"}, {"cpu": "spot"}), 0, 0, id="flavor not in the queue"),
        pytest.param(assigned({"cpu": "-2", "memory": "10E"}), 0, inf, id="out of range"),
        pytest.param(k.admit(k.workload("w", podSets=[k.pod_set("a", 1), k.pod_set("b", 2)]), "q"), 3, 0, id="two"),
        pytest.param(k.deactivate(RUNNING), 0, 0, id="deactivated"),
    ],
)
def test_usage(fold, workload, cpu, memory):
    got = fold(added(workload), added(QUEUE))
    expected = {"q,team,default,cpu": cpu, "q,team,default,memory": memory}
    assert got("cluster_queue_resource_usage") == got("cluster_queue_resource_reservation") == expected


def test_quota_and_status(fold):
    queue = k.cluster_queue("q", {"spot": {"cpu": {"nominalQuota": "2500m", "borrowingLimit": "0"}}})
    got = fold(added(k.changed(queue, metadata={"deletionTimestamp": k.timestamp(1)})))
    assert got("cluster_queue_nominal_quota") == {"q,,spot,cpu": 2.5}
    assert got("cluster_queue_borrowing_limit") == {"q,,spot,cpu": 0}
    assert got("cluster_queue_lending_limit") == {"q,,spot,cpu": inf}
    assert got("cluster_queue_status") == {"q,active": 0, "q,pending": 0, "q,terminating": 1}
    assert got("cluster_queue_info") == {"q,,": 1}


def test_share_of_weight_zero(fold):
    status = {"fairSharing": {"weightedShare": 2**63 - 1}}
    got = fold(added(k.changed(QUEUE, status=status)), added(k.changed(k.cohort("team"), status=status)))
    assert isnan(got("cluster_queue_weighted_share")["q,team"])
    assert got("cohort_weighted_share") == {"team": inf}


def test_v1beta1_gives_the_same():
    objects = [QUEUE, LOCAL, k.cohort("team", parent="org"), k.admit(k.workload("w", priority_class="high"), "q")]
    assert folding.fold(*map(added, map(k.v1beta1, objects))) == folding.fold(*map(added, objects))


def test_cohort_tree_in_any_order(fold):
    lender = k.cluster_queue("q", {"default": {"cpu": {"nominalQuota": "10", "lendingLimit": "6"}}}, cohort="team")
    team = k.cohort("team", {"default": {"cpu": {"nominalQuota": "2", "lendingLimit": "7"}}}, parent="org")
    for order in permutations([lender, team, k.cluster_queue("other", cohort="org"), RUNNING]):
        got = fold(*map(added, order))
        assert got("cohort_subtree_quota") == {"team,default,cpu": 8, "org,default,cpu": 17}
        assert got("cohort_subtree_resource_reservations") == {"team,default,cpu": 4.5, "org,default,cpu": 4.5}
        assert got("cohort_subtree_admitted_active_workloads") == {"team": 1, "org": 1}
        assert got("cohort_info") == {"team,org,org": 1, "org,,org": 1}
        assert got("cluster_queue_info") == {"q,team,org": 1, "other,org,org": 1}


@pytest.mark.parametrize("parent", ["team", "org"])
def test_cycle_has_no_cohort_series_until_it_is_broken(fold, parent):
    events = [*map(added, [QUEUE, k.cohort("team", parent="org"), k.cohort("org", parent=parent), RUNNING])]
    got = fold(*events)
    assert [family for family in got if family.startswith("cohort_")] == []
    assert got("cluster_queue_resource_usage")["q,team,default,cpu"] == 4.5
    assert fold(*events, modified(k.cohort("org")))("cohort_subtree_admitted_active_workloads") == {"team": 1, "org": 1}


def test_chain_deeper_than_the_stack(fold):
    chain = [k.cohort(f"c{level}", parent=f"c{level + 1}") for level in range(1500)]
    # Short pieces join into longer ones, so that settling after each event does not walk the whole chain each time.
    got = fold(*map(added, [*sorted(chain, key=_lowest_bit), k.cluster_queue("q", cohort="c0")]), added(RUNNING))
    assert got("cluster_queue_info") == {"q,c0,c1500": 1}
    assert got("cohort_subtree_quota")["c1500,default,cpu"] == 10
    assert len(got("cohort_subtree_admitted_workloads_total")) == 1501


def _lowest_bit(cohort):
    level = int(cohort["metadata"]["name"][1:]) + 1
    return level & -level


HISTORY = [added(QUEUE), added(LOCAL), added(RUNNING, 10), modified(REQUEUED, 21)]
AN_HOUR_ON = heartbeat("kueue", 3700)


@pytest.mark.parametrize("local_queues", [False, True])
def test_nothing_outlives_its_queues_by_more_than_an_hour(fold, local_queues):
    assert fold(*HISTORY, local_queues=local_queues)("preempted_workloads_total")
    assert fold(*HISTORY, deleted(QUEUE), deleted(LOCAL), AN_HOUR_ON, local_queues=local_queues) == {}


@pytest.mark.parametrize("last", [deleted(RUNNING, 6), modified(k.finish(RUNNING), 6), modified(REQUEUED, 6)])
def test_queue_deletion_overtakes_its_last_workload(fold, last):
    assert fold(added(QUEUE), added(RUNNING), deleted(QUEUE, 5), last, AN_HOUR_ON) == {}


def test_cohort_counter_lasts_while_anything_names_the_cohort(fold):
    events = [added(k.cohort("team")), *HISTORY, modified(k.changed(QUEUE, spec={"cohortName": "new"}))]
    assert fold(*events, AN_HOUR_ON)("cohort_subtree_admitted_workloads_total") == {"team,": 1}
    assert fold(*events, deleted(k.cohort("team")), AN_HOUR_ON)("cohort_subtree_admitted_workloads_total") == {}


def test_stopped_local_queue_hides_its_backlog_and_keeps_its_counters(fold):
    got = fold(*HISTORY, added(k.finish(k.workload("old"))), modified(STOPPED_LOCAL), local_queues=True)
    assert got("pending_workloads") == {"q,active": 0, "q,inadmissible": 0}
    assert got("finished_workloads") == {"q": 0}
    assert got("admitted_workloads_total") == {"q,": 1}
    assert got("local_queue_admitted_workloads_total") == {"main,default,": 1}
    gauges = [
        family for family in got if family.startswith("local_queue_") and not re.search("_total|_seconds", family)
    ]
    assert {family.removeprefix("local_queue_") for family in gauges} == {
        "status",
        "admitted_active_workloads",
        "reserving_active_workloads",
        "resource_reservation",
        "resource_usage",
    }


def test_a_late_finish_revives_a_deleted_local_queue_only_for_an_hour(fold):
    got = fold(
        *HISTORY[:3], deleted(LOCAL), modified(k.finish(RUNNING), 7200), heartbeat("kueue", 10_800), local_queues=True
    )
    assert got("finished_workloads_total") == {"q,": 1}
    assert [family for family in got if family.startswith("local_queue_")] == []


def test_local_queue_families_are_opt_in(fold):
    assert [family for family in fold(*HISTORY) if "local_queue" in family] == []
    assert [metric.name for metric in kueue.system(local_queues=False).metrics if "local_queue" in metric.name] == []


def test_bad_quantity_is_counted_and_leaves_no_stale_series(fold):
    bad = k.cluster_queue("q", {"default": {"cpu": "ten", "memory": "1Ki"}})
    got = fold(added(QUEUE), added(RUNNING), modified(bad), modified(assigned({"cpu": "1.5.2", "memory": "7"})))
    assert got("invalid_objects_total") == {"ClusterQueue,kueue": 1, "Workload,kueue": 1}
    assert got("cluster_queue_nominal_quota") == {"q,,default,cpu": 0, "q,,default,memory": 1024}
    assert got("cluster_queue_resource_usage") == {"q,,default,cpu": 0, "q,,default,memory": 7}
    assert got("admitted_workloads_total") == {"q,": 1}
