"""The log as a stream of changes, for users' own consumers."""

import time
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from streams.files.convert import Converter
from streams.files.log import read_records
from streams.kafka.connection import Connection
from streams.kafka.layout import Layout
from streams.rules import Rules
from streams.sequence.changes import Change, Gap
from streams.sequence.partitions import Place
from streams.sequence.records import Record
from streams.sequence.sequencer import Sequencers

_POLL_SECONDS = 1


def read_changes(
    *files: str | PathLike[str], broker: str | Connection = "", topic_prefix: str = "kubefold", follow: bool = False
) -> Iterator[Change | Gap]:
    """Every change in `files` and then in Kafka, once each, and in order within a cluster and system.

    For TLS or SASL, give a `Connection` as the broker. With `follow`, it waits for more and never ends.
    """
    sequencers = Sequencers()
    for record in read_records(list(map(Path, files)), Converter(Rules().systems)) if files else ():
        yield from sequencers.apply(record)
    if broker:
        connection = broker if isinstance(broker, Connection) else Connection(broker, Layout(topic_prefix))
        for record, offset in _from_kafka(connection, follow=follow):
            yield from sequencers.apply(record, offset)


def _from_kafka(connection: Connection, *, follow: bool) -> Iterator[tuple[Record, int]]:
    # Imported here, so that importing `kubefold` in a plug-in does not load the Kafka clients.
    from streams.kafka.events import KafkaLog, decode_messages

    read_to: dict[Place, int] = {}
    while True:
        with KafkaLog(connection) as log:
            for place, span in log.spans.items():
                start = read_to.get(place, -1)
                if start < span.start:
                    start, snapshot = log.origin(place)
                    yield from ((record, start) for record in snapshot)
                for messages in log.messages(place, start):
                    yield from zip(decode_messages(place, messages), (each.offset for each in messages), strict=True)
                read_to[place] = max(start, span.end)
        if not follow:
            return
        time.sleep(_POLL_SECONDS)
