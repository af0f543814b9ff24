"""What `usage` says besides its sums, its prices, and its other systems."""

import json

import pytest
from msgspec.structs import replace

from streams.errors import UserError
from streams.history.usage import UsageQuestion, usage
from streams.history.wording import bill_table
from streams.sequence.records import Added, Retired
from tests.support.capsule import pool
from tests.support.folding import added, deleted, heartbeat, modified, seen
from tests.support.kueue import (
    admit,
    changed,
    cluster_queue,
    cohort,
    deactivate,
    evict,
    finish,
    pass_checks,
    reclaim,
    reserve,
    timestamp,
    workload,
)
from tests.support.logfiles import WorkloadWatcher, export_file
from tests.support.pods import pod
from tests.support.tables import ask, ms, records_of, tables

H = 3600
JOB = workload("a", pods=4)
RUNNING = admit(JOB, "gpu")
DONE = finish(RUNNING, at=2 * H)


def report(events, **options):
    with tables(events) as db:
        return ask(db, usage, UsageQuestion, **options)


def sums(answer, *columns):
    return [tuple(row[name] for name in (*columns, "hours")) for row in answer.rows]


def watched(cluster, since, until):
    """A cluster in which RUNNING holds 4 cores all along."""
    watcher = WorkloadWatcher()
    records = [*watcher.list([RUNNING], since), *watcher.heartbeats(since, until)]
    return [replace(record, cluster=cluster) for record in records]


def test_each_cluster_is_charged_up_to_the_end_of_its_own_log():
    events = [*records_of([added(RUNNING)], "gone"), *records_of([added(RUNNING), added(DONE, at=2 * H)], "live")]
    answer = report(events, until=2 * H)
    assert sums(answer, "cluster") == [("live", 8)]
    assert answer.findings == [f"the window ends after the log, which ends at {timestamp(0)} (cluster gone)"]


def test_a_window_that_ends_after_a_watchers_death_is_charged_no_more_than_a_longer_one():
    with tables(watched("", 0, H)) as db:
        answers = [ask(db, usage, UsageQuestion, until=H + more) for more in (0, 60, 600)]
    assert [(sums(each), len(each.findings)) for each in answers] == [([(4,)], 0), ([(4,)], 0), ([(4,)], 1)]


def test_a_cluster_counts_only_within_its_life():
    retirement = Retired(v=1, cluster="old", system="kueue", time=ms(3 * H))
    events = [*watched("main", 0, 4 * H), *watched("new", 3 * H, 4 * H), *watched("old", 0, H)]
    assert report(events).findings == [f"the window ends after the log, which ends at {timestamp(H)} (cluster old)"]
    with tables([*events, retirement], resumed=False) as db:
        for window in (None, None), (0, 4 * H):
            answer = ask(db, usage, UsageQuestion, *window)
            assert (sums(answer, "cluster"), answer.findings) == ([("main", 16), ("new", 4), ("old", 4)], [])
        for cluster in "new", "old":
            answer = ask(db, usage, UsageQuestion, H, 2 * H, cluster=cluster)
            assert (answer.rows, answer.findings) == ([], [])


def test_a_retired_cluster_is_not_charged_while_its_watcher_could_not_reach_it():
    watcher = WorkloadWatcher()
    events = [*watcher.list([]), watcher.event(Added, RUNNING, 0), *watcher.heartbeats(0, H)]
    events += [*watcher.heartbeats(H, 2 * H, "unreachable"), Retired(v=1, cluster="", system="kueue", time=ms(2 * H))]
    answer = report(events, until=9 * H)
    assert (sums(answer), answer.findings) == ([(4,)], [])


def test_a_multikueue_managers_copy_is_left_out_from_its_first_reservation():
    reserved = reserve(JOB, "gpu", checks=["elsewhere"])
    sent = changed(pass_checks(reserved, at=H), status={"clusterName": "worker"})
    events = [added(cluster_queue("gpu")), added(reserved), modified(sent, at=H), deleted(sent, at=2 * H)]
    answer = report(events, idle=True)
    assert sums(answer, "use") == [("idle", 12)]
    assert "left out 8.000 hours of cpu that a MultiKueue manager reserved" in answer.notes[0]


def test_quota_that_a_rejection_freed_is_not_charged():
    rejected = evict(deactivate(reserve(JOB, "gpu")), "Deactivated", "AdmissionCheck", at=H)
    events = [added(reserve(JOB, "gpu")), modified(rejected, at=2 * H), heartbeat("kueue", 9 * H)]
    assert sums(report(events, by=["outcome"]), "outcome") == [("evicted", 4)]


