import random
from collections import Counter

import pytest

from streams.fold.state import State
from streams.rules import Rules
from streams.systems.nfd.nodes import MAX_LABEL_VALUES, NODE
from tests.support.folding import added, deleted, fold, heartbeat, modified, seen, to_records
from tests.support.nfd import PREFIX, group, node, node_feature, rule
from tests.support.recordings import empty_lists, replay

TAINT = "example.com/gpu=true:NoSchedule"


def nfd(*events, only=""):
    """With the prefixes of names and keys left out."""
    found = fold(*events, only=f"kubefold_nfd_{only}")
    return {name.removeprefix("kubefold_nfd_").replace(PREFIX, ""): value for name, value in found.items()}


@pytest.mark.parametrize("instance", ["", "blue"])
def test_only_what_nfd_lists_as_its_own_is_counted(instance):
    obj = node(
        labels={"gpu": "true", "example.com/a": "b"}, resources={"mem": "1Ki"}, taints=[TAINT], instance=instance
    )
    obj["metadata"]["labels"][f"{PREFIX}by-hand"] = "true"
    obj["status"]["capacity"][f"{PREFIX}by-hand"] = "1"
    obj["spec"]["taints"].append({"key": "example.com/gpu", "effect": "NoExecute"})
    assert nfd(seen(obj)) == {
        'label_nodes{label="gpu",value="true"}': 1,
        'label_nodes{label="example.com/a",value="b"}': 1,
        'extended_resource_capacity{resource="mem"}': 1024,
        'taint_nodes{effect="NoSchedule",key="example.com/gpu"}': 1,
    }


def test_what_is_listed_but_not_on_the_node_is_not_counted():
    obj = node(labels={"gpu": "true"}, resources={"slots": "1"}, taints=[TAINT])
    obj["metadata"]["labels"] = obj["spec"] = obj["status"] = {}
    assert nfd(seen(obj)) == {}


def test_a_label_with_too_many_values_has_one_series_until_they_are_fewer():
    nodes = [node(f"n{index}", labels={"serial": str(index)}) for index in range(MAX_LABEL_VALUES + 1)]
    assert nfd(*map(seen, nodes)) == {'label_nodes{label="serial",value="*"}': len(nodes)}
    assert nfd(*map(seen, nodes), deleted(nodes[-1])) == {
        f'label_nodes{{label="serial",value="{index}"}}': 1 for index in range(MAX_LABEL_VALUES)
    }


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ({}, []),
        ({"labels": {"gpu": "false"}}, ["label"]),
        ({"labels": {}, "taints": [TAINT]}, ["label", "taint"]),
        ({"annotations": {"note": "x"}}, ["annotation"]),
        ({"resources": {"slots": "2"}}, ["extended_resource"]),
        ({"resources": {"slots": "1000m"}}, []),
    ],
)
def test_node_changes(change, kinds):
    owned = {"labels": {"gpu": "true"}, "resources": {"slots": "1"}}
    after = node(**owned | change)
    found = nfd(seen(node(**owned)), modified(after), deleted(after))
    assert found == {f'node_changes_total{{kind="{kind}"}}': 1 for kind in kinds}


def test_inputs_count_when_their_spec_changes():
    upgraded = node_feature(version="v0.20.0", generation=2)
    events = added(node_feature()), modified(node_feature(generation=2)), modified(upgraded)
    assert nfd(*events, added(rule()), modified(rule()), deleted(rule())) == {
        'input_changes_total{kind="NodeFeature"}': 2,
        'input_changes_total{kind="NodeFeatureRule"}': 2,
        'worker_nodes{version="v0.20.0"}': 1,
    }


def test_group_series_follow_its_members_and_go_with_it():
    events = added(group()), modified(group(nodes="abc")), modified(group(nodes="dcb"))
    assert nfd(*events) == {
        'group_nodes{group="gpus",namespace="nfd"}': 3,
        'group_membership_changes_total{change="added",group="gpus",namespace="nfd"}': 4,
        'group_membership_changes_total{change="removed",group="gpus",namespace="nfd"}': 1,
    }
    assert nfd(*events, deleted(group()), heartbeat("nfd", 3600)) == {}


