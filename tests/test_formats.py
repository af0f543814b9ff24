"""What format 1 stored must open in every later release. Never rewrite the samples: add a folder for a new format."""

from base64 import b64decode
from typing import get_args

import orjson

from streams.exposition.tables import Export, render
from streams.kafka import chunks
from streams.kafka.events import SnapshotName
from streams.sequence import codec
from streams.sequence.records import AnyRecord, Retired
from streams.worker import control
from streams.worker.replica import Changelog, PartitionCopy
from tests.support.folding import series
from tests.support.process import ROOT
from tests.support.schemas import assert_fits

V1 = ROOT / "tests/data/formats/v1"
EXPECTED = series((V1 / "expected.prom").read_text())
EXPORT = (V1 / "export.jsonl").read_bytes().splitlines()


def stored(topic):
    """The records of a compacted topic, whose values the file has in base64."""
    rows = map(orjson.loads, (V1 / "compacted.jsonl").read_bytes().splitlines())
    return {row["key"].encode(): b64decode(row["value"]) for row in rows if row["topic"] == topic}


def test_an_export_with_every_type_of_record_gives_the_same_series(kubefold):
    assert {type(codec.decode(line)) for line in EXPORT} == set(get_args(AnyRecord)) - {Retired}
    for line in EXPORT:
        assert_fits("record", line)
    assert series(kubefold.run("replay", V1 / "export.jsonl").stdout).items() >= EXPECTED.items()


def test_snapshots_open():
    snapshots = chunks.Values(stored("snapshots").items())
    records = [codec.decode(line) for name in snapshots.names() for line in snapshots.lines(name)]

    assert all(map(SnapshotName.parse, snapshots.names()))
    assert len(records) > 5
    assert all(record in map(codec.decode, EXPORT) for record in records)


def test_the_control_topic_and_the_totals_open():
    records = stored("control")
    identity = codec.decode_as(records[control.LOG_KEY], control.LogIdentity)
    changelog, copy = Changelog(stored("experiments_by_status-changelog").items()), PartitionCopy()
    generation = max(changelog.chains)
    copy.catch_up(changelog, generation)

    rebuild = control.rebuild_number(records[control.REBUILD_KEY])
    assert generation == control.generation(generation.rules, identity, rebuild)
    served = series(b"".join(render([copy.table], Export())).decode())
    assert served == {name: value for name, value in EXPECTED.items() if "katib" in name}
