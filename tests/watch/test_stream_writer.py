"""The watcher's half of the protocol against the fold's, in orders that real servers cannot be made to give."""

import copy
import random
from types import SimpleNamespace

import pytest

from streams.fold.state import State
from streams.kafka.layout import Layout
from streams.sequence import codec, records
from streams.systems.katib import EXPERIMENT, SYSTEM
from streams.watch.channel import Channel
from streams.watch.formats import Binding, Identity, KnownObjects, StreamPosition
from streams.watch.listing import Listing
from streams.watch.stream_writer import StreamWriter, WentBack

BINDING = Binding(v=1, identity=Identity("", ""), epoch=1)


class Cluster:
    def __init__(self):
        self.objects, self.history, self.rv = {}, [], 1

    def write(self, name, status, annotation=""):
        """No status deletes the object."""
        self.rv += 1
        before = self.objects.pop(name, None)
        uid = before["metadata"]["uid"] if before else f"uid-{self.rv}"
        metadata = {"name": name, "uid": uid, "resourceVersion": str(self.rv), "annotations": {"a": annotation}}
        obj = {"kind": "Experiment", "metadata": metadata, "status": {"conditions": [{"type": status or "Gone"}]}}
        if status:
            self.objects[name] = obj
        if status or before:
            self.history.append(("DELETED" if not status else "MODIFIED" if before else "ADDED", obj, self.rv))


class Follower:
    """Drives a writer as a stream does."""

    def __init__(self, cluster, log):
        self.cluster = cluster
        outbox = SimpleNamespace(put=lambda message, _: log.append(codec.decode(message.value)))
        self.channel = Channel("", "katib", Layout(), outbox, lambda: 0)
        self.position, self.known = StreamPosition(kind=EXPERIMENT.id, resource="experiments"), None
        self.crash()

    def crash(self):
        self.writer = StreamWriter(self.channel, self.position, self.known)

    def relist(self, *, fail=False):
        listing = Listing(self.writer, BINDING, EXPERIMENT, (), self.cluster.rv)
        objects = copy.deepcopy(list(self.cluster.objects.values()))
        listing.page(EXPERIMENT, "kubeflow.org/v1beta1", objects[:3])
        if not fail:
            listing.page(EXPERIMENT, "kubeflow.org/v1beta1", objects[3:])
            listing.end()

    def follow(self, limit=None):
        if not self.writer.epoch:
            self.relist()
        for event_type, obj, rv in [event for event in self.cluster.history if event[2] > self.writer.rv][:limit]:
            self.writer.event(EXPERIMENT, event_type, copy.deepcopy(obj), rv, 0)

    def beat(self):
        sources = (self.writer.status("watching", 0),)
        self.channel.write(records.Heartbeat(v=1, cluster="", system="katib", time=0, sources=sources))
        self.position = self.writer.position()

    def save(self):
        self.beat()
        if self.writer.epoch:
            whole_at, objects = self.writer.save_versions()
            self.known = KnownObjects(
                v=1, topic_id="", epoch=1, rv=self.position.rv, whole_at=whole_at, objects=objects
            )


@pytest.mark.parametrize("seed", range(40))
def test_the_fold_reaches_the_clusters_state_whatever_two_watchers_go_through(seed):
    rng, cluster, log, state = random.Random(seed), Cluster(), [], State({"katib": SYSTEM})
    followers = [Follower(cluster, log), Follower(cluster, log)]
    for _ in range(300):
        cluster.write(f"e{rng.randrange(7)}", rng.choice(["Created", "Running", "Running", None]), str(rng.random()))
        follower = rng.choice(followers)
        match rng.choice(["idle", "idle", "lag", "follow", "beat", "save", "crash", "relist", "fail"]):
            case "lag":
                follower.follow(limit=2)
            case "fail":
                follower.relist(fail=True)
            case "follow" | "relist" as step:
                getattr(follower, step)()
                state.fold(log)
                log.clear()
                shard = state.shard("katib", "")
                entries, facts = shard.sequencer.objects[EXPERIMENT.id], shard.engine.objects_of(EXPERIMENT.id).facts
                assert {name: (entry.uid, facts[name].status) for name, entry in entries.items()} == {
                    name: (obj["metadata"]["uid"], obj["status"]["conditions"][0]["type"])
                    for name, obj in cluster.objects.items()
                }
            case "beat" | "save" | "crash" as step:
                getattr(follower, step)()


def test_an_update_of_nothing_that_is_kept_moves_the_cursor_with_the_heartbeat():
    cluster, log = Cluster(), []
    follower = Follower(cluster, log)
    cluster.write("a", "Running")
    follower.relist()
    log.clear()
    cluster.write("a", "Running", annotation="changed")
    follower.follow()
    follower.beat()
    [heartbeat] = log
    assert (heartbeat.sources[0].prev, heartbeat.sources[0].rv) == (2, 3)


@pytest.mark.parametrize("status", ["Running", None], ids=["an older version", "a deleted object"])
def test_a_restore_is_noticed_although_the_revision_was_bumped(status):
    cluster = Cluster()
    follower = Follower(cluster, [])
    cluster.write("a", "Created")
    backup = copy.deepcopy(cluster.objects)
    cluster.write("a", status)
    follower.follow()
    cluster.objects, cluster.rv = backup, 1_000_000
    with pytest.raises(WentBack, match="a is back at resourceVersion 2"):
        follower.relist()
