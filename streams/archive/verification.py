"""`verify --store`: the files against their checksums, the tables against the records, and those against Kafka."""

from collections.abc import Callable, Iterator
from copy import deepcopy

from streams.archive.tail import topic_ids
from streams.kafka.connection import Connection
from streams.kafka.events import KafkaLog, decode_messages
from streams.store.contents import Contents, opened
from streams.store.draft import Draft
from streams.store.log import StoredLog
from streams.store.manifest import Manifest
from streams.store.overlap import Overlap
from streams.store.questions import require_current_tables, table_of
from streams.store.store import DamagedFile, Store
from streams.tables.schema import TABLES

Advance = Callable[[int], object]


def findings(store: Store, manifest: Manifest, connection: Connection | None, advance: Advance) -> Iterator[str]:
    if damaged := list(_damaged_files(store, manifest)):
        yield from damaged
        return
    with opened(store, deepcopy(manifest)) as contents:
        if connection:
            yield from _missing_records(contents, connection, advance)
        if not manifest.kept_from:  # Otherwise the tables know of records that are gone.
            yield from _wrong_tables(contents, advance)


def _damaged_files(store: Store, manifest: Manifest) -> Iterator[str]:
    for file in manifest.files():
        try:
            store.check(file)
        except DamagedFile as error:
            yield str(error)


def _missing_records(contents: Contents, connection: Connection, advance: Advance) -> Iterator[str]:
    """Of those before the store's positions: what has come since is not missing yet."""
    manifest = contents.manifest
    with KafkaLog(connection) as kafka:
        topic_ids(kafka, manifest, contents.store.url)
        for place, span in kafka.spans.items():
            name = f"{kafka.layout.events(place.system)} partition {place.partition}"
            position, overlap = manifest.partition(place).position, Overlap(StoredLog(contents))
            if position and position.offset < span.start:
                yield f"the store lacks offsets {position.offset} to {span.start - 1} of {name}, which were trimmed"
                continue
            if position and position.offset > span.end:
                yield f"Kafka has lost offsets {span.end} to {position.offset - 1} of {name}, which the store has"
            # Where the archiver has not been, files may have brought the records.
            for messages in kafka.messages(place, span.start, min(span.end, position.offset) if position else span.end):
                advance(len(messages))
                pairs = zip(messages, decode_messages(place, messages), strict=True)
                if lacking := next((message for message, record in pairs if not overlap.has(place, record)), None):
                    yield f"the store lacks the record at offset {lacking.offset} of {name}"
                    break


def _wrong_tables(contents: Contents, advance: Advance) -> Iterator[str]:
    require_current_tables(contents)
    stored = contents.manifest.tables
    Draft(contents, None, remake=True, advance=advance).finish()
    for name in TABLES:
        # The sum of the rows' hashes takes no memory, and does not depend on their order.
        sums = [
            table_of(contents, name, files).aggregate("count(*), sum(hash(*COLUMNS(*)))").fetchall()
            for files in (stored[name], contents.manifest.tables[name])
        ]
        if sums[0] != sums[1]:
            yield f"the table {name} is not what the records give: run `kubefold archive --store URL --remake`"
