"""Which kinds the log has records of."""

from collections.abc import Iterable, Iterator
from itertools import chain

from streams.kafka.connection import Connection
from streams.kafka.events import KafkaLog, MissingRecords, decode_messages
from streams.sequence import records
from streams.sequence.partitions import place_of
from streams.sequence.records import Record


def kinds_of(record: Record) -> Iterable[str]:
    if isinstance(record, records.ObjectRecord | records.ListStart):
        return (record.kind,)
    return [each.kind for each in record.sources] if isinstance(record, records.Snapshot) else ()


def kinds_in_custom(connection: Connection, cluster: str) -> set[str]:
    """It reads the whole of the cluster's partition."""
    place = place_of("custom", cluster)
    with KafkaLog(connection, ["custom"]) as log:
        restored: Iterator[Record]
        try:
            start, restored = log.origin(place)
        except MissingRecords:  # The workers refuse such a log, and say why. Watching must go on meanwhile.
            start, restored = log.spans[place].start, iter(())
        logged = (record for batch in log.messages(place, start) for record in decode_messages(place, batch))
        return {kind for record in chain(restored, logged) if record.cluster == cluster for kind in kinds_of(record)}
