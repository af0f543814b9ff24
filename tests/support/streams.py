"""Scripted watch streams of Experiments: the records that a watcher would write, with their cursors.

watcher = ScriptedWatcher()
fold(*watcher.list(10, [experiment("a")]), watcher.event(Added, 11, experiment("b")))
"""

import copy
from itertools import count

from streams.sequence import codec, records
from streams.systems.katib import EXPERIMENT
from tests.support.folding import START

RESOURCE = "experiments.kubeflow.org"
_list_ids = count()


class ScriptedWatcher:
    def __init__(self, cluster="", epoch=START, scope="", namespaces=()):
        self.cluster, self.epoch, self.scope, self.namespaces = cluster, epoch, scope, namespaces
        self.cursor = 0
        self.time = START

    def list(self, rv, changed, unchanged=(), *, gap=False, restored=False):
        """Objects in `changed` come with their bodies. Each is at its own resourceVersion, or else at `rv`."""
        restores = self.epoch if restored else 0
        if restored:
            self.epoch, self.cursor = self.epoch + 1000, 0
        ours = {**self._header(), "list": f"list-{next(_list_ids)}"}
        start = records.ListStart(
            **ours,
            kind=EXPERIMENT.id,
            resource=RESOURCE,
            scope=self.scope,
            namespaces=self.namespaces,
            epoch=self.epoch,
            restores=restores,
            prev=self.cursor,
            rv=rv,
            gap=gap,
        )
        self.cursor = rv
        return [
            start,
            *(records.Listed(**ours, **_about(obj, obj["metadata"].get("resourceVersion", rv))) for obj in changed),
            records.Unchanged(**ours, names=tuple(_about(obj, 0)["name"] for obj in unchanged)),
            records.ListEnd(**ours, count=len(changed) + len(unchanged)),
        ]

    def event(self, record_type, rv, obj):
        prev, self.cursor = self.cursor, rv
        return record_type(**self._header(), **_about(obj, rv), scope=self.scope, epoch=self.epoch, prev=prev)

    def heartbeat(self, after=15, rv=None, state="watching"):
        self.time += after * 1000
        prev, self.cursor = self.cursor, rv or self.cursor
        status = records.SourceStatus(
            EXPERIMENT.id, RESOURCE, state, self.scope, self.epoch, prev, self.cursor, self.time * (state == "watching")
        )
        return records.Heartbeat(**self._header(), sources=(status,))

    def _header(self):
        return {"v": 1, "cluster": self.cluster, "system": "katib", "time": self.time}


def _about(obj, rv):
    metadata = obj["metadata"]
    return {
        "kind": EXPERIMENT.id,
        "name": codec.object_name(metadata["namespace"], metadata["name"]),
        "uid": metadata["uid"],
        "rv": int(rv),
        "object": codec.encode_object(EXPERIMENT.store(copy.deepcopy(obj))),
    }
