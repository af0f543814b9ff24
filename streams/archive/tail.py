"""What Kafka has that a store lacks."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from crc32c import crc32c

from streams.batches import batches
from streams.errors import UserError
from streams.kafka.events import KafkaLog, decode_messages
from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.sequence.records import Malformed, Record
from streams.store.log import StoredLog
from streams.store.manifest import Manifest, Position
from streams.store.overlap import Overlap

log = logging.getLogger(__name__)


class TrimmedTooSoon(UserError):
    """Kafka no longer has the records that come next in the store."""


class Batch(NamedTuple):
    records: list[tuple[Record, bytes]]  # each with its JSON
    position: Position | None  # the store's, once it has taken them


def topic_ids(kafka: KafkaLog, manifest: Manifest, url: str) -> dict[str, str]:
    """By system. Refuses any log but the one that the store follows: its offsets would mean something else."""
    found = {system: kafka.topic_ids[kafka.layout.events(system)] for system in kafka.layout.tables}
    for system, topic_id in found.items():
        if manifest.topic_ids.get(system, topic_id) != topic_id:
            raise UserError(
                f"the store {url} follows another log than the topics {kafka.layout.prefix}.* at this broker: "
                "name another --store or --topic-prefix. If you have filled these topics from the store, "
                "run `kubefold archive --once --new-log`"
            )
    return found


def unread(kafka: KafkaLog, stored: StoredLog, place: Place) -> Iterator[Batch]:
    span, partition = kafka.spans[place], stored.manifest.partition(place)
    position = partition.position
    if position and position.offset < span.start:
        raise TrimmedTooSoon(
            f"offsets {position.offset} to {span.start - 1} of {kafka.layout.events(place.system)} partition "
            f"{place.partition} were trimmed before the store had them: give `kubefold archive` the file that "
            "`trim` wrote, or use a new store"
        )
    if position and position.offset == span.end:
        return
    if position and is_intact(kafka, place, position):
        yield from _batches(kafka, place, position.offset)
    elif not partition.last:
        yield from _from_origin(kafka, place)
    else:
        if position:
            log.warning("Kafka has lost records of %s that the store keeps: looking for where they part", place)
        # The store has a past from files or from another log, so offsets say nothing. The records are compared.
        overlap, position = Overlap(stored), None
        for records, position in _from_origin(kafka, place):  # noqa: B007
            yield Batch([each for each in records if not overlap.has(place, each[0])], None)
        yield Batch([], position)


def is_intact(kafka: KafkaLog, place: Place, position: Position) -> bool:
    """Whether Kafka still has what the store took from it. After a power cut it may use offsets a second time."""
    span = kafka.spans[place]
    if not span.start < position.offset <= span.end:
        return position.offset == span.start
    last = [message for batch in kafka.messages(place, position.offset - 1, position.offset) for message in batch]
    return bool(last) and _after(last[0]) == position


def _from_origin(kafka: KafkaLog, place: Place) -> Iterator[Batch]:
    start, restored = kafka.origin(place)
    for page in batches(restored, 1000):
        yield Batch([(record, codec.encode(record)) for record in page], None)
    if start:
        before = kafka.messages(place, max(start - 1, kafka.spans[place].start), start)
        yield Batch([], next((_after(batch[0]) for batch in list(before)), Position(start, 0)))
    yield from _batches(kafka, place, start)


def _batches(kafka: KafkaLog, place: Place, start: int) -> Iterator[Batch]:
    for messages in kafka.messages(place, start):
        # The message itself is stored, with any fields that only a later release knows.
        records = [
            (record, codec.encode(record) if type(record) is Malformed else message.value)
            for message, record in zip(messages, decode_messages(place, messages), strict=True)
        ]
        yield Batch(records, _after(messages[-1]))


def _after(message: Any) -> Position:
    return Position(message.offset + 1, crc32c(message.value or b""))
