"""Which of the wanted kinds a cluster serves, and where."""

import logging
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streams.api.system import AnyKind, System
from streams.sequence.records import SourceState
from streams.watch.api import Api, ApiError

log = logging.getLogger(__name__)

_POLL_SECONDS = 3  # for groups in which something is missing
_FULL_SECONDS = 60  # for the others, which may gain a better version


class Resource(NamedTuple):
    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, scope: str) -> str:
        namespace = f"/namespaces/{scope}" if scope else ""
        return f"{'/apis' if self.group else '/api'}/{self.api_version}{namespace}/{self.plural}"


Catalogue = Mapping[str, Sequence[Resource] | None]
"""API group -> its resources, the server's preferred version first; None while that cannot be told."""


@dataclass(frozen=True)
class Served:
    kind: AnyKind
    resource: Resource
    needed: bool = True  # False while the kind that it requires is missing
    optional: bool = False  # It is no fault if the watcher may not read it.


@dataclass(frozen=True)
class Missing:
    state: SourceState
    reason: str


ABSENT = Missing("absent", "it is not installed")
MOVED = Missing("absent", "it is now watched in another version")
UNKNOWN = Missing("unreachable", "the API server cannot tell yet whether it is installed")


def resource_name(kind: AnyKind, plural: str) -> str:
    """For the label `resource`, as kubectl would take it."""
    return ".".join(filter(None, (plural, kind.versions[0] if kind.per_version else "", kind.group)))


def groups_of(system: System) -> set[str]:
    kinds = [*system.kinds, *(kind.requires for kind in system.kinds if kind.requires)]
    return {*system.wildcard_groups, *(kind.group for kind in kinds)}


def resolve(system: System, catalogue: Catalogue) -> dict[str, Served | Missing]:
    """By `Kind.id`: each declared kind, and those that wildcards find."""
    candidates: dict[str, list[Served]] = {}
    for resource in (each for group in groups_of(system) for each in catalogue[group] or ()):
        if kind := system.match(resource.group, resource.version, resource.kind):
            needed = not kind.requires or bool(_versions(kind.requires, catalogue))
            # Every number is right without Namespaces, unless configured metrics read them.
            optional = kind.id == "Namespace" and not any(guest.host.id == kind.id for guest in system.guests)
            candidates.setdefault(kind.id, []).append(Served(kind, resource, needed, optional))
    found: dict[str, Served | Missing] = {kind.id: _why_missing(kind, catalogue) for kind in system.kinds}
    return found | {kind_id: min(served, key=_rank) for kind_id, served in candidates.items()}


def why_lost(system: System, kind: AnyKind, catalogue: Catalogue) -> Missing:
    """For a kind that a wildcard once found, and `resolve` no longer does."""
    if any(system.match(kind.group, version, kind.name) for version in _versions(kind, catalogue)):
        return MOVED
    return _why_missing(kind, catalogue)


def _rank(served: Served) -> int:
    versions, version = served.kind.versions, served.resource.version
    return versions.index(version) if version in versions else len(versions)


def _versions(kind: AnyKind, catalogue: Catalogue) -> list[str]:
    return [each.version for each in catalogue.get(kind.group) or () if each.kind == kind.name]


def _why_missing(kind: AnyKind, catalogue: Catalogue) -> Missing:
    if versions := _versions(kind, catalogue):
        return Missing("unsupported", f"it is served as {', '.join(versions)}, not as {' or '.join(kind.versions)}")
    return UNKNOWN if catalogue[kind.group] is None else ABSENT


class Discovery:
    def __init__(self, api: Api, systems: Collection[System]) -> None:
        self._api = api
        self._systems = systems
        self._catalogue: dict[str, Sequence[Resource] | None] = dict.fromkeys(
            group for system in systems for group in groups_of(system)
        )
        self._doubted = threading.Event()

    def doubt(self) -> None:
        """A resource was not where it should be."""
        self._doubted.set()

    def catalogues(self, stop: threading.Event) -> Iterator[Catalogue]:
        """One every few seconds."""
        full_due = 0.0
        while not stop.is_set():
            full = self._doubted.is_set() or time.monotonic() > full_due
            if full:
                self._doubted.clear()
                full_due = time.monotonic() + _FULL_SECONDS
            changes = self._changes(set(self._catalogue) if full else self._open_groups())
            self._catalogue = self._catalogue | changes
            yield self._catalogue
            stop.wait(0.5)
            self._doubted.wait(_POLL_SECONDS - 0.5)

    def _open_groups(self) -> set[str]:
        """Where a kind that is waited for may appear."""
        groups = {group for group, resources in self._catalogue.items() if resources is None}
        for system in self._systems:
            found = resolve(system, self._catalogue)
            groups.update(system.wildcard_groups)
            groups.update(kind.group for kind in system.kinds if isinstance(found[kind.id], Missing))
        return groups

    def _changes(self, groups: set[str]) -> dict[str, Sequence[Resource] | None]:
        """An absence deletes objects, so it is believed only from a ready server, and on a second look."""
        found = self._read(groups)
        doubtful, lost = set(), False
        for group, resources in found.items():
            before = self._catalogue[group]
            if before is None or not set(before) <= set(resources):
                doubtful.add(group)
                lost = lost or before is not None
        if doubtful:
            if lost:
                time.sleep(1)  # Replicas of the API server learn of a change at slightly different times.
            confirmed = self._read(doubtful) if self._api.is_ready() else {}
            found = {
                group: each for group, each in found.items() if group not in doubtful or confirmed.get(group) == each
            }
        return {group: resources for group, resources in found.items() if resources != self._catalogue[group]}

    def _read(self, groups: set[str]) -> dict[str, list[Resource]]:
        """Leaves out the groups that gave no full answer, such as an aggregated API that is down."""
        try:
            served = self._api.get("/apis")["groups"] if groups else ()
        except ApiError as error:
            log.debug("API discovery failed: %s", error)
            return {}
        versions = {"": ["v1"]} | {each["name"]: [one["version"] for one in each["versions"]] for each in served}
        found = {}
        for group in groups:
            try:
                found[group] = [each for version in versions.get(group, ()) for each in self._list(group, version)]
            except ApiError as error:
                log.debug("API discovery of %s failed: %s", group, error)
        return found

    def _list(self, group: str, version: str) -> list[Resource]:
        served = self._api.get(f"/apis/{group}/{version}" if group else f"/api/{version}")["resources"]
        return sorted(
            Resource(group, version, each["kind"], each["name"], each["namespaced"])
            for each in served
            if "/" not in each["name"] and "watch" in (each.get("verbs") or ())
        )
