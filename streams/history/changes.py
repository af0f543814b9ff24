"""The changes of one object, in order."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

import orjson

from streams.api.system import System
from streams.errors import UserError
from streams.files.redactor import Redactor
from streams.history.timeline import timestamp
from streams.sequence.changes import ENDS, Change, Gap

_VERSION = re.compile(r"v\d\w*")
_DESCRIPTIONS = {
    "LISTED": ("SEEN", "in a list"),
    "REFRESHED": ("SEEN", "with other fields"),
    "RESTORED": ("SEEN", "in the snapshot: earlier changes were trimmed"),
    "VANISHED": ("DELETED", "at some time before: it was found to be gone"),
    "UNWATCHED": ("UNWATCHED", "the log follows it no further"),
}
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


class ObjectHistory:
    """`kind` is written as for kubectl: pod, Pods, workloads.kueue.x-k8s.io. Without a namespace, any will do."""

    def __init__(self, systems: Mapping[str, System], kind: str, name: str, namespace: str | None) -> None:
        self._systems, self._kind, self._name, self._namespace = systems, kind.lower(), name, namespace
        self._redactor = Redactor(systems)
        self._lives: dict[tuple[str, str, str, str], list[Version]] = {}  # by system, cluster, kind and name
        self.spellings: dict[tuple[str, str], set[str]] = {}  # of each system's kinds that the log has

    def lives(self, changes: Iterable[Change | Gap]) -> dict[Subject, list[Version]]:
        for each in changes:
            if isinstance(each, Gap):
                self._note_gap(each)
            elif self._is_wanted(each):
                self._note_change(each)
        found: dict[Subject, list[Version]] = {}
        # An object may be logged for a built-in system, and again with fewer fields for custom metrics.
        for (_, cluster, kind, name), life in sorted(self._lives.items(), key=lambda item: item[0][0] == "custom"):
            found.setdefault(Subject(cluster, ".".join(filter(None, name_and_group(kind))), name), life)
        return dict(sorted(found.items()))

    def _is_wanted(self, change: Change) -> bool:
        key = change.system, change.kind
        if change.system not in self._systems:  # Only its plug-in knows which fields to show.
            return False
        if key not in self.spellings:
            kind = self._systems[change.system].kind(change.kind)
            self.spellings[key] = spellings(change.kind, kind.plural if kind else "")
        namespace, _, name = change.name.rpartition("/")
        in_namespace = not namespace or self._namespace in (None, namespace)
        return name == self._name and in_namespace and self._kind in self.spellings[key]

    def _note_change(self, change: Change) -> None:
        life = self._lives.setdefault((change.system, change.cluster, change.kind, change.name), [])
        if change.type in ("VANISHED", "UNWATCHED") and life:
            kept = life[-1].object
        else:
            body = bytes(change.object) or b"{}"
            kept = self._redactor.kept_of(change.system, change.kind, body, change.fields) or {}
        if change.first or change.type in ENDS or not life or life[-1].object != kept:
            life.append(Version(change.time, *_DESCRIPTIONS.get(change.type, (change.type, "")), kept))

    def _note_gap(self, gap: Gap) -> None:
        for (*stream, name), life in self._lives.items():
            watched = stream == [gap.system, gap.cluster, gap.kind] and gap.scope in ("", name.partition("/")[0])
            if watched and life[-1].type not in ENDS:
                note = f"changes since {timestamp(gap.since)} may be missing"
                life.append(Version(gap.until, "GAP", note, life[-1].object))


def name_and_group(kind_id: str) -> tuple[str, str]:
    """An id is GROUP/KIND or GROUP/VERSION/KIND, and the core group has no name."""
    *before, name = kind_id.split("/")
    return name, before[0] if before and (len(before) > 1 or not _VERSION.fullmatch(before[0])) else ""


def spellings(kind_id: str, plural: str) -> set[str]:
    name, group = name_and_group(kind_id)
    names = {name.lower(), plural or f"{name.lower()}s", _SHORT_NAMES.get(name, name.lower())}
    return names | {f"{each}.{group}" for each in names if group}


def unknown_kind(kind: str, known: Iterable[str]) -> UserError:
    near = get_close_matches(kind.lower(), sorted(known), 1)
    hint = f"did you mean {near[0]}?" if near else "write its full name, and give the --config for one of your own"
    return UserError(f"the log has no kind {kind}: {hint}")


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
