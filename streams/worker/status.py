"""How the whole pipeline is doing, seen from outside."""

from dataclasses import dataclass

from streams.engine import health
from streams.exposition.invalid import InvalidValue, invalid_values
from streams.exposition.sources import SourceHealth, readings, source_health
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from streams.worker.inspection import StoredTables
from streams.worker.replica import PartitionCopy


@dataclass
class PartitionStatus:
    topic: str
    partition: int
    start: int
    end: int
    bytes: int | None  # None without the right to describe the Kafka cluster
    lag: int
    malformed: int
    malformed_at: list[tuple[int, str]]  # the offsets and causes of the latest
    stopped: str  # why its fold cannot go on, if so


@dataclass
class Status:
    generation: str | None  # None until a worker has written tables
    sources: list[SourceHealth]
    partitions: list[PartitionStatus]
    invalid: list[InvalidValue]


def status(connection: Connection) -> Status:
    live = StoredTables(connection).last_written()
    with Admin(connection) as admin:
        spans, sizes = admin.spans(), admin.sizes()
    partitions = []
    for place, (start, end) in spans.items():
        copy = live.partitions[place] if live else PartitionCopy()
        malformed = sum(int(value) for _, value in readings([copy.table], health.MALFORMED))
        topic, lag = connection.layout.events(place.system), max(0, end - max(start, copy.offset))
        if end:
            partitions.append(
                PartitionStatus(
                    topic, place.partition, start, end, sizes.get(place), lag, malformed, copy.malformed, copy.stopped
                )
            )
    tables = live.tables() if live else []
    return Status(str(live.generation) if live else None, source_health(tables), partitions, invalid_values(tables))
