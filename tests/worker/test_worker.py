"""Workers on real Kafka."""

import asyncio
import copy
import gzip
import socket
import subprocess

import orjson
import pytest

from streams.exposition.series import Series
from streams.kafka.reader import Reader
from streams.kafka.workers import Generation
from streams.kafka.writer import Message
from streams.local.kafka import Broker
from streams.rules import Rules
from streams.sequence.partitions import place_of
from streams.sequence.records import Added, Deleted, Modified
from streams.worker import follower
from streams.worker.tables import read_table
from tests.support import capsule, kueue
from tests.support.certs import Authority
from tests.support.folding import added, to_records
from tests.support.katib import FAILED, RUNNING, experiment
from tests.support.pipeline import Pipeline
from tests.support.process import eventually, free_port, scrape
from tests.support.streams import ScriptedWatcher

KATIB = place_of("katib", "")
CREATED = 'katib_experiment_created_total{namespace="ml"}'


def creations(watcher, count):
    return [watcher.event(Added, watcher.cursor + 1, experiment(f"e{watcher.cursor}")) for _ in range(count)]


def raw(pipeline, value, place=KATIB):
    return Message(pipeline.layout.events(place.system), place.partition, b"key", value)


def test_the_web_view_serves_what_a_replay_prints(pipeline, promtool):
    watcher = ScriptedWatcher()
    others = [
        added(kueue.cluster_queue("gpu")),
        added(kueue.admit(kueue.workload("job"), "gpu", at=3)),
        added(capsule.pool(hard={"cpu": "2"}, used={"cpu": "1"}, claims={"a": [{"cpu": "1"}]})),
    ]
    garbage = [b"{not json", None, b'{"v":1,"type":"ADDED"}', b"[" * 100_000, b"\xff\xfe"]
    misplaced = orjson.dumps({"v": 1, "type": "HEARTBEAT", "cluster": "", "system": "kueue", "time": 1})
    pipeline.write(
        *watcher.list(1, [experiment("a", *RUNNING)]),
        *(raw(pipeline, value) for value in (*garbage, misplaced)),
        watcher.event(Modified, 2, experiment("a", *FAILED)),
        watcher.heartbeat(),
        *to_records(others, Rules(), cluster="east"),
    )
    worker = pipeline.worker()

    # The first answer is already the whole one.
    text = eventually(worker.metrics)
    assert text == pipeline.run("replay").stdout
    served = worker.series()
    assert served['katib_experiment_failed_total{namespace="ml"}'] == 1
    assert served['capsule_pool_usage{cluster="east",pool="shared",resource="cpu"}'] == 1
    assert served[f'kubefold_malformed_records_total{{partition="{KATIB.partition}",system="katib"}}'] == 6
    assert f"partition {KATIB.partition} offset 4: JSON is malformed" in worker.process.log()

    table = read_table("experiments_by_status", pipeline.connection.broker, pipeline.layout.prefix)
    assert table["katib_experiments_current"] == [Series({"namespace": "ml", "status": "Failed"}, 1)]
    assert "capsule_pool_usage" not in table

    zipped = worker.get("/metrics", headers={"Accept-Encoding": "gzip"}, decode_content=False)
    assert gzip.decompress(zipped.data).decode() == text
    negotiated = worker.get("/metrics", headers={"Accept": "application/openmetrics-text;version=1.0.0,*/*;q=0.1"})
    assert negotiated.headers["Content-Type"].startswith("application/openmetrics-text")
    assert negotiated.data.endswith(b"\n# EOF\n")
    for path in "/metrics", "/telemetry":
        linted = subprocess.run([promtool, "check", "metrics"], input=worker.get(path).data, capture_output=True)
        assert (linted.returncode, linted.stderr) == (0, b"")
    assert [worker.get(path).status for path in ("/healthz", "/readyz", "/table/", "/router")] == [200, 200, 404, 404]
    queries = "match[]=up", "name[]=up", "namespace=ml", "_=1700000000"
    assert [worker.get(f"/metrics?{query}").status for query in queries] == [400, 400, 400, 200]

    # The scripted watcher was last heard of long ago.
    assert set(worker.telemetry("kubefold_source_stale").values()) == {1}
    assert set(worker.telemetry("kubefold_partition_lag_records").values()) == {0}
    status = orjson.loads(pipeline.run("status", "--format", "json").stdout)
    assert [(each["resource"], each["stale"]) for each in status["sources"]] == [("experiments.kubeflow.org", True)]
    assert [offset for offset, _ in status["partitions"][0]["malformed_at"]] == [4, 5, 6, 7, 8, 9]
    assert status["partitions"][0]["bytes"] > 0
    assert "stale" in pipeline.run("status").stdout


