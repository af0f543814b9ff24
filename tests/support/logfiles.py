"""Logs in files, as kubectl and `kubefold export` write them.

watch_file(tmp_path / "events.json", ("ADDED", job), ("DELETED", job))
export_file(tmp_path / "log.jsonl", added(job, at=0), deleted(job, at=60), cluster="east")
export_file(tmp_path / "log.jsonl", *WorkloadWatcher().list([job]))
"""

import json
from itertools import count

from streams.files.log import write_records
from streams.rules import Rules
from streams.sequence import records
from streams.systems.kueue import WORKLOAD
from tests.support.folding import START, to_records
from tests.support.kueue import changed


def watch_events(*events):
    """(type, object) pairs as watch events, with rising resourceVersions."""
    return [
        {"type": type, "object": changed(obj, metadata={"resourceVersion": str(rv)})}
        for rv, (type, obj) in enumerate(events, 1)
    ]


def json_lines(documents):
    return "".join(json.dumps(each, separators=(",", ":"), ensure_ascii=False) + "\n" for each in documents)


def watch_file(path, *events):
    path.write_text(json_lines(watch_events(*events)))
    return path


def export_file(path, *events, cluster=""):
    write_records(path, to_records(events, Rules(), cluster))
    return path


class WorkloadWatcher:
    """The records that a watcher of Workloads writes. Times are seconds after START."""

    def __init__(self):
        self._rv, self._lists = 0, count()

    def list(self, workloads, at=0, gap=False):
        self._rv += 1
        ours = {**_header(at), "list": f"list-{next(self._lists)}"}
        return [
            records.ListStart(**ours, kind=WORKLOAD.id, resource="workloads", epoch=1, rv=self._rv, gap=gap),
            *(self._record(records.Listed, each, at, list=ours["list"]) for each in workloads),
            records.ListEnd(**ours, count=len(workloads)),
        ]

    def event(self, record_type, workload, at):
        self._rv += 1
        return self._record(record_type, workload, at, epoch=1, prev=self._rv - 1)

    def heartbeats(self, since, until, state="watching"):
        made = []
        for at in range(since, until + 1, 60):
            current = START + at * 1000 if state == "watching" else 0
            status = records.SourceStatus(WORKLOAD.id, "workloads", state, "", 1, self._rv, self._rv, current)
            made.append(records.Heartbeat(**_header(at), sources=(status,)))
        return made

    def _record(self, record_type, workload, at, **fields):
        workload = changed(workload, metadata={"resourceVersion": str(self._rv)})
        return next(to_records([(record_type, workload, at, fields)], Rules()))


def _header(at):
    return {"v": 1, "cluster": "", "system": "kueue", "time": START + at * 1000}
