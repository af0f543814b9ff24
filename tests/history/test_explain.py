import json
from pathlib import Path

import pytest

from streams.config.loading import load_config
from streams.errors import UserError
from streams.exposition.tables import Export
from streams.fold.state import State
from streams.history.explain import Explainer
from streams.history.selector import Selector
from streams.rules import Rules
from streams.sequence.records import Added
from tests.support.folding import added, deleted, fold, modified, to_records
from tests.support.kueue import admit, changed, cluster_queue, finish, local_queue, reclaim, timestamp, workload
from tests.support.logfiles import WorkloadWatcher, export_file, watch_file
from tests.support.pods import pod
from tests.support.sampling import sampled

QUEUES = [added(cluster_queue("gpu", cohort="all")), added(local_queue("main", "gpu"))]
A, B = admit(workload("a", pods=2), "gpu", at=10), admit(workload("b", pods=3), "gpu", at=20)
BUSY = [
    *QUEUES,
    added(A, at=10),
    added(B, at=20),
    added(admit(workload("elsewhere", queue="other"), "cpu"), at=20),
    *(added(workload(name, at=at), at=30) for name, at in (("old", 21), ("new", 25), ("twin", 21))),
    modified(reclaim(A, 1), at=40),
    modified(finish(reclaim(A, 1), at=50), at=50),
]


def explanations(text, events, limit=None, rules=None):
    rules, explainer = rules or Rules(), Explainer(Selector(text, Export()), limit)
    state = State(rules.systems, explainer)
    state.fold(to_records(events, rules))
    return explainer.explanations(state, rules.metrics())


def explain(text, events=BUSY, **options):
    (found,) = explanations(text, events, **options)
    return found.value, [" ".join(filter(None, cause[1:])).replace("default/", "") for cause in found.causes]


@pytest.mark.parametrize(
    ("text", "value", "causes"),
    [
        ('kueue_admitted_active_workloads{cluster_queue="gpu"}', "1", ["+1 Workload b"]),
        ('kueue_admitted_workloads_total{cluster_queue="gpu"}', "2", ["+1 Workload a", "+1 Workload b"]),
        (
            'kueue_admission_wait_time_seconds_bucket{cluster_queue="gpu",le="5"}',
            "count=2 sum=30",
            ["10 Workload a", "20 Workload b"],
        ),
        (
            'kubefold_kueue_resource_seconds_total{cluster_queue="gpu"}',
            "160",
            [
                "+60 Workload a held 2 for 30 s",
                "+90 Workload b held 3 for 30 s so far",
                "+10 Workload a held 1 for 10 s",
            ],
        ),
        (
            'kueue_pending_workloads{status="active"}',
            "3",
            [
                "ClusterQueue gpu without it there is no such series",
                "LocalQueue main without it the value is 0",
                "+1 Workload new",
                "+1 Workload old",
                "+1 Workload twin",
            ],
        ),
        (
            "kubefold_kueue_oldest_pending_workload_timestamp_seconds",
            "1767225621",
            [
                "ClusterQueue gpu without it there is no such series",
                "LocalQueue main without it there is no such series",
                "Workload old without it and others like it the value is 1767225625",
                "Workload twin without it and others like it the value is 1767225625",
            ],
        ),
    ],
)
def test_a_series_is_traced_to_its_objects_or_events(text, value, causes):
    assert explain(text) == (value, causes)


def test_every_series_of_a_scrape_is_explained_with_its_value():
    events = [*BUSY, added(pod("waiting", reason="Unschedulable")), added(pod("web", node="n", bound=3))]
    scrape = {
        name: value for name, value in fold(*events).items() if not name.split("{")[0].endswith(("_bucket", "_sum"))
    }
    assert len(scrape) > 30
    for name, value in scrape.items():
        shown, causes = explain(name, events)
        assert float(shown.removeprefix("count=").split()[0]) == value
        assert "no object adds to it" not in causes, name


def test_a_counter_that_went_with_its_queue_starts_its_events_again():
    events = [*QUEUES, added(A), deleted(A), deleted(cluster_queue("gpu"))]
    events += [added(cluster_queue("gpu"), at=3600), added(B)]
    assert explain("kueue_admitted_workloads_total", events) == ("1", ["+1 Workload b"])


def test_resource_seconds_are_explained_by_the_spans_that_usage_charges():
    events = [added(A, at=15), modified(finish(A, at=40), at=60)]
    assert explain("kubefold_kueue_resource_seconds_total", events) == (
        "90",
        [
            "+30 from before the log was trimmed, or because the counter goes by times of receipt",
            "+60 Workload a held 2 for 30 s",
        ],
    )