def test_a_stopped_worker_checkpoints_and_the_next_does_not_read_the_log_again(pipeline):
    watcher = ScriptedWatcher()
    pipeline.write(*watcher.list(1, []), *creations(watcher, 3))
    first = pipeline.worker("--log-format", "json")
    eventually(lambda: first.series().get(CREATED) == 3)
    pipeline.write(raw(pipeline, b"logged by whoever folds it"), *creations(watcher, 2))
    eventually(lambda: first.series().get(CREATED) == 5)

    assert first.process.stop() == 0
    assert {orjson.loads(line)["level"] for line in first.process.log().splitlines()} == {"info", "warning"}
    with pipeline.admin() as admin:
        groups = [each["group_id"] for each in admin.list_groups() if pipeline.layout.prefix in each["group_id"]]
        assert [each["members"] for each in admin.describe_groups(groups).values()] in ([], [[]])

    pipeline.write(watcher.event(Deleted, watcher.cursor + 1, experiment("e1")), *creations(watcher, 1))
    second = pipeline.worker()
    assert eventually(second.series)[CREATED] == 6
    assert "malformed" not in second.process.log()

    def changelog_end():
        with Reader(pipeline.connection) as reader:
            return reader.span(pipeline.layout.changelog("katib"), KATIB.partition).end

    idle = changelog_end()
    assert second.metrics() == pipeline.run("replay").stdout
    assert changelog_end() == idle


def test_deleted_changelogs_lose_nothing(pipeline):
    watcher = ScriptedWatcher()
    pipeline.write(*watcher.list(1, []), *creations(watcher, 3))
    worker = pipeline.worker()
    before = eventually(worker.metrics)

    with pipeline.admin() as admin:
        admin.delete_topics([pipeline.layout.changelog(system) for system in pipeline.layout.tables])

    eventually(lambda: "a topic was deleted" in worker.process.log())
    assert eventually(worker.metrics) == before
    pipeline.write(*creations(watcher, 1))
    eventually(lambda: worker.series()[CREATED] == 4)


def test_a_system_that_cannot_go_on_stops_alone(pipeline):
    watcher, queues = ScriptedWatcher(), [added(kueue.cluster_queue(name)) for name in "ab"]
    first, second = to_records(queues, Rules())
    pipeline.write(*watcher.list(1, []), *creations(watcher, 1), first)
    worker = pipeline.worker()
    assert eventually(worker.series)[CREATED] == 1

    pipeline.write(raw(pipeline, b'{"v":2,"type":"ADDED","whatever":[]}'), *creations(watcher, 1), second)

    stopped = {f'kubefold_partition_stopped{{partition="{KATIB.partition}",system="katib"}}': 1}
    eventually(lambda: worker.series("kubefold_partition_stopped") == stopped)
    eventually(lambda: 'cluster_queue="b"' in worker.metrics())
    assert worker.series("katib_") == {}
    assert NEWER in worker.process.log()
    assert NEWER in pipeline.run("status").stdout
    assert NEWER in pipeline.run("verify", status=1).stdout
    assert NEWER in pipeline.run("replay", status=2).stderr
    assert worker.telemetry()["kubefold_folding_restarts_total"] == 0


NEWER = "a record has format 2, and this kubefold reads up to 1: upgrade kubefold"


def lose_last_write(broker, topic, *, keep_offsets=False):
    """As a power cut would; or, with `keep_offsets`, as compaction does in Redpanda."""
    (segment,) = broker.data_dir.glob(f"**/{topic}-{KATIB.partition}/*.log")
    data, start, end = segment.read_bytes(), 0, 0
    while end < len(data):
        start, end = end, end + 12 + int.from_bytes(data[end + 8 : end + 12])
    segment.write_bytes(data[:start])
    if keep_offsets:
        last = int.from_bytes(data[start : start + 8]) + int.from_bytes(data[start + 23 : start + 27])
        segment.with_name(f"{last + 1:020}.log").touch()


