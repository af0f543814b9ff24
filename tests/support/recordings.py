"""Recordings of real controllers: the watch events of a run, and what the controller exported after each step.

Each line of tests/data/SYSTEM/controller.jsonl.gz is one step: {"step": NAME, "events": [...], "samples": {...}}.
"""

import gzip
from pathlib import Path

import orjson

from streams.rules import Rules
from streams.sequence import records
from tests.support.folding import START, added, deleted, fold, modified

_EVENTS = {"ADDED": added, "MODIFIED": modified, "DELETED": deleted}


def empty_lists(system):
    """The records with which a watcher begins on an empty cluster. Events with `epoch=1` continue them."""
    common = {"v": 1, "cluster": "", "system": system, "time": START}
    for kind in Rules().systems[system].kinds:
        yield records.ListStart(**common, list=kind.id, kind=kind.id, resource=kind.plural, epoch=1, rv=0)
        yield records.ListEnd(**common, list=kind.id, count=0)


def replay(system, only):
    """For each step: its name, the controller's series, and ours that start with `only`."""
    recording = Path(__file__).parents[1] / "data" / system / "controller.jsonl.gz"
    events = list(empty_lists(system))
    for step in map(orjson.loads, gzip.decompress(recording.read_bytes()).splitlines()):
        events += [_EVENTS[event["type"]](event["object"], epoch=1) for event in step["events"]]
        yield step["step"], {name: float(value) for name, value in step["samples"].items()}, fold(*events, only=only)


def new_differences(steps):
    """{step: {series: (theirs, ours)}}, naming a difference only in the step in which it arises or changes."""
    found, known = {}, {}
    for step, theirs, ours in steps:
        now = {name: (theirs.get(name), ours.get(name)) for name in theirs | ours if theirs.get(name) != ours.get(name)}
        if new := {name: values for name, values in now.items() if known.get(name) != values}:
            found[step] = new
        known = now
    return found
