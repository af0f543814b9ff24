"""rebuild, verify and trim, on real Kafka."""

from datetime import UTC, datetime

import msgspec
import pytest
from kafka import TopicPartition

from streams.errors import UserError
from streams.kafka import chunks
from streams.kafka.events import KafkaLog
from streams.kafka.reader import Reader
from streams.kafka.writer import Message
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.sequence.records import Added, Modified
from streams.worker import inspection, parallel
from streams.worker.changelog import Totals, chains, names_in
from streams.worker.rebuild import differences, rebuild
from tests.support import kueue
from tests.support.configs import config_text
from tests.support.folding import START, added, modified, series, to_records
from tests.support.katib import FAILED, RUNNING, experiment
from tests.support.process import eventually
from tests.support.schemas import assert_topics_match_schemas
from tests.support.streams import ScriptedWatcher

KATIB = place_of("katib", "")
CREATED = 'katib_experiment_created_total{namespace="ml"}'
STOPPED = f'kubefold_partition_stopped{{partition="{KATIB.partition}",system="katib"}}'


def moment(seconds):
    return datetime.fromtimestamp(START / 1000 + seconds, UTC).isoformat()


def corrupt_the_tables(pipeline):
    """Append a step with a wrong count to the newest chain, as a faulty fold would."""
    topic = pipeline.layout.changelog("katib")
    with Reader(pipeline.connection) as reader:
        values = chunks.Values(reader.latest(topic, KATIB.partition).items())
    chain = chains(names_in(values, KATIB.partition))[-1]
    first, last = codec.decode_as(values.read(str(chain[0])), Totals), chain[-1]
    (patch,) = (patch for patch in first.patches if CREATED.startswith(patch.family.name))
    wrong = Totals(2, [msgspec.structs.replace(patch, series=[(labels, 99) for labels, _ in patch.series])], [])
    writes = chunks.split(str(last._replace(step=last.step + 1)), [codec.encode(wrong)])
    pipeline.write(*(Message(topic, KATIB.partition, *write) for write in writes))


def test_verify_finds_a_wrong_table_and_rebuild_mends_it_without_a_refused_scrape(pipeline):
    watcher = ScriptedWatcher()
    pipeline.write(*watcher.list(1, []), watcher.event(Added, 2, experiment("a")))
    assert "start a worker" in pipeline.run("verify", status=2).stderr
    worker = pipeline.worker()
    eventually(worker.metrics)
    assert "equal a replay" in pipeline.run("verify").stdout
    assert pipeline.run("rebuild", "--dry-run").stdout == ""

    corrupt_the_tables(pipeline)
    eventually(lambda: worker.series()[CREATED] == 99)
    for result in pipeline.run("verify", status=1), pipeline.run("rebuild", "--dry-run"):
        (line,) = result.stdout.splitlines()
        assert CREATED in line
        assert "99" in line

    rebuilding, seen = pipeline.start("rebuild"), []
    while not seen or seen[-1] != 1:
        seen.append(worker.series()[CREATED])  # A 503 would fail the test.
        assert len(seen) < 100_000
    assert (set(seen), rebuilding.wait()) == ({99, 1}, 0)
    pipeline.write(watcher.event(Added, 3, experiment("b")))
    eventually(lambda: worker.series()[CREATED] == 2)
    pipeline.run("verify")
    stored = ("record", "totals", "checkpoint", "control-log", "control-rebuild")
    assert_topics_match_schemas(pipeline.connection.broker, pipeline.layout.prefix, stored)


def test_new_rules_refold_their_own_system_alone_and_trim_and_verify_know_who_runs(pipeline, tmp_path, monkeypatch):
    events = [added(kueue.cluster_queue("gpu")), added(kueue.local_queue("main", "gpu"))]
    pipeline.write(*to_records([*events, added(kueue.admit(kueue.workload("job"), "gpu"))], Rules()))
    pipeline.write(Message(pipeline.layout.events("katib"), KATIB.partition, None, b"logged by whoever folds it"))
    old = pipeline.worker()
    before = eventually(old.series)
    assert "malformed record" in old.process.log()

    (config := tmp_path / "config.yaml").write_text(config_text("{name: widgets, each: {type: Count}}"))
    new = pipeline.worker("--local-queue-metrics", "--config", config)

    assert list(eventually(lambda: new.series("kueue_local_queue_admitted_workloads_total")).values()) == [1]
    assert new.series().items() > before.items()
    assert "malformed record" not in new.process.log()
    assert old.series() == before

    trim = "trim", "--before", "2100-01-01", "--archive", tmp_path / "archive.jsonl"
    assert "a running worker folds with other rules" in pipeline.run(*trim, status=2).stderr
    assert "moved 4 records" in pipeline.run(*trim, "--config", config).stdout

    old.process.stop()
    monkeypatch.setattr(inspection, "_JOINING_SECONDS", 0)
    with pytest.raises(UserError, match="the running workers have other rules"):
        inspection.served_tables(pipeline.connection, Rules())