@pytest.mark.parametrize(
    ("events", "hours", "said"),
    [
        ([seen(reclaim(DONE, 3), at=2 * H)], 8, "gave back pods at times that the log did not see"),
        ([seen(RUNNING), seen(workload("b"), at=H)], 4, "--as-of says when"),
        ([seen(RUNNING), heartbeat("kueue", 3 * H)], 12, "a dump lacks the Workloads that had been deleted"),
    ],
)
def test_what_a_dump_cannot_show_is_said(events, hours, said):
    answer = report(events)
    assert (sums(answer), answer.findings) == ([(hours,)], [])
    assert said in answer.notes[-1]


def test_earlier_runs_make_only_the_windows_that_may_hold_them_incomplete():
    again = changed(admit(JOB, "gpu", at=8 * H), status={"accumulatedPastExecutionTimeSeconds": 6 * H})
    with tables([seen(workload("b")), seen(finish(again, at=9 * H), at=9 * H)]) as db:
        (finding,) = ask(db, usage, UsageQuestion).findings
        assert "6.0 hours" in finding and "default/a" in finding
        assert ask(db, usage, UsageQuestion, since=8 * H).findings == []
        assert ask(db, usage, UsageQuestion, namespace="other").findings == []


def test_a_file_of_only_workloads_gives_a_bill_and_says_what_it_lacks():
    answer = report([added(DONE, at=2 * H)], by=["cohort", "tenant", "label:a", "namespace_label:a"], idle=True)
    assert (sums(answer, "use"), answer.findings) == ([("used", 8)], [])
    lacks = "no ClusterQueues", "Tenants", "labelKeysToCopy", "no Namespaces", "lacks a quota of the ClusterQueue gpu"
    assert [each in note for each, note in zip(lacks, answer.notes, strict=True)] == [True] * 5


def test_what_a_queue_borrows_offsets_its_cohorts_own_quota():
    queues = [cluster_queue("gpu", {"default": {"cpu": "1"}}, cohort="all"), cohort("all", {"default": {"cpu": "5"}})]
    answer = report([*map(added, queues), added(DONE, at=2 * H)], by=["cohort", "cluster_queue"], idle=True)
    assert sums(answer, "cohort", "cluster_queue", "use") == [
        ("all", "", "idle", 10),
        ("all", "gpu", "used", 8),
        ("all", "gpu", "borrowed", -6),
    ]


def test_idle_quota_from_before_the_log_is_said_to_be_a_guess():
    with tables([added(cluster_queue("gpu"), at=H), heartbeat("kueue", 2 * H)]) as db:
        whole, logged = (ask(db, usage, UsageQuestion, since, idle=True) for since in (None, H))
    assert (sums(whole), sums(logged), logged.notes) == ([(20,)], [(10,)], [])
    assert f"idle quota counts from {timestamp(0)}" in whole.notes[0]


def test_a_pools_rows_add_up_to_its_limit():
    shared = pool(hard={"cpu": "9"}, claims={"a": [{"cpu": "2"}]})
    answer = report([added(shared), deleted(shared, at=H)], by=["pool", "namespace"], idle=True)
    assert sums(answer, "pool", "namespace", "use") == [("shared", "", "idle", 7), ("shared", "a", "used", 2)]


