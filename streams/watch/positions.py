"""The positions topic, as one cluster's watcher finds it at its start and writes it from then on."""

import logging
from collections.abc import Iterator, Mapping
from typing import TypeVar
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from streams.errors import UserError
from streams.kafka import chunks
from streams.kafka.connection import Connection
from streams.kafka.events import KafkaLog, decode_messages
from streams.sequence import codec, records
from streams.sequence.partitions import place_of
from streams.watch.formats import Binding, KnownObjects, Position, StreamPosition

log = logging.getLogger(__name__)

Stored = tuple[bytes, bytes | None]
T = TypeVar("T")
_TAIL_RECORDS = 2000


class Positions:
    def __init__(self, cluster: str, stored: Mapping[bytes, bytes]) -> None:
        self.cluster = cluster
        self._binding_key = _key("binding", cluster)
        self._binding = stored.get(self._binding_key)
        self._positions = {
            key: _decode(value, Position)
            for key, value in stored.items()
            if key.startswith(_key("position", cluster, ""))
        }
        self._known = {key: value for key, value in stored.items() if key.startswith(_key("known", cluster, ""))}

    def binding(self) -> Binding | None:
        return _decode(self._binding, Binding) if self._binding else None

    def binding_record(self, binding: Binding) -> Stored:
        return self._binding_key, msgspec.json.encode(binding)

    def latest_epoch(self) -> int:
        return max((each.epoch for found in self._positions.values() if found for each in found.streams), default=0)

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
        self._key = _key("position", *owner)
        self._known_prefix = " ".join(("known", *owner, ""))
        self._topic_id = topic_id
        self._known = known
        self._last: Position | None = None
        valid = {key: position for key, position in found.items() if position and position.topic_id == topic_id}
        self.has_run_before = bool(valid)
        # A watcher of another shape may have changed what the log holds, so its mere presence forbids resuming.
        resumable = list(valid) == [self._key] and all(found.values())
        streams = sorted((each for position in valid.values() for each in position.streams), key=_progress)
        self.streams = {(each.kind, each.scope): each if resumable else replace(each, relist=True) for each in streams}
        useless = [name for name in known.names() if not (resumable and name.startswith(self._known_prefix))]
        self._obsolete = [key for key in found if key != self._key] + [key for n in useless for key in known.keys(n)]
        self._known_keys: dict[str, list[bytes]] = {}
        for name in set(known.names()).difference(useless):
            self._known_keys.setdefault(name.rpartition(" ")[0], []).extend(known.keys(name))

    def position_records(self, streams: tuple[StreamPosition, ...], *, always: bool = False) -> Iterator[Stored]:
        position = Position(v=1, topic_id=self._topic_id, streams=streams)
        if always or position != self._last:
            self._last = position
            yield self._key, msgspec.json.encode(position)
        while self._obsolete:
            yield self._obsolete.pop(), None

    def take_known(self, stream: StreamPosition) -> KnownObjects | None:
        keys = self._known_keys.get(self._known_name(stream), [])
        names = [name for name in set(map(chunks.name_of, keys)) if self._known.is_complete(name)]
        found = filter(None, map(self._read_known, names))
        usable = [each for each in found if (each.topic_id, each.epoch) == (self._topic_id, stream.epoch)]
        for key in keys:
            self._known.put(key, None)
        return max(usable, key=lambda each: each.rv, default=None)

    def known_records(self, stream: StreamPosition, whole_at: int, objects: dict[str, int]) -> list[Stored]:
        """The new value, and then the deletion of the old."""
        known = KnownObjects(
            v=1, topic_id=self._topic_id, epoch=stream.epoch, rv=stream.rv, whole_at=whole_at, objects=objects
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
        except UserError:  # Damaged. Without it, a list only sends more bodies.
            return None


def last_logged(connection: Connection, cluster: str, system: str, stream: StreamPosition, ended_epoch: int) -> int:
    """The stream's latest rv in the log itself, which after a crash is ahead of the stored position."""
    place, rv, first_epoch = place_of(system, cluster), stream.rv, stream.epoch or ended_epoch + 1
    with KafkaLog(connection, [system]) as kafka_log:
        span = kafka_log.spans[place]
        for end in range(span.end, span.start, -_TAIL_RECORDS):
            batches = kafka_log.messages(place, max(end - _TAIL_RECORDS, span.start), end)
            ours = [each for batch in batches for each in decode_messages(place, batch) if each.cluster == cluster]
            statuses = [each for record in ours if isinstance(record, records.Heartbeat) for each in record.sources]
            moves = [record for record in ours if isinstance(record, records.Event | records.ListStart)]
            seen = [(each.kind, each.epoch, each.rv) for each in statuses]
            seen += [(each.kind, each.epoch, each.rv) for each in moves]
            rv = max([rv, *(at for kind, epoch, at in seen if kind == stream.kind and epoch >= first_epoch)])
            # A first list that no position tells of is at the log's end, if there is one at all.
            if not stream.epoch or any(each.kind == stream.kind for each in statuses):
                break
    return rv


def _progress(stream: StreamPosition) -> tuple[int, int]:
    return stream.epoch, stream.rv


def _key(*parts: str) -> bytes:
    return " ".join(parts).encode()


def _decode(value: bytes, expected: type[T]) -> T | None:
    try:
        return codec.decode_as(value, expected)
    except ValueError as error:
        log.warning("a stored %s cannot be read, and is done without: %s", expected.__name__, error)
        return None
