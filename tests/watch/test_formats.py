"""What a watcher stores in the positions topic, as later releases must still read it."""

import base64

import orjson
import pytest

from streams.sequence.codec import NewerFormat
from streams.watch.positions import Positions
from tests.support.process import ROOT


def stored():
    """The topic after a watcher of Katib has seen two Experiments and stopped. Chunks are in base64."""
    lines = map(orjson.loads, (ROOT / "tests/data/formats/v1/positions.jsonl").read_bytes().splitlines())
    return {
        line["key"].encode(): base64.b64decode(line["chunk"]) if "chunk" in line else orjson.dumps(line["value"])
        for line in lines
    }


def topic_id():
    return orjson.loads(stored()[b"position prod katib "])["topic_id"]


def test_a_position_of_format_1_is_resumed():
    positions = Positions("prod", stored())
    katib = positions.of_system("katib", "", topic_id())
    experiments = katib.streams["kubeflow.org/Experiment", ""]
    assert (experiments.epoch, experiments.relist) == (positions.binding().epoch, False)
    assert sorted(katib.take_known(experiments).objects) == ["default/a", "default/b"]
    assert katib.streams["kubeflow.org/Trial", ""].absent


def test_a_position_is_not_resumed_by_another_cluster_topic_or_shape():
    assert not Positions("pro", stored()).of_system("katib", "", topic_id()).streams
    assert not Positions("prod", stored()).of_system("katib", "", "made-again").streams
    narrowed = Positions("prod", stored()).of_system("katib", "narrower", topic_id())
    assert [stream.relist for stream in narrowed.streams.values()] == [True, True]


def test_a_damaged_position_is_done_without_and_a_newer_one_is_refused():
    assert not Positions("prod", stored() | {b"position prod katib ": b"{"}).of_system("katib", "", topic_id()).streams
    with pytest.raises(NewerFormat):
        Positions("prod", stored() | {b"position prod katib ": b'{"v":2}'})
