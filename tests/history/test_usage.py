import csv
import json
import random
import time
from collections import Counter
from itertools import pairwise

import pytest
from msgspec.structs import replace

from streams.history.usage import UsageQuestion, usage
from streams.sequence.records import Added, Modified
from tests.support.capsule import pool
from tests.support.cluster import ControlPlane
from tests.support.folding import START, added, deleted, modified, seen
from tests.support.kubeapi import ref
from tests.support.kueue import (
    GROUP,
    admit,
    changed,
    create,
    deactivate,
    finish,
    preempt,
    reclaim,
    release,
    reserve,
    timestamp,
    workload,
)
from tests.support.logfiles import WorkloadWatcher, export_file
from tests.support.pipeline import Pipeline
from tests.support.process import ROOT, eventually
from tests.support.tables import ask, tables

H = 3600
JOB = workload("a", pods=4)
RUNNING = admit(JOB, "gpu", at=H)
EVICTED = preempt(RUNNING, by="other", at=2 * H)
PENDING = release(EVICTED, at=3 * H)


def report(events, **options):
    with tables(events) as db:
        return ask(db, usage, UsageQuestion, **options)


def hours(events, **options):
    answer = report(events, **options)
    return {row[answer.columns[1]]: row["hours"] for row in answer.rows}