def test_nothing_is_called_unmatched_until_both_kinds_are_watched():
    assert nfd(seen(node())) == nfd(seen(node_feature(version=None))) == {}
    assert nfd(*empty_lists("nfd")) == {"nodes_without_features": 0, "orphan_features": 0}


def test_heartbeats_do_not_change_what_is_stored():
    def stored(time):
        obj = node(labels={"gpu": "true"})
        obj["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastHeartbeatTime": time}]
        return NODE.store(obj)

    assert stored("2026-01-01T00:00:00Z") == stored("2026-01-01T00:05:00Z")


def test_an_event_reads_as_much_in_a_large_cluster_as_in_a_small_one(monkeypatch):
    def reads(size):
        rules = Rules()
        objects = [each for n in map(str, range(size)) for each in (node(n, labels={"serial": n}), node_feature(n))]
        *cluster, last = to_records(map(added, objects), rules)
        state = State(rules.systems)
        state.fold(cluster)
        list(state.changes())
        ledger, sizes = state.shard("nfd", "").engine.series, []
        read = ledger.read
        monkeypatch.setattr(ledger, "read", lambda *group: sizes.append(len(read(*group))) or read(*group))
        state.fold([last])
        list(state.changes())
        return sizes

    assert reads(30) == reads(300) != []


@pytest.mark.parametrize("seed", range(5))
def test_random_clusters_match_a_recount(seed):
    rng = random.Random(seed)
    events, nodes, features = list(empty_lists("nfd")), {}, {}
    for step in range(300):
        name = rng.choice("abcdefgh")
        if rng.random() < 0.5:
            live, state = nodes, (rng.choice("xyz"), rng.randrange(4))
            obj = node(name, labels={"model": state[0]}, resources={"slots": str(state[1])})
        else:
            live, state = features, rng.choice([*"abcdefghi", None])
            obj = node_feature(state, name=name, version=None)
        obj["metadata"]["uid"] = uid = live.pop(name, (str(step),))[0]
        event = rng.choice([modified, modified, modified, deleted])
        events.append(event(obj))
        if event is modified:
            live[name] = uid, state
    named = [target for _, target in features.values()]
    assert {name: value for name, value in nfd(*events).items() if "_total" not in name} == {
        **Counter(f'label_nodes{{label="model",value="{model}"}}' for _, (model, _) in nodes.values()),
        'extended_resource_capacity{resource="slots"}': sum(slots for _, (_, slots) in nodes.values()),
        "nodes_without_features": sum(name not in named for name in nodes),
        "orphan_features": sum(name not in nodes for name in named),
    }


def test_changes_equal_the_updates_of_nfd_master_v0_19():
    """It counts passes that patch labels, annotations or resources, and each recorded pass patched one of those."""
    steps = list(replay("nfd", only="kubefold_nfd_"))
    for step, theirs, ours in steps:
        changes = [value for name, value in ours.items() if "node_changes" in name and "taint" not in name]
        assert sum(changes) == theirs["nfd_master_node_updates_total"], step
    # Of three nodes, two have features, and one matches the rules. nfd-master refused a third label of those rules.
    ours = next(ours for step, _, ours in steps if step == "group")
    assert {
        name.removeprefix("kubefold_nfd_").replace(PREFIX, ""): value
        for name, value in ours.items()
        if "_total" not in name
    } == {
        'label_nodes{label="cpu-model.vendor_id",value="AMD"}': 1,
        'label_nodes{label="cpu-model.vendor_id",value="Intel"}': 1,
        'label_nodes{label="example.com/accelerator",value="yes"}': 1,
        'label_nodes{label="gpu",value="true"}': 1,
        'extended_resource_capacity{resource="slots"}': 4,
        'taint_nodes{effect="NoSchedule",key="gpu"}': 1,
        'group_nodes{group="gpus",namespace="nfd"}': 1,
        'worker_nodes{version="v0.18.3"}': 1,
        'worker_nodes{version="v0.19.0"}': 1,
        "nodes_without_features": 1,
        "orphan_features": 0,
    }
