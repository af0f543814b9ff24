"""What a watcher stores in the positions topic, as later releases must still read it."""

import base64

import orjson
import pytest

from streams.sequence.codec import NewerFormat
from streams.watch.formats import Position, StreamPosition
from streams.watch.positions import Positions, furthest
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


def streams(cluster="prod", shape="", topic=None, changes=None):
    return furthest(Positions(cluster, stored() | (changes or {})).of_system("katib", shape, topic or topic_id()).found)


def test_a_position_of_format_1_is_resumed():
    positions = Positions("prod", stored())
    experiments = streams()["kubeflow.org/Experiment", ""]
    assert (experiments.epoch, experiments.relist) == (positions.binding().epoch, False)
    known = positions.of_system("katib", "", topic_id()).take_known(experiments)
    assert sorted(known.objects) == ["default/a", "default/b"]
    assert streams()["kubeflow.org/Trial", ""].absent


def test_a_position_is_resumed_by_another_shape_but_not_by_another_cluster_or_topic():
    assert streams(shape="other") == streams()
    assert not streams("pro")
    assert not streams(topic="made-again")


def position(*streams):
    each = [
        StreamPosition(kind="K", resource="ks", epoch=1, scope=scope, shape=shape, rv=rv)
        for scope, shape, rv in streams
    ]
    return Position(v=1, topic_id="", streams=tuple(each))


@pytest.mark.parametrize(
    ("stored_in_order", "resumed"),
    [
        ([[("", "old", 5)], [("", "new", 9)]], {"": ("new", 9, False, {})}),
        ([[("", "new", 9)], [("", "old", 5)]], {"": ("new", 9, False, {"old": 5})}),
        ([[("a", "s", 9), ("b", "s", 9)], [("a", "s", 5)]], {"a": ("s", 9, True, {"s": 5})}),
    ],
    ids=["the later is ahead", "the later is behind", "the later has other namespaces"],
)
def test_of_several_positions_the_furthest_is_resumed(stored_in_order, resumed):
    found = furthest([position(*each) for each in stored_in_order])
    assert {scope: (each.shape, each.rv, each.relist, each.others) for (_, scope), each in found.items()} == resumed


def test_a_damaged_position_is_done_without_and_a_newer_one_is_refused():
    assert not streams(changes={b"position prod katib ": b"{"})
    with pytest.raises(NewerFormat):
        streams(changes={b"position prod katib ": b'{"v":2}'})
