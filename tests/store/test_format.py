"""Stores that a release has written stay readable, and the release before stores can move its past in."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from streams.archive.verification import findings
from streams.cli.source import file_records
from streams.config.loading import load_config
from streams.errors import UserError
from streams.history.objects import GetQuestion, get
from streams.rules import Rules
from streams.store import derived
from streams.store.store import Store
from streams.tables import temporary
from streams.tables.schema import VERSION
from tests.support.process import ROOT
from tests.support.stores import archive, metrics, source, stored_metrics

FORMATS = ROOT / "tests/data/formats/v1"
SAMPLE = FORMATS / "store"
RULES = Rules(config=load_config({"config": (FORMATS / "config.yaml").read_bytes()}))


def released(name, *parts):
    return list(file_records(tuple(FORMATS / f"{name}.{part}.jsonl.gz" for part in parts), RULES, "", redacted=True))


@pytest.mark.parametrize("name", ["watched", "published", "two-shapes"])
def test_a_released_archive_and_then_its_trimmed_log_give_the_metrics_of_the_whole(tmp_path, name):
    for part in "archive", "trimmed":
        archive(tmp_path, released(name, part), RULES)
    assert stored_metrics(tmp_path, rules=RULES) == metrics(released(name, "archive", "trimmed"), rules=RULES)


def test_the_stored_sample_opens_and_goes_on(tmp_path):
    """It holds the archive of the log `watched`."""
    store, log = Store(str(shutil.copytree(SAMPLE, tmp_path / "store"))), released("watched", "archive")
    schema = json.loads((ROOT / "schemas/manifest.v1.json").read_text())
    jsonschema.validate(json.loads(max(SAMPLE.glob("manifests/*")).read_text()), schema)
    assert stored_metrics(store.url, rules=RULES) == metrics(log, rules=RULES)
    if store.newest().tables_version == VERSION:
        assert not list(findings(store, store.newest(), None, int)), "the rows have changed: raise the tables' VERSION"
        with source(store.url).database(None, None, log[-1].time) as db, temporary.database(log, changes=True) as own:
            assert get(db, GetQuestion("workloads")) == get(own, GetQuestion("workloads"))

    archive(store.url, released("watched", "trimmed"), RULES)
    assert stored_metrics(store.url, rules=RULES) == metrics(released("watched", "archive", "trimmed"), rules=RULES)
    assert not list(findings(store, store.newest(), None, int))


def test_a_newer_format_is_refused(tmp_path):
    Path(tmp_path, "manifests").mkdir()
    Path(tmp_path, "manifests/000000000007.json").write_text('{"v": 2, "number": 7}')
    with pytest.raises(UserError, match="has a newer format"):
        archive(tmp_path, [])


if __name__ == "__main__":  # Writes the sample. Once a release has shipped with it, it must stay as it is.
    derived.SNAPSHOT_EVERY, derived.RECORDS_FOR_EACH_OBJECT = 20, 1
    shutil.rmtree(SAMPLE, ignore_errors=True)
    archive(SAMPLE, released("watched", "archive"), RULES)