CASES = {
    "never admitted": ([added(JOB), deleted(JOB, at=H)], {}),
    "finished": ([added(RUNNING, at=H), modified(finish(RUNNING, at=3 * H), at=3 * H)], {"gpu": 8}),
    "received late": ([added(RUNNING, at=5 * H), modified(finish(RUNNING, at=3 * H), at=9 * H)], {"gpu": 8}),
    "first seen finished, then deleted": (
        [seen(finish(RUNNING, at=3 * H), at=5 * H), deleted(finish(RUNNING, at=3 * H), at=6 * H)],
        {"gpu": 8},
    ),
    "deleted while running": ([added(RUNNING, at=H), deleted(RUNNING, at=2 * H)], {"gpu": 4}),
    "still running": ([added(RUNNING, at=H), added(workload("b"), at=4 * H)], {"gpu": 12}),
    "reserved but not admitted": ([added(reserve(JOB, "gpu")), deleted(reserve(JOB, "gpu"), at=H)], {"gpu": 4}),
    "deactivated": ([added(RUNNING, at=H), modified(deactivate(RUNNING)), deleted(RUNNING, at=2 * H)], {"gpu": 4}),
    "evicted, released and admitted elsewhere": (
        [
            added(RUNNING, at=H),
            modified(EVICTED, at=2 * H),
            modified(PENDING, at=4 * H),
            modified(admit(PENDING, "spot", at=5 * H), at=5 * H),
            modified(finish(admit(PENDING, "spot", at=5 * H), at=6 * H), at=6 * H),
        ],
        {"gpu": 8, "spot": 4},
    ),
    "admitted again with the release unseen": (
        [added(RUNNING, at=H), deleted(admit(PENDING, "gpu", at=5 * H), at=6 * H)],
        {"gpu": 12},  # The condition `Requeued` dates it.
    ),
    "pods reclaimed": (
        [added(RUNNING, at=H), modified(reclaim(RUNNING, 3), at=2 * H), deleted(reclaim(RUNNING, 3), at=4 * H)],
        {"gpu": 6},
    ),
    "a reclaim received after the finish": (
        [added(RUNNING, at=H), modified(reclaim(RUNNING, 3), at=9 * H), modified(finish(RUNNING, at=2 * H))],
        {"gpu": 4},
    ),
    "a name used again": (
        [
            added(RUNNING, at=H),
            added(admit(workload("a", at=2 * H), "gpu", at=2 * H), at=2 * H),
            added(workload("b"), at=3 * H),
        ],
        {"gpu": 5},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_quota_is_charged_from_reservation_to_release(case):
    events, expected = CASES[case]
    assert hours(events) == expected


@pytest.mark.parametrize("seed", range(5))
def test_windows_add_up_to_an_independent_count(seed):
    rng, timed, expected = random.Random(seed), [], Counter()
    for index in range(30):
        pods, queue = rng.randint(1, 8), rng.choice("abc")
        start, stop, again, end = sorted(rng.sample(range(90 * 24 * H), 4))
        first = admit(workload(f"job-{index}", pods=pods), queue, at=start)
        waiting = release(preempt(first, by=queue, at=stop), at=stop)
        second = admit(waiting, queue, at=again)
        timed += [(start, first), (stop, waiting), (again, second), (end, finish(second, at=end))]
        expected[queue] += pods * (stop - start + end - again) / H
    events = [modified(obj, at=at + 30) for at, obj in sorted(timed, key=lambda each: each[0])]
    months = Counter()
    for since, until in pairwise(sorted([0, 31 * 24 * H, timed[0][0], 59 * 24 * H, 91 * 24 * H])):
        months.update(hours(events, since=since, until=until))
    assert hours(events) == pytest.approx(expected, rel=1e-12)
    assert months == pytest.approx(expected, rel=1e-12)


def test_a_label_is_charged_while_the_workload_has_it():
    ours, theirs = (changed(RUNNING, metadata={"labels": {"team": team}}) for team in ("ours", "theirs"))
    events = [added(RUNNING, at=H), modified(ours, at=2 * H), modified(theirs, at=4 * H), deleted(theirs, at=7 * H)]
    assert hours(events, by=["label:team"]) == {"": 4, "ours": 8, "theirs": 12}


def test_capsule_charges_each_namespaces_claims():
    def granting(**claims):
        return pool(hard={"cpu": "9"}, claims={name: [{"cpu": cpu}] for name, cpu in claims.items()})

    events = [added(granting(a="2")), modified(granting(a="2", b="500m"), at=H), deleted(granting(), at=3 * H)]
    assert hours(events, by=["namespace"], system="capsule") == {"a": 6, "b": 1}
    assert hours(events, by=["pool"], system="capsule", since=H / 2, until=2 * H) == {"shared": 3.5}


def watched(ending):
    """A Workload runs from 1 h to 3 h. The watcher is away from 2 h to 4 h."""
    watcher, done = WorkloadWatcher(), finish(RUNNING, at=3 * H)
    records = [*watcher.list([]), *watcher.heartbeats(0, H), watcher.event(Added, RUNNING, H)]
    records += watcher.heartbeats(H, 2 * H)
    if ending == "forbidden":
        return records + watcher.heartbeats(2 * H, 5 * H, "forbidden")
    records += watcher.list([done], 4 * H, gap=True) if ending == "relist" else [watcher.event(Modified, done, 4 * H)]
    return records + watcher.heartbeats(4 * H, 5 * H)


@pytest.mark.parametrize(
    ("ending", "since", "until", "charged", "finding"),
    [
        ("resume", 0, 5 * H, 8, None),
        ("resume", 0, 5 * H + 20, 8, None),
        ("resume", 0, 6 * H, 8, f"ends at {timestamp(5 * H)}"),
        ("resume", -1, 5 * H, 8, f"starts at {timestamp(0)}"),
        ("relist", None, None, 8, f"from {timestamp(2 * H)} to {timestamp(4 * H)}, workloads had to be listed again"),
        ("relist", 0, 2 * H, 4, None),
        ("relist", 4 * H, None, 0, None),
        ("forbidden", None, None, 16, f"from {timestamp(2 * H)} on, workloads were not watched: forbidden"),
        ("forbidden", 0, 2 * H, 4, None),
    ],
)
def test_only_a_window_with_a_gap_or_outside_the_log_has_findings(ending, since, until, charged, finding):
    answer = report(watched(ending), since=since, until=until)
    assert sum(row["hours"] for row in answer.rows) == charged
    assert [finding in each for each in answer.findings] == ([True] if finding else [])


@pytest.mark.parametrize(("live", "notes"), [(0, 1), (START, 0)])
def test_a_pause_in_the_heartbeats_is_noted_only_if_changes_came_late(live, notes):
    watcher = WorkloadWatcher()
    records = [*watcher.list([]), replace(watcher.event(Added, RUNNING, H), live=live), *watcher.heartbeats(H, H)]
    assert ["their changes came later" in note for note in report(records).notes] == [True] * notes


def test_a_report_with_findings_is_printed_and_exits_1(kubefold, tmp_path):
    log = export_file(tmp_path / "log", *watched("relist"))
    result = kubefold.run("usage", log, "--by", "namespace,local_queue", "--format", "json")
    assert result.returncode == 1
    assert timestamp(2 * H) in result.stderr
    assert json.loads(result.stdout) == [
        {
            "cluster": "",
            "namespace": "default",
            "local_queue": "main",
            "flavor": "default",
            "resource": "cpu",
            "hours": 8,
        }
    ]


def test_a_real_watchers_restart_is_no_gap_but_its_relist_is(kubefold, kafka, prefix, tmp_path):
    pipeline = Pipeline(kubefold, kafka.address, prefix)

    def watch_until_seen(name):
        watcher = pipeline.start("watch", "--kubeconfig", cluster.kubeconfig, "--systems", "kueue")
        eventually(lambda: kubefold.run("history", f"workload/{name}", *pipeline.options).returncode == 0)
        assert watcher.stop() == 0

    with ControlPlane(tmp_path) as cluster:
        crd = cluster.install_crd(GROUP, "Workload", "workloads", ("v1beta2",))
        create(cluster, RUNNING)
        watch_until_seen("a")
        create(cluster, workload("b"))
        watch_until_seen("b")
        (row,) = json.loads(pipeline.run("usage", "--format", "json").stdout)
        assert 0 < row["hours"] < 4 * 300 / H, "the charge starts with the log, not with the old reservation"

        create(cluster, workload("c"))
        cluster.force_gone(crd)
        watch_until_seen("c")
        assert "had to be listed again" in pipeline.run("usage", status=1).stderr


def test_names_stay_text_in_a_spreadsheet_and_on_a_terminal(kubefold, tmp_path):
    names = ["=1+1", "+1", "-1", "@a", "\t=1", 'a,"b"\n\x1b[2J']
    jobs = [admit(workload(f"job-{index}"), name) for index, name in enumerate(names)]
    log = export_file(tmp_path / "log", *map(added, jobs), added(JOB, at=H))
    rows = csv.DictReader(kubefold.run("usage", log, "--format", "csv").stdout.splitlines(keepends=True))
    assert {row["cluster_queue"]: row["hours"] for row in rows} == dict.fromkeys(
        [*(f"'{name}" for name in names[:-1]), names[-1]], "1"
    )
    table = kubefold.run("usage", log).stdout
    assert table.count("\n") == len(names) + 1
    assert "\x1b" not in table


def test_a_group_of_the_other_system_is_refused(kubefold):
    result = kubefold.run("usage", "-", "--by", "pool,cluster_queue")
    assert result.returncode == 2
    assert "capsule has no group 'cluster_queue'" in result.stderr


def test_an_empty_report_names_the_system_that_the_log_has(kubefold):
    result = kubefold.run("usage", ROOT / "examples/workloads.json", "--by", "pool")
    assert (result.returncode, result.stdout.split()) == (0, ["pool", "resource", "hours"])
    assert "nothing of capsule: try --system kueue" in result.stderr


def test_pods_on_a_real_api_server_are_charged_from_their_binding_to_their_deletion(pipeline, kubefold, cluster):
    namespace = cluster.create_namespace()
    watcher = pipeline.start(
        "watch", "--kubeconfig", cluster.kubeconfig, "--systems", "scheduler", "--namespaces", namespace
    )
    eventually(lambda: "watching pods" in watcher.log())
    container = {"name": "main", "image": "main", "resources": {"requests": {"cpu": "3600"}}}
    for name in "a", "never-bound":
        cluster.create(ref("v1", "Pod", name, namespace) | {"spec": {"containers": [container]}})
    path, began = f"{cluster.path('v1', 'Pod', namespace)}/a", time.time()
    cluster.request("POST", f"{path}/binding", {"metadata": {"name": "a"}, "target": {"name": "node-1"}})
    time.sleep(2)
    cluster.request("DELETE", path, {"gracePeriodSeconds": 0})
    seconds = time.time() - began
    eventually(lambda: "DELETED" in kubefold.run("history", "pod/a", *pipeline.options).stdout)

    (row,) = json.loads(pipeline.run("usage", "--by", "node,outcome", "--format", "json").stdout)
    assert (row["node"], row["outcome"], row["resource"]) == ("node-1", "deleted", "cpu")
    assert row["hours"] == pytest.approx(seconds, abs=2)  # With 3,600 cores, that is one for each second.