def test_the_limit_says_that_there_is_more():
    assert explain('kueue_admitted_workloads_total{cluster_queue="gpu"}', limit=1)[1] == [
        "1 earlier: --limit 0 shows all",
        "+1 Workload b",
    ]
    assert explain('kueue_pending_workloads{status="active"}', limit=3)[1][3:] == ["and more: --limit 0 shows all"]


def test_sampled_and_custom_metrics_are_explained():
    text = '# TYPE jobs_total counter\njobs_total{{kind="x"}} {}\n# TYPE depth gauge\ndepth 4'.format
    samples = [sampled(0, text(1)), sampled(15, text(3)), sampled(15, text(0), target="other")]
    assert explain('jobs_total{kind="x",target="t"}', samples) == ("2", ["+2 Sample t"])
    assert explain('depth{target="t"}', samples) == ("4", ["Sample t without it there is no such series"])

    config = Path(__file__).parents[2] / "examples" / "jobs.yaml"
    rules = Rules(config=load_config({"jobs.yaml": config.read_bytes()}))
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "nightly", "namespace": "default"}}
    events = [added(job), modified(changed(job, status={"conditions": [{"type": "Failed", "status": "True"}]}))]
    assert explain('job_finished_total{result="Failed"}', events, rules=rules) == ("1", ["+1 Job nightly"])


@pytest.mark.parametrize(
    ("matchers", "queues"),
    [
        ("", ["cpu", "gpu"]),
        ("{}", ["cpu", "gpu"]),
        ("{ cluster_queue != 'gpu', }", ["cpu"]),
        ('{cluster_queue=~".pu",cluster_queue!~"c.*",cluster=""}', ["gpu"]),
        ('{cluster_queue=~"g"}', []),
    ],
)
def test_matchers_select_as_in_promql(matchers, queues):
    assert [
        each.series.split('"')[1] for each in explanations(f"kueue_admitted_workloads_total{matchers}", BUSY)
    ] == queues


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kueue_admited_workloads_total", "did you mean kueue_admitted_workloads_total"),
        ('kueue_pending_workloads{queue="a"}', "has no label queue: it has cluster, cluster_queue"),
        ("kueue_pending_workloads{status=active}", "is not a series"),
        ('kueue_pending_workloads{status=~"("}', "not a regular expression"),
    ],
)
def test_a_wrong_selector_is_explained(text, message):
    with pytest.raises(UserError, match=message):
        explanations(text, BUSY)


def test_explain_takes_a_past_time_and_exits_1_without_a_series(kubefold, tmp_path):
    log, name = export_file(tmp_path / "log", *BUSY), "my_kueue_local_queue_admitted_active_workloads"
    assert "Workload default/a" in kubefold.run("explain", name, log, "--at", timestamp(20), "--prefix", "my_").stdout
    assert kubefold.run("explain", "kueue_admitted_workloads_total", log, "--at", timestamp(5)).returncode == 1


def test_history_follows_a_name_through_deletion_and_reuse_without_its_secrets(kubefold, tmp_path):
    first = pod("web", containers=[{"name": "main", "env": [{"name": "TOKEN", "value": "hunter2"}]}])
    bound = changed(first, spec={"nodeName": "n"})
    others = [("ADDED", pod("web", namespace="other")), ("ADDED", pod("db"))]
    events = [("ADDED", first), *others, ("MODIFIED", bound), ("DELETED", bound), ("ADDED", pod("web", uid="2"))]
    log = watch_file(tmp_path / "log", *events)

    text = kubefold.run("history", "Pods/web", "-n", "default", log).stdout
    assert [line.split()[1] for line in text.splitlines() if line[0] == "2"] == [
        "ADDED",
        "MODIFIED",
        "DELETED",
        "ADDED",
    ]
    assert 'MODIFIED  resourceVersion 4\n    + spec.nodeName: "n"\n2026' in text
    as_json = kubefold.run("history", "po/web", log, "--format", "json").stdout
    assert [json.loads(line)["name"] for line in as_json.splitlines()] == ["default/web"] * 4 + ["other/web"]
    assert "hunter2" not in text + as_json
    assert kubefold.run("history", "pod/nothing", log).returncode == 1
    assert "did you mean workload" in kubefold.run("history", "worklaod/a", log).stderr


def test_history_shows_a_gap_and_the_deletion_that_fell_in_it(kubefold, tmp_path):
    watcher = WorkloadWatcher()
    records = [
        *watcher.list([]),
        watcher.event(Added, A, 10),
        *watcher.heartbeats(60, 60),
        *watcher.list([], 900, True),
    ]
    text = kubefold.run("history", "workloads.kueue.x-k8s.io/a", export_file(tmp_path / "log", *records)).stdout
    assert text.splitlines()[-2:] == [
        f"{timestamp(900)}  GAP  changes since {timestamp(60)} may be missing",
        f"{timestamp(900)}  DELETED  resourceVersion 2  at some time before: it was found to be gone",
    ]
