"""What format 1 stored must open in every later release. Never rewrite the samples: add a folder for a new format."""

import gzip
from base64 import b64decode
from typing import get_args

import orjson
import pytest

from streams.exposition.tables import Export, render
from streams.kafka import chunks
from streams.kafka.events import SnapshotName
from streams.sequence import codec
from streams.sequence.records import Absent, AnyRecord, Retired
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
    assert {type(codec.decode(line)) for line in EXPORT} == set(get_args(AnyRecord)) - {Absent, Retired}
    for line in EXPORT:
        assert_fits("record", line)
    assert series(kubefold.run("replay", V1 / "export.jsonl").stdout).items() >= EXPECTED.items()


@pytest.mark.parametrize("parts", [("archive", "trimmed"), ("trimmed",)], ids=["with the archive", "from the snapshot"])
@pytest.mark.parametrize("log", ["watched", "published", "two-shapes", "sampled"])
def test_a_trimmed_log_gives_the_series_that_the_release_gave(kubefold, log, parts):
    """The first two have Workloads in `kueue` and again in `custom`. Families that came later are left out."""
    files = [V1 / f"{log}.{part}.jsonl.gz" for part in parts]
    expected = series(gzip.decompress((V1 / f"{log}.prom.gz").read_bytes()).decode())
    found = series(kubefold.run("replay", "--config", V1 / "config.yaml", *files).stdout)
    names = {each.partition("{")[0] for each in expected}
    assert {each: value for each, value in found.items() if each.partition("{")[0] in names} == expected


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