def test_trim_passes_an_abandoned_list_and_a_wrong_clock_and_says_what_holds_it_back(pipeline, tmp_path):
    cluster = next(f"c{n}" for n in range(99) if place_of("katib", f"c{n}") == KATIB)
    retired, live = ScriptedWatcher(cluster), ScriptedWatcher()
    pipeline.write(
        *retired.list(1, [experiment("a")])[:2],
        msgspec.structs.replace(live.heartbeat(0), time=START + 10**13),
        live.heartbeat(),
        live.heartbeat(1000),
        retired.heartbeat(),
    )

    said = pipeline.run("trim", "--before", moment(500), "--archive", tmp_path / "archive.jsonl", status=1).stdout

    assert "moved 4 records" in said
    assert f"1 older records of cluster '{cluster}' stay in" in said
    assert "follow a record of cluster '' from 2026-01-01T00:16:55Z" in said


def test_partitions_that_are_folded_in_processes_of_their_own_give_the_same_tables(pipeline, monkeypatch):
    monkeypatch.setattr(parallel, "MIN_RECORDS", 2)
    queues = [added(kueue.cluster_queue(name)) for name in "ab"]
    pipeline.write(*ScriptedWatcher().list(1, [experiment()]), *to_records(queues, Rules()))
    alone, together = (parallel.Pool(pipeline.connection, size, tuple) for size in (1, 2))
    with KafkaLog(pipeline.connection) as log:
        everything = differences(alone, None, Rules(), log, int)
        assert len(everything) > 2
        assert differences(together, None, Rules(), log, int) == everything

        rebuild(together, Rules(), log, 0, int)
        tables = inspection.StoredTables(pipeline.connection).last_written()
        assert differences(alone, tables, Rules(), log, int) == []
        assert sum(tables.offsets().values()) == log.size()


def test_trimming_changes_no_metric(pipeline, tmp_path):
    watcher = ScriptedWatcher()
    log = [*watcher.list(1, []), *(watcher.event(Added, n, experiment(f"e{n}", *RUNNING)) for n in range(2, 8))]
    log += [Message(pipeline.layout.events("katib"), KATIB.partition, None, b"malformed"), watcher.heartbeat(50)]
    # This list is open at the time of the first cut.
    relist = watcher.list(10, [experiment("e2", *FAILED)], [experiment(f"e{n}") for n in (3, 4)], gap=True)
    log += [*relist[:2], watcher.heartbeat(100), *relist[2:], watcher.event(Modified, 11, experiment("e3", *FAILED))]
    running = kueue.admit(kueue.workload("job"), "gpu", at=10)
    queues = [added(kueue.cluster_queue("gpu")), added(kueue.local_queue("main", "gpu"))]
    log += to_records([*queues, added(running, at=10), modified(kueue.finish(running, at=200), at=200)], Rules())
    pipeline.write(*log)
    whole = pipeline.run("replay").stdout
    with_local_queues = pipeline.run("replay", "--local-queue-metrics").stdout
    assert series(whole)[CREATED] == 6
    archives = [tmp_path / "first.jsonl.gz", tmp_path / "second.jsonl.gz"]

    assert "moved 16 records" in pipeline.run("trim", "--before", moment(100), "--archive", archives[0]).stdout
    assert pipeline.run("replay").stdout == whole
    assert "exists" in pipeline.run("trim", "--before", moment(999), "--archive", archives[0], status=2).stderr
    pipeline.run("trim", "--before", moment(999), "--archive", archives[1])

    assert pipeline.run("replay").stdout == whole
    assert pipeline.run("replay", "--local-queue-metrics").stdout == with_local_queues
    assert pipeline.kubefold.run("replay", archives[1]).stdout == whole
    assert pipeline.kubefold.run("replay", *archives).stdout == whole
    assert pipeline.kubefold.run("replay", "-", input=pipeline.run("export").stdout).stdout == whole
    with Reader(pipeline.connection) as reader:
        assert len(reader.latest(pipeline.layout.snapshots)) == 2, "one for each partition: the earlier ones are gone"

    worker = pipeline.worker()
    assert eventually(worker.metrics) == whole
    pipeline.write(watcher.event(Added, 12, experiment("later")))
    eventually(lambda: worker.series()[CREATED] == 7)
    pipeline.run("verify")


def test_missing_records_give_no_totals_until_the_loss_is_accepted(pipeline):
    watcher = ScriptedWatcher()
    pipeline.write(*watcher.list(1, []), *(watcher.event(Added, n, experiment(f"e{n}")) for n in (2, 3)))
    with pipeline.admin() as admin:
        admin.delete_records({TopicPartition(pipeline.layout.events("katib"), KATIB.partition): 4})

    refused = pipeline.run("replay", status=2)
    assert refused.stdout == ""
    assert "before offset 4 are gone" in refused.stderr
    worker = pipeline.worker()
    assert eventually(worker.series) == {STOPPED: 1}
    assert "rebuild --accept-loss" in worker.process.log()

    pipeline.run("rebuild", "--accept-loss")
    pipeline.write(*ScriptedWatcher().list(9, [experiment("e2"), experiment("e3")]))
    assert eventually(lambda: worker.series("katib_")) == {
        'katib_experiments_current{namespace="ml",status="Unknown"}': 2
    }

    with pipeline.admin() as admin:
        admin.delete_topics([pipeline.layout.events("katib")])
    assert worker.process.wait() == 2
    assert "was deleted and made again" in worker.process.log()