def test_the_table_has_units_and_totals_and_names_what_has_no_price():
    job = finish(admit(workload("a", requests={"cpu": "1500m", "memory": "2Gi", "x/y": "1"}), "gpu"), at=1000 * H)
    prices = "currency: EUR\nprices: [{resource: cpu, perHour: 1}, {resource: memory, per: 1Gi, perHour: 0.004}]"
    answer = report([added(job, at=1000 * H)], prices=prices)
    assert [row["cost"] for row in answer.rows] == [1500, 8, None]
    assert answer.notes == ["the cost leaves out hours for which there is no price: x/y (default)"]
    assert bill_table(answer) == [
        "cluster_queue  flavor   resource      hours  unit        cost (EUR)",
        "gpu            default  cpu       1,500.000  core-hours    1,500.00",
        "gpu            default  memory    2,000.000  GiB-hours         8.00",
        "gpu            default  x/y       1,000.000  hours         no price",
        "total                   cpu       1,500.000  core-hours    1,500.00",
        "total                   memory    2,000.000  GiB-hours         8.00",
        "total                   x/y       1,000.000  hours         no price",
        "total                   all                                1,508.00",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prices": ""}, "missing required field `prices`"),
        ({"prices": "prices: [{resource: cpu, perhour: 1}]"}, "unknown field `perhour`"),
        ({"prices": "prices: [{resource: cpu, perHour: -1}]"}, r"entry 1 \(cpu\): perHour is '-1'"),
        ({"prices": "prices: [{resource: cpu, perHour: 1, per: 0}]"}, "per must be above 0"),
        ({"prices": "prices: [{resource: cpu, perHour: 1, per: 1GB}]"}, "not a quantity"),
        ({"prices": "prices: [{resource: cpu, perHour: 1, from: July}]"}, "from is 'July'"),
        ({"prices": "prices: [{resource: cpu, perHour: 1}, {resource: cpu, perHour: 2}]"}, "entry 2 .* the same"),
        ({"prices": "prices:\n- resource: cpu\n  perHour: 1\n  perHour: 2"}, "line 4: 'perHour' is given twice"),
        ({"prices": "prices: " + "[" * 5000}, "nested deeper"),
        ({"timezone": "../etc"}, "not a time zone"),
        ({"by": ("label:",)}, "has no group"),
        ({"by": ("node",), "idle": True}, "Pods have none"),
        ({"namespace": "a", "idle": True}, "belongs to no namespace"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(options, cause):
    with pytest.raises(UserError, match=cause):
        UsageQuestion(**options).check()


def test_an_empty_log_and_an_empty_window_give_no_rows():
    for events, window in ([], {}), ([added(DONE, at=2 * H)], {"since": H, "until": H}):
        assert report(events, step="day", idle=True, prices="prices: []", **window).rows == []


def test_values_of_the_wrong_type_or_size_break_no_report():
    huge = admit(workload("huge", requests={"memory": "9e18"}, pods=9, priority=2**63), "gpu")
    odd = changed(RUNNING, metadata={"labels": {"a": 1}, "ownerReferences": 5, "creationTimestamp": "soon"})
    answer = report([added(odd), added(huge), heartbeat("kueue", H)], by=["label:a", "owner"])
    assert sums(answer, "resource") == [("cpu", 4), ("memory", 2.0**63)]


def test_a_labels_key_is_only_text():
    key = "'); DROP TABLE holdings; -- $p0 {}"
    answer = report([added(changed(DONE, metadata={"labels": {key: "x"}}), at=2 * H)], by=[f"label:{key}"])
    assert sums(answer, f"label:{key}") == [("x", 8)]


def test_the_time_zone_also_dates_the_window(kubefold, tmp_path):
    log = export_file(tmp_path / "log", added(RUNNING), deleted(RUNNING, at=72 * H))
    options = "--from", "2026-01-02", "--to", "2026-01-03", "--step", "day", "--timezone", "Asia/Tokyo"
    rows = json.loads(kubefold.run("usage", log, *options, "--format", "json").stdout)
    assert [(row["period"], row["hours"]) for row in rows] == [("2026-01-02", 96)]


def test_pods_are_charged_their_requests_while_they_are_bound():
    def bound(name, **options):
        owner = {"ownerReferences": [{"kind": "Job", "name": name}], "labels": {"katib.kubeflow.org/experiment": "e"}}
        return changed(pod(name, node="n1", bound=H, **options), metadata=owner)

    ended = [{"state": {"terminated": {"finishedAt": timestamp(3 * H)}}}]
    sidecar = {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "500m"}}}
    events = [
        added(pod("never")),
        added(pod("static", node="n2", cpu="100m")),
        *(added(each, at=H) for each in (bound("resized"), bound("victim"), bound("meshed", initContainers=[sidecar]))),
        modified(bound("resized", cpu="3"), at=2 * H),
        deleted(bound("victim", preempted=True)),
        added(changed(bound("late", phase="Succeeded"), status={"containerStatuses": ended}), at=4 * H),
        deleted(bound("resized", cpu="3")),
        heartbeat("scheduler", 5 * H),
    ]
    with tables(events) as db:
        assert sums(ask(db, usage, UsageQuestion, system="pods", by=["owner", "outcome"]), "owner", "outcome") == [
            ("", "running", 0.5),
            ("Job/late", "succeeded", 2),
            ("Job/meshed", "running", 6),
            ("Job/resized", "deleted", 7),
            ("Job/victim", "preempted", 1),
        ]
        by = "node", "label:katib.kubeflow.org/experiment"
        assert sums(ask(db, usage, UsageQuestion, by=by), *by) == [("n1", "e", 16), ("n2", "", 0.5)]
        assert "try --system pods" in ask(db, usage, UsageQuestion).notes[0]
