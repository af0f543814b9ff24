"""The commands around a store, on a real Kafka."""

import json
import random
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from streams.cli.main import kubefold as main
from streams.clock import timestamp
from streams.errors import UserError
from streams.files.log import write_records
from streams.kafka.admin import Admin
from streams.sequence.records import Deleted
from streams.store.contents import opened
from streams.store.store import Store
from tests.support.pipeline import Pipeline, WorkerProcess
from tests.support.process import ROOT, eventually
from tests.support.stores import MINUTE, archive, assert_holds, metrics, simulated_log

pytestmark = pytest.mark.usefixtures("frequent_snapshots")


def run(*arguments, status=0):
    """In this process, which spares each of the many calls its start-up."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert status in (None, result.exit_code), result.output
    return result.stdout


@pytest.fixture(scope="module")
def short():
    return simulated_log(seed=4, minutes=8)


@pytest.fixture(scope="module")
def stored(tmp_path_factory, records):
    return "--store", archive(tmp_path_factory.mktemp("store"), records).url


def test_store_broker_and_files_give_the_same_answers(pipeline, tmp_path):
    choose = random.Random(5)
    log, file, whole, half = simulated_log(seed=5, minutes=20), *(tmp_path / name for name in ("log", "whole", "half"))
    write_records(file, log)
    for part, stores in (log[: len(log) // 2], [whole, half]), (log[len(log) // 2 :], [whole]):
        pipeline.write(*part)
        for store in stores:
            run("archive", *pipeline.options, "--store", store, "--once")
    early, late = (timestamp(each.time) for each in (choose.choice(log[400:900]), choose.choice(log[-900:])))
    gone = choose.choice([each for each in log if type(each) is Deleted and each.kind.endswith("/Workload")])
    questions = [
        ("usage", "--by", "namespace,outcome", "--from", early, "--to", late, "--format", "csv"),
        ("history", f"workload/{gone.name.partition('/')[2]}"),
        ("history", "lq/batch", "--format", "json"),
        ("explain", "kueue_admitted_active_workloads", "--at", late),
        ("explain", "kueue_admitted_workloads_total", "--at", late),
        ("replay", "--at", late),
        ("backfill", "--from", late, "--step", "2m"),
        ("get", "pods", "-A", "--at", late, "-o", "json"),
        ("sql", "SELECT * FROM attempts ORDER BY ALL", "--format", "json"),
    ]
    sources = pipeline.options, ("--store", whole), ("--store", half, *pipeline.options)
    for question in questions:
        expected = run(*question, file, status=None)
        assert len(expected) > 200
        assert [run(*question, *each, status=None) for each in sources] == [expected] * 3, question
    assert len({run("export", *each) for each in sources}) == 1

    east = [each for each in log if each.cluster == "east"]
    assert {run("replay", *each, "--cluster", "east") for each in sources} == {metrics(east).decode()}
    for each in sources[:2]:
        with pytest.raises(UserError, match="the log has no cluster 'north'"):
            run("replay", *each, "--cluster", "north")


def test_kafka_is_trimmed_only_behind_the_store_and_filled_again_from_it(pipeline, short, tmp_path):
    store, old, new = ("--store", tmp_path / "store"), short[:-100], short[-100:]
    pipeline.write(*old)
    run("archive", *pipeline.options, *store, "--once")
    assert run("export", *pipeline.options).count("\n") == len(old)
    run("archive", *pipeline.options, *store, "--once", "--keep-in-kafka", "7d")
    with Admin(pipeline.connection) as admin:
        assert all(start == end for start, end in admin.spans().values())
    assert run("replay", *pipeline.options) == metrics(old).decode()

    refilled = Pipeline(pipeline.kubefold, pipeline.connection.broker, f"{pipeline.layout.prefix}-new")
    run("export", *store, "-o", tmp_path / "log.jsonl.gz")
    run("publish", tmp_path / "log.jsonl.gz", *refilled.options)
    refilled.write(*new)
    assert run("replay", *refilled.options) == metrics(short).decode()
    for command in ("archive", "--once"), ("replay",), ("verify",):
        with pytest.raises(UserError, match="follows another log"):
            run(*command, *refilled.options, *store)
    run("archive", *refilled.options, *store, "--once", "--new-log")
    assert_holds(store[1], short)
    assert "sound" in run("verify", *refilled.options, *store)


def test_a_worker_with_other_rules_stops_the_trim_and_raises_the_flag(pipeline, short, tmp_path):
    pipeline.write(*short)
    eventually(pipeline.worker("--config", ROOT / "examples/pods.yaml").metrics, timeout=120)
    options = "--store", tmp_path, "--keep-in-kafka", "1s", "--archive-interval", "200ms"
    archiver = WorkerProcess(pipeline.kubefold, "archive", *pipeline.options, *options)
    eventually(lambda: archiver.telemetry()["kubefold_archive_trim_blocked"] == 1)
    assert archiver.get("/readyz").status == 200
    assert archiver.process.stop() == 0
    assert "a running worker folds with other rules" in archiver.process.log()
    assert run("export", *pipeline.options).count("\n") == len(short)


def test_the_archives_of_trim_move_in_before_or_after_kafka(pipeline, short, tmp_path):
    first, second, store = tmp_path / "1.jsonl.gz", tmp_path / "2.jsonl.gz", tmp_path / "store"
    follow = "archive", *pipeline.options, "--store", store, "--once"
    pipeline.write(*short[:600])
    run("trim", *pipeline.options, "--before", timestamp(short[400].time), "--archive", first)
    run(*follow)
    with pytest.raises(UserError, match="the store was never given what came earlier"):
        run("replay", "--store", store, "--at", timestamp(short[300].time))

    pipeline.write(*short[600:])
    run("trim", *pipeline.options, "--before", timestamp(short[-100].time), "--archive", second)
    with pytest.raises(UserError, match="were trimmed before the store had them"):
        run(*follow)
    assert "were trimmed" in run("verify", *pipeline.options, "--store", store, status=1)

    run("archive", second, "--store", store)
    run("archive", first, "--store", store)
    run(*follow)
    assert_holds(store, short)


def test_after_kafka_has_lost_its_tail_the_store_takes_what_came_in_its_place(pipeline, short, tmp_path):
    """Other topics stand for the same ones after a power cut: they have the start, and then something else."""
    kept, lost, later = short[:500], short[500:550], short[550:]
    pipeline.write(*kept, *lost)
    run("archive", *pipeline.options, "--store", tmp_path, "--once")
    after = Pipeline(pipeline.kubefold, pipeline.connection.broker, f"{pipeline.layout.prefix}-cut")
    after.write(*kept, *later)
    with opened(Store(str(tmp_path))) as contents:
        contents.manifest.topic_ids = {}
        contents.commit()
    assert "the store lacks the record at offset" in run("verify", *after.options, "--store", tmp_path, status=1)
    run("archive", *after.options, "--store", tmp_path, "--once")
    assert_holds(tmp_path, short)


def test_a_running_archiver_makes_a_damaged_snapshot_again(pipeline, short, tmp_path):
    damaged = archive(tmp_path, short[:-50]).newest().snapshots[0].path
    (tmp_path / damaged).write_bytes(b"")
    pipeline.write(*short)
    archiver = pipeline.start("archive", "--store", tmp_path)
    eventually(lambda: Store(str(tmp_path)).newest().number > 1, timeout=120)
    assert archiver.stop() == 0 and f"{damaged} is damaged" in archiver.log()
    assert_holds(tmp_path, short)


def test_a_retired_cluster_has_no_series_but_keeps_its_past(pipeline, short, tmp_path):
    end = short[-1].time
    west = [each for each in short if each.cluster == "west"]
    east = [each for each in short if each.cluster == "east" and each.time < end - 3 * MINUTE]
    pipeline.write(*west, *east)
    bill = "usage", "--cluster", "east", "--from", timestamp(end - 4 * MINUTE), "--format", "csv"
    before = run(*bill, *pipeline.options, status=1)  # Its log ends too early.

    assert "retired" in run("retire", "east", *pipeline.options)
    run("archive", *pipeline.options, "--store", tmp_path, "--once")
    assert run("replay", "--store", tmp_path) == metrics(west).decode()
    assert run(*bill, "--store", tmp_path) == before
    assert run("replay", "--store", tmp_path, "--at", timestamp(end)) == metrics([*west, *east]).decode()
    with pytest.raises(UserError, match="the log has no cluster 'north'"):
        run("retire", "north", *pipeline.options)


def test_get_prints_objects_as_kubectl_would_have(stored, records):
    gone = next(each for each in reversed(records) if type(each) is Deleted and each.kind.endswith("/Workload"))
    last = [each for each in records if getattr(each, "uid", "") == gone.uid][-2]
    namespace, name = gone.name.split("/")
    then = "-n", namespace, "--at", timestamp(gone.time - 1), "--cluster", gone.cluster, *stored

    one = json.loads(run("get", "workload", name, "-o", "json", *then))
    assert one == json.loads(bytes(last.object)) == yaml.safe_load(run("get", f"wl/{name}", "-o", "yaml", *then))
    listed = json.loads(run("get", "workloads", "-o", "json", *then))
    assert listed["kind"] == "List" and one in listed["items"]
    assert run("get", "workloads", *then).split()[:2] == ["NAME", "AGE"]
    task = one["metadata"]["labels"]["task"]
    for selector, selects in (f"task={task}", True), (f"team,task notin (x, {task})", False), ("!team", False):
        assert (f"workload.kueue.x-k8s.io/{name}\n" in run("get", "wl", "-l", selector, "-o", "name", *then)) == selects
    assert run("get", "workload", name, "-n", namespace, *stored, status=1) == ""
    for arguments, cause in (["worklod"], "did you mean workload"), (["wl", "-l", "a=b=c"], "is no label selector"):
        with pytest.raises(UserError, match=cause):
            run("get", *arguments, *stored)


def test_sql_keeps_text_and_numbers_exact_and_only_reads(stored, tmp_path):
    query = "SELECT '=1' AS a, 12345678901234567.891 AS b, NULL AS c, [1] AS d, min(since) AS e FROM coverage"
    assert run("sql", query, "--format", "csv", *stored).splitlines() == [
        "a,b,c,d,e",
        "'=1,12345678901234567.891,,[1],2026-01-01T00:00:48Z",
    ]
    row = '{"a":"=1","b":12345678901234567.891,"c":null,"d":[1],"e":"2026-01-01T00:00:48Z"}'
    assert run("sql", query, "--format", "json", *stored) == f"[\n{row}\n]\n"
    refusals = {f"COPY gaps TO '{tmp_path}/x'": "one SELECT", "FROM gaps; FROM gaps": "one SELECT", "FROM gap": "gap"}
    for wrong, cause in refusals.items():
        with pytest.raises(UserError, match=cause):
            run("sql", wrong, *stored)


def test_files_are_stored_and_shown_without_their_secrets(tmp_path):
    container = {"name": "main", "env": [{"name": "TOKEN", "value": "hunter2"}]}
    metadata = {"name": "web", "namespace": "default", "creationTimestamp": "2026-01-01T00:00:00Z"}
    file = tmp_path / "pod.json"
    file.write_text(
        json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})
    )
    for _ in range(2):
        run("archive", file, "--store", tmp_path / "store")
    exported = run("export", "--store", tmp_path / "store")
    shown = run("get", "pod", "web", file, "-o", "yaml")
    assert shown == run("get", "pod", "web", "--store", tmp_path / "store", "-o", "yaml")
    assert exported.count("\n") == 1 and "main" in shown and "hunter2" not in exported + shown


def test_workers_and_watchers_do_not_load_duckdb():
    modules = (
        "streams.cli.worker, streams.cli.watch, streams.worker.worker, streams.worker.folding, streams.watch.watcher"
    )
    check = f"import sys, {modules}, streams.local.archiver; sys.exit('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
