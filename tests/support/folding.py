"""Events in, exposition out.

    assert fold(added(experiment), deleted(experiment)) == {'katib_experiment_created_total{namespace="a"}': 1, ...}

`fold` takes objects as the API server has them, and passes them through the real redaction and record
format. It also folds them by three other roads (settled after each event, through a checkpoint, through
a snapshot) and asserts that all four give the same bytes, so every test of a system proves that too.
"""

import copy
from itertools import count

from streams.exposition.lines import patches
from streams.exposition.tables import Export, Table, render, table_of
from streams.fold import checkpoint
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.rules import Rules
from streams.sequence import codec, records

START = 1_767_225_600_000  # 2026-01-01T00:00:00Z


def _event(record_type):
    def make(obj, at=None, **fields):
        """`at` is in seconds after START; by default time stands still."""
        return record_type, copy.deepcopy(obj), at, fields

    return make


added, modified, deleted, seen = map(_event, (records.Added, records.Modified, records.Deleted, records.Seen))


def heartbeat(system, at):
    """Lets time pass, to `at` seconds after START."""
    return records.Heartbeat(v=1, cluster="", system=system, time=START + round(at * 1000))


def to_records(events, rules, cluster=""):
    """Ready-made records pass through. Objects get rising resourceVersions, unless they have their own."""
    versions, time = count(1), START
    logged_once = {guest.id for system in rules.systems.values() for guest in system.guests}
    for event in events:
        if isinstance(event, records.Record):
            yield event
            continue
        record_type, obj, at, fields = event
        time = time if at is None else START + round(at * 1000)
        group, _, version = obj["apiVersion"].rpartition("/")
        metadata = obj["metadata"]
        rv = int(metadata.get("resourceVersion", next(versions)))
        matches = [(name, system.match(group, version, obj["kind"])) for name, system in rules.systems.items()]
        assert any(kind for _, kind in matches), f"no system folds {obj['apiVersion']} {obj['kind']}"
        for name, kind in matches:
            if kind and not (name == "custom" and kind.id in logged_once):
                yield record_type(
                    v=1,
                    cluster=cluster,
                    system=name,
                    time=time,
                    kind=kind.id,
                    name=codec.object_name(metadata.get("namespace", ""), metadata["name"]),
                    uid=metadata.get("uid", ""),
                    rv=rv,
                    fields=() if record_type is records.Listed or "epoch" in fields else kind.fields,
                    object=codec.encode_object(kind.store(copy.deepcopy(obj))),
                    **fields,
                )


def exposition(*events, rules=None, export=None):
    rules, export = rules or Rules(), export or Export()
    log = [codec.encode(record) for record in to_records(events, rules)]
    half = len(log) // 2

    def folded(state, lines):
        state.fold(map(codec.decode, lines))
        return state

    def text(table):
        return b"".join(render([table], export)).decode()

    at_once = text(table_of(folded(State(rules.systems), log)))

    stepped, table = State(rules.systems), Table()
    for line in log:
        table.apply(patches(folded(stepped, [line]).changes()))
    assert text(table) == at_once, "settling after each event changes the result"

    saved = checkpoint.dump(folded(State(rules.systems), log[:half]))
    resumed = folded(checkpoint.load(saved, rules.systems), log[half:])
    assert text(table_of(resumed)) == at_once, "a checkpoint changes the result"

    observed = folded(State(rules.systems, keep_objects=True), log[:half])
    trimmed = folded(State(rules.systems), [*map(codec.encode, snapshot(observed)), *log[half:]])
    assert text(table_of(trimmed)) == at_once, "a snapshot changes the result"
    return at_once


def series(text, prefix=""):
    """A scrape as {series: value}."""
    lines = [line.rpartition(" ") for line in text.split("\n") if line and not line.startswith("#")]
    found = {name: float(value) for name, _, value in lines if name.startswith(prefix)}
    assert len(found) == sum(name.startswith(prefix) for name, _, _ in lines), "a series is there twice"
    return found


def fold(*events, only="", rules=None):
    """The series whose text starts with `only`."""
    return series(exposition(*events, rules=rules), only)