def test_without_kafka_a_worker_is_not_ready_and_afterwards_its_tables_follow_what_is_left(kubefold, tmp_path):
    with Broker(tmp_path, port=free_port(), controller_port=free_port()) as broker:
        pipeline, watcher = Pipeline(kubefold, broker.address, "kubefold"), ScriptedWatcher()
        layout = pipeline.layout
        pipeline.write(*watcher.list(1, []), *creations(watcher, 1))
        worker = pipeline.worker()
        eventually(worker.metrics)
        pipeline.write(*creations(copy.copy(watcher), 3))
        eventually(lambda: worker.series()[CREATED] == 4)
        idle = Pipeline(kubefold, broker.address, "idle")
        idle.write(*ScriptedWatcher().list(1, [experiment()]))
        idle.run("rebuild")
        idle.write(Message(idle.layout.changelog("katib"), KATIB.partition, b"deleted", None))

        broker.kill()
        eventually(lambda: worker.get("/metrics").status == 503, timeout=8)
        assert [worker.get(path).status for path in ("/readyz", "/healthz")] == [503, 200]
        assert worker.telemetry()["kubefold_ready"] == 0

        lose_last_write(broker, layout.events("katib"))
        lose_last_write(broker, layout.changelog("katib"))
        lose_last_write(broker, idle.layout.changelog("katib"), keep_offsets=True)
        worker.process.pause()  # So the log grows past its old end before the worker looks.
        broker.start()
        pipeline.write(watcher.heartbeat(), watcher.heartbeat(), watcher.heartbeat(), *creations(watcher, 1))
        worker.process.resume()

        eventually(lambda: worker.series()[CREATED] == 2)
        assert worker.metrics() == pipeline.run("replay").stdout
        assert idle.run("rebuild", "--dry-run").stdout == ""
        assert eventually(idle.worker().metrics) == idle.run("replay").stdout


def test_tls_and_a_token_guard_all_but_the_probes(pipeline, tmp_path):
    authority = Authority(tmp_path)
    identity = authority.issue("worker")
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    files = {"cert": identity.cert, "key": identity.key, "token": tmp_path / "token"}
    worker = pipeline.worker(*(f"--web-{what}-file={path}" for what, path in files.items()))

    def get(path, authorization=None):
        headers = {"Authorization": authorization} if authorization else {}
        return scrape(f"https://{worker.address}{path}", headers, authority.ca)

    eventually(lambda: get("/readyz"))
    assert get("/metrics", "Bearer s3cret") == get("/metrics", "Basic OnMzY3JldA==") == ""
    for path, authorization in ("/metrics", None), ("/telemetry", "Bearer wrong"), ("/", "Basic !"):
        with pytest.raises(AssertionError, match="401"):
            get(path, authorization)
    assert "s3cret" not in worker.process.log()


def test_a_port_in_use_and_no_broker_are_one_line_each(kubefold):
    nowhere = f"127.0.0.1:{free_port()}"
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        in_use = kubefold.run("worker", "--broker", nowhere, "--listen", "{}:{}".format(*taken.getsockname()))
    no_broker = kubefold.run("worker", "--listen", "127.0.0.1:0", env={"KUBEFOLD_BROKER": nowhere})

    for result, cause in (in_use, "address already in use"), (no_broker, f"no answer from Kafka at {nowhere}"):
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert cause in result.stderr


def test_a_view_of_quiet_tables_gets_current_however_long_a_fetch_waits(pipeline, monkeypatch):
    """Requests share a connection with the fetch, so one for each topic would use up the time that a probe has."""
    monkeypatch.setattr(follower, "FETCH_WAIT_MS", 1000)
    log = ScriptedWatcher().list(1, [])
    pipeline.write(*log)
    view = follower.Follower(pipeline.connection, Generation("rules", "log", 0), print)

    async def until_current():
        while view.seconds_behind > follower.MAX_BEHIND_SECONDS:
            await asyncio.sleep(0.05)

    asyncio.run(asyncio.wait_for(follower.until_one_ends(view.run(), until_current(), patience=1), 30))
    assert view.log_ends[KATIB] == len(log)
