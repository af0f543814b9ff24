"""The changes of one object, in order."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import orjson

from streams.api.system import AnyKind, System
from streams.files.redactor import Redactor
from streams.fold.objects import Change
from streams.fold.shard import Observer, Shard
from streams.fold.state import State
from streams.history.timeline import timestamp
from streams.sequence import records
from streams.sequence.records import Record, Source

_SHORT_NAMES = {"Pod": "po", "Node": "no", "Workload": "wl", "ClusterQueue": "cq", "LocalQueue": "lq"}
_SHOWN_ELSEWHERE = ("apiVersion", "kind", *(f"metadata.{key}" for key in ("name", "namespace", "resourceVersion")))


class Subject(NamedTuple):
    cluster: str
    kind: str
    name: str


class Version(NamedTuple):
    time: int
    type: str
    note: str
    object: dict[str, Any]


class ObjectHistory(Observer):
    """`kind` is written as for kubectl: pod, Pods, workloads.kueue.x-k8s.io. Without a namespace, any will do."""

    def __init__(self, systems: Mapping[str, System], kind: str, name: str, namespace: str | None) -> None:
        self._systems, self._kind, self._name, self._namespace = systems, kind.lower(), name, namespace
        self._redactor = Redactor(systems)
        self._record: Record | None = None
        self._lives: dict[tuple[Shard, AnyKind, str], list[Version]] = {}
        self.kinds: dict[AnyKind, bool] = {}  # all that the log has, and whether `kind` names them

    def lives(self, log: Iterable[Record]) -> dict[Subject, list[Version]]:
        State(self._systems, self).fold(self._noting(log))
        found: dict[Subject, list[Version]] = {}
        # An object may be logged for a built-in system, and again with fewer fields for custom metrics.
        for (shard, kind, name), life in sorted(
            self._lives.items(), key=lambda item: item[0][0].system.name == "custom"
        ):
            found.setdefault(Subject(shard.cluster, ".".join(filter(None, _name_and_group(kind))), name), life)
        return dict(sorted(found.items()))

    def changed(self, shard: Shard, change: Change) -> None:
        kind = change.kind
        if kind not in self.kinds:
            self.kinds[kind] = self._kind in spellings(kind)
        namespace, _, name = change.name.rpartition("/")
        if name != self._name or not self.kinds[kind] or (namespace and self._namespace not in (None, namespace)):
            return
        life = self._lives.setdefault((shard, kind, change.name), [])
        entry = change.after or change.before
        record = shard.overdue or self._record
        if entry is None or (change.after and change.counted and type(record) is records.Deleted):
            return  # The deletion that follows has this last state.
        kept = self._redactor.kept_of(shard.system.name, shard.cluster, kind.id, entry.body, entry.kept) or {}
        if change.after is None or not life or life[-1].object != kept or life[-1].type == "DELETED":
            life.append(Version(shard.clock.now, *_describe(change, record), kept))

    def gap(self, shard: Shard, source: Source, since: int) -> None:
        for (owner, kind, name), life in self._lives.items():
            watched = owner is shard and kind.id == source.kind and source.scope in ("", name.partition("/")[0])
            if watched and life and name in shard.objects[kind.id].entries:
                life.append(
                    Version(shard.clock.now, "GAP", f"changes since {timestamp(since)} may be missing", life[-1].object)
                )

    def _noting(self, log: Iterable[Record]) -> Iterator[Record]:
        for record in log:
            self._record = record
            if type(record) in (records.ListStart, records.Snapshot):
                self._redactor.note(record)
            yield record


def _describe(change: Change, record: Record | None) -> tuple[str, str]:
    if change.after is None:
        if not change.counted:
            return "UNWATCHED", "the log follows it no further"
        reported = type(record) is records.Deleted and change.before and change.before.is_same_object(record.uid)
        return "DELETED", "" if reported else "at some time before: it was found to be gone"
    match record:
        case records.Restored():
            return "SEEN", "in the snapshot: earlier changes were trimmed"
        case records.ListEnd():
            return "SEEN", "in a list"
        case _ if change.before and not change.counted:
            return "SEEN", "with other fields"
        case records.Added():
            return "ADDED", ""
        case records.Modified():
            return "MODIFIED", ""
    return "SEEN", ""


def _name_and_group(kind: AnyKind) -> tuple[str, str]:
    """Of a kind that these rules do not read, the name is its whole id."""
    *before, name = kind.name.split("/")
    return name, kind.group or (before[0] if before and "." in before[0] else "")


def spellings(kind: AnyKind) -> set[str]:
    name, group = _name_and_group(kind)
    names = {name.lower(), kind.plural or f"{name.lower()}s", _SHORT_NAMES.get(name, name.lower())}
    return names | {f"{each}.{group}" for each in names if group}


def differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    old, new = dict(_fields(before, "")), dict(_fields(after, ""))
    for path in sorted((old.keys() | new.keys()).difference(_SHOWN_ELSEWHERE)):
        if path not in old:
            yield f"+ {path}: {new[path]}"
        elif path not in new:
            yield f"- {path}: {old[path]}"
        elif old[path] != new[path]:
            yield f"~ {path}: {old[path]} -> {new[path]}"


def _fields(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        # Conditions and containers keep their names when they change places.
        names = [item.get("type") or item.get("name") if isinstance(item, dict) else None for item in value]
        named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
        for index, (name, item) in enumerate(zip(names, value, strict=True)):
            if named:
                item = {key: each for key, each in item.items() if key not in ("type", "name") or each != name} or item
            yield from _fields(item, f"{path}[{name if named else index}]")
    elif value is not None:
        yield path, orjson.dumps(value).decode()
