"""The positions topic, as one cluster's watcher finds it at its start and writes it from then on."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Self, TypeVar
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from streams.errors import UserError
from streams.kafka import chunks
from streams.kafka.connection import Connection
from streams.kafka.reader import Reader
from streams.sequence import codec
from streams.watch.formats import Binding, KnownObjects, Position, StreamPosition

log = logging.getLogger(__name__)

Stored = tuple[bytes, bytes | None]
T = TypeVar("T")


class Positions:
    def __init__(self, cluster: str, stored: Mapping[bytes, bytes]) -> None:
        """`stored` is in the order of writing."""
        self.cluster = cluster
        self._binding_key = _key("binding", cluster)
        self._binding = stored.get(self._binding_key)
        self._positions = {
            key: _decode(value, Position)
            for key, value in stored.items()
            if key.startswith(_key("position", cluster, ""))
        }
        self._known = {key: value for key, value in stored.items() if key.startswith(_key("known", cluster, ""))}

    @classmethod
    def read(cls, connection: Connection, cluster: str) -> Self:
        with Reader(connection) as reader:
            return cls(cluster, reader.latest(connection.layout.positions))

    def binding(self) -> Binding | None:
        return _decode(self._binding, Binding) if self._binding else None

    def binding_record(self, binding: Binding) -> Stored:
        return self._binding_key, msgspec.json.encode(binding)

    def epochs(self) -> set[int]:
        """All that the cluster's watchers are known to use."""
        found = {each.epoch for position in self._positions.values() if position for each in position.streams}
        return (found | {binding.epoch} if (binding := self.binding()) else found) - {0}

    def of_system(self, system: str, shape: str, topic_id: str) -> "SystemPositions":
        positions, known = _key("position", self.cluster, system, ""), _key("known", self.cluster, system, "")
        return SystemPositions(
            (self.cluster, system, shape),
            topic_id,
            {key: found for key, found in self._positions.items() if key.startswith(positions)},
            chunks.Values((key, self._known.pop(key)) for key in list(self._known) if key.startswith(known)),
        )


class SystemPositions:
    """Its methods give the records to store. They must not be written before the records that they speak of."""

    def __init__(
        self, owner: tuple[str, str, str], topic_id: str, found: Mapping[bytes, Position | None], known: chunks.Values
    ) -> None:
        self.topic_id = topic_id
        # Those of every shape, the latest last.
        self.found = [position for position in found.values() if position and position.topic_id == topic_id]
        self._key = _key("position", *owner)
        self._known_prefix = " ".join(("known", *owner, ""))
        self._known = known
        useless = [name for name in known.names() if not name.startswith(self._known_prefix)]
        self._obsolete = [key for key in found if key != self._key] + [key for n in useless for key in known.keys(n)]
        self._known_keys: dict[str, list[bytes]] = {}
        for name in set(known.names()).difference(useless):
            self._known_keys.setdefault(name.rpartition(" ")[0], []).extend(known.keys(name))

    def position_records(self, position: Position) -> Iterator[Stored]:
        """It takes the place of all that were found. A watcher that still runs stores its own again."""
        yield self._key, msgspec.json.encode(position)
        while self._obsolete:
            yield self._obsolete.pop(), None

    def take_known(self, stream: StreamPosition) -> KnownObjects | None:
        keys = self._known_keys.get(self._known_name(stream), [])
        names = [name for name in set(map(chunks.name_of, keys)) if self._known.is_complete(name)]
        found = filter(None, map(self._read_known, names))
        ours = [each for each in found if (each.topic_id, each.epoch) == (self.topic_id, stream.epoch)]
        for key in keys:
            self._known.put(key, None)
        # Only up to the position has the log been checked.
        return max((each for each in ours if each.rv <= stream.rv), key=lambda each: each.rv, default=None)

    def known_records(self, stream: StreamPosition, whole_at: int, objects: dict[str, int]) -> list[Stored]:
        """The new value, and then the deletion of the old."""
        known = KnownObjects(
            v=1, topic_id=self.topic_id, epoch=stream.epoch, rv=stream.rv, whole_at=whole_at, objects=objects
        )
        name = self._known_name(stream)
        new = chunks.split(f"{name} {uuid4().hex[:12]}", [msgspec.json.encode(known)]) if whole_at or objects else []
        old, self._known_keys[name] = self._known_keys.get(name, []), [key for key, _ in new]
        return [*new, *((key, None) for key in old)]

    def _known_name(self, stream: StreamPosition) -> str:
        return f"{self._known_prefix}{stream.kind} {stream.scope}"

    def _read_known(self, name: str) -> KnownObjects | None:
        try:
            return _decode(self._known.read(name), KnownObjects)
        except codec.NewerFormat:
            raise
        except UserError:  # It is damaged. Without it, a list only sends more bodies.
            return None


def furthest(positions: Sequence[Position]) -> dict[tuple[str, str], StreamPosition]:
    """Where each stream resumes, by kind and scope: as far as a watcher of any shape has got. The latest is last."""
    by_kind: dict[str, list[dict[str, StreamPosition]]] = {}
    for position in reversed(positions):
        for kind in {each.kind for each in position.streams}:
            by_kind.setdefault(kind, []).append({each.scope: each for each in position.streams if each.kind == kind})
    resumed = {}
    for kind, views in by_kind.items():
        # A watcher of other namespaces has made the sequencer let go of some of these.
        scopes_differ = any(view.keys() != views[0].keys() for view in views)
        for scope in views[0]:
            latest_first = [view[scope] for view in views if scope in view]
            best = max(latest_first, key=lambda each: (each.epoch, each.rv))
            # The watcher that stored it knew nothing of what those who stored theirs later had logged.
            later = {
                each.shape: each.rv for each in latest_first[: latest_first.index(best)] if each.epoch == best.epoch
            }
            resumed[kind, scope] = replace(best, relist=best.relist or scopes_differ, others=later | best.others)
    return resumed


def _key(*parts: str) -> bytes:
    return " ".join(parts).encode()


def _decode(value: bytes, expected: type[T]) -> T | None:
    try:
        return codec.decode_as(value, expected)
    except ValueError as error:
        log.warning("a stored %s cannot be read, and is done without: %s", expected.__name__, error)
        return None
