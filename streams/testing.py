"""Tests of a system: events in, series out.

Objects are given as the API server has them, and pass through the real storing of fields and the real record format.
They are also folded by three other roads (publishing after each event, through a checkpoint, through a snapshot), and
all four must give the same bytes.
"""

import copy
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple, Protocol

from streams.api.system import System
from streams.exposition.series import patches
from streams.exposition.tables import Export, Table, render, table_of
from streams.fold import checkpoint
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.rules import Rules
from streams.sequence import codec, records
from streams.sequence.records import FORMAT, ObjectRecord, Record

START = 1_767_225_600_000  # 2026-01-01T00:00:00Z


class Event(NamedTuple):
    record_type: type[ObjectRecord]
    object: dict[str, Any]
    at: float | None  # in seconds after START; None if time stands still
    more: dict[str, Any]  # for the record


class _MakesEvents(Protocol):
    def __call__(self, obj: dict[str, Any], at: float | None = None, **more: Any) -> Event: ...


def _maker(record_type: type[ObjectRecord]) -> _MakesEvents:
    return lambda obj, at=None, **more: Event(record_type, copy.deepcopy(obj), at, more)


added, modified, deleted = _maker(records.Added), _maker(records.Modified), _maker(records.Deleted)
seen = _maker(records.Seen)
"""An object that was there already, as in a first list. It counts nothing."""


def heartbeat(system: str, at: float) -> Record:
    """Lets time pass for the system of this name, to `at` seconds after START."""
    return records.Heartbeat(v=FORMAT, cluster="", system=system, time=START + round(at * 1000))


def fold(
    *events: Event | Record, system: System | None = None, only: str = "", rules: Rules | None = None
) -> dict[str, float]:
    """The series whose text starts with `only`. `system` names a plug-in that need not be installed."""
    return series(exposition(*events, rules=Rules(plugins=(system,)) if system else rules), only)


def exposition(*events: Event | Record, rules: Rules | None = None, export: Export | None = None) -> str:
    rules = rules or Rules()
    systems, log = rules.systems, [codec.encode(record) for record in to_records(events, rules)]
    first, rest = log[: len(log) // 2], log[len(log) // 2 :]

    def folded(state: State, lines: Iterable[bytes]) -> State:
        state.fold(map(codec.decode, lines))
        return state

    def text(table: Table) -> str:
        return b"".join(render([table], export or Export())).decode()

    at_once = text(table_of(folded(State(systems), log)))

    stepped, table = State(systems), Table()
    for line in log:
        table.apply(patches(folded(stepped, [line]).changes()))
    assert text(table) == at_once, "publishing after each event changes the result"

    resumed = checkpoint.load(checkpoint.dump(folded(State(systems), first)), systems)
    assert text(table_of(folded(resumed, rest))) == at_once, "a checkpoint changes the result"

    trimmed = map(codec.encode, snapshot(folded(State(systems, keep_objects=True), first)))
    assert text(table_of(folded(State(systems), [*trimmed, *rest]))) == at_once, "a snapshot changes the result"
    return at_once


def to_records(events: Iterable[Event | Record], rules: Rules, cluster: str = "") -> Iterator[Record]:
    """Ready-made records pass through. Objects get rising resourceVersions, unless they have their own."""
    versions, time = count(1), START
    logged_once = {guest.id for system in rules.systems.values() for guest in system.guests}
    for event in events:
        if isinstance(event, Record):
            yield event
            continue
        record_type, obj, at, more = event
        time = time if at is None else START + round(at * 1000)
        group, _, version = obj["apiVersion"].rpartition("/")
        metadata = obj["metadata"]
        rv = int(metadata.get("resourceVersion", next(versions)))
        kinds = {
            name: kind for name, each in rules.systems.items() if (kind := each.match(group, version, obj["kind"]))
        }
        assert kinds, f"no system folds {obj['apiVersion']} {obj['kind']}"
        for name, kind in kinds.items():
            if not (name == "custom" and kind.id in logged_once):
                yield record_type(
                    v=FORMAT,
                    cluster=cluster,
                    system=name,
                    time=time,
                    kind=kind.id,
                    name=codec.object_name(metadata.get("namespace", ""), metadata["name"]),
                    uid=metadata.get("uid", ""),
                    rv=rv,
                    # A watcher's records have their fields in its list.
                    fields=() if record_type is records.Listed or "epoch" in more else kind.fields,
                    object=codec.encode_object(kind.store(copy.deepcopy(obj))),
                    **more,
                )


def series(text: str, prefix: str = "") -> dict[str, float]:
    """A scrape as a test wants to compare it: each line's value by the rest of the line."""
    lines = [line.rpartition(" ") for line in text.split("\n") if line and not line.startswith("#")]
    found = {name: float(value) for name, _, value in lines if name.startswith(prefix)}
    assert len(found) == sum(name.startswith(prefix) for name, _, _ in lines), "a series is there twice"
    return found
