"""What is in each kind of Parquet file, and how rows get there: through a file of lines, which DuckDB reads."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import msgspec

from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.sequence.records import Record
from streams.store import manifest
from streams.tables.loading import select_lines
from streams.tables.schema import TABLES, Table

FOR_EVER = 2**53 - 1
"""Later than any time, and higher than any `seq`."""
BUILDER = "TABLES"
"""The type of a snapshot's row that is no record, but what the tables' builder of one cluster remembers."""


class FileFormat(NamedTuple):
    """How the files of one folder are written."""

    folder: str
    from_lines: str  # a query that reads the file of lines `$path`
    order: str
    bounds: str  # the `since`, `until`, `first` and `last` of a file
    options: str


_PIECE_BYTES = 1 << 20
_SEPARATOR = b"\x1f"
# Lines of JSON would have DuckDB write each record anew, with other numbers and escapes. JSON never has a raw
# control character, so one can separate the columns, and text that might have one is written as a JSON string.
_RECORD_LINES = f"""
    SELECT system, partition, seq, time, cluster::JSON ->> '$' AS cluster, type, kind::JSON ->> '$' AS kind{{}}, record
    FROM read_csv(
        $path, delim = chr(31), quote = '', escape = '', header = false, auto_detect = false, new_line = '\\n',
        max_line_size = {2 * codec.MAX_OBJECT_BYTES}, buffer_size = {2 * codec.MAX_OBJECT_BYTES},
        columns = {{{{
            seq: 'BIGINT', time: 'BIGINT', system: 'VARCHAR', partition: 'INTEGER', cluster: 'VARCHAR',
            type: 'VARCHAR', kind: 'VARCHAR', rules: 'VARCHAR', record: 'VARCHAR'
        }}}}
    )
"""
_RECORD_BOUNDS = "min(time), max(time), min(seq), max(seq)"
# A reader decompresses whole row groups, so those with objects are small.
_OBJECTS = "ROW_GROUP_SIZE 8192"

RECORDS = FileFormat(
    manifest.RECORDS, _RECORD_LINES.format(""), "ORDER BY system, partition, seq", _RECORD_BOUNDS, _OBJECTS
)
SNAPSHOTS = FileFormat(manifest.SNAPSHOTS, _RECORD_LINES.format(", rules"), "", _RECORD_BOUNDS, _OBJECTS)


def _of_table(table: Table) -> FileFormat:
    times, seqs, order, options = f"0, {FOR_EVER}", "0, 0", "", ""
    if table.span:
        since, until = table.span
        times = f'min(coalesce(epoch_ms("{since}"), 0)), max(coalesce(epoch_ms("{until}"), {FOR_EVER}))'
    if table.name == "changes":
        # In this order one object's versions compress well, and a question about a namespace reads one row group.
        seqs, order = 'min("offset"), max("offset")', 'ORDER BY namespace, name, "offset"'
        # Only a column with a dictionary gets a Bloom filter, which finds a name in any namespace.
        options = f"{_OBJECTS}, DICTIONARY_SIZE_LIMIT 8192, COMPRESSION_LEVEL 1"
    return FileFormat(f"{manifest.TABLES}/{table.name}", select_lines(table), order, f"{times}, {seqs}", options)


OF_TABLE = {name: _of_table(table) for name, table in TABLES.items()}


def record_lines(place: Place, rows: Iterable[tuple[int, int, Record, bytes]], rules: str = "") -> bytes:
    """For `RECORDS` or `SNAPSHOTS`. Each row is a `seq`, a time, a record, and that record as JSON."""
    return b"".join(
        [
            _line(seq, time, place, record.cluster, _TAGS[type(record)], getattr(record, "kind", None), rules, text)
            for seq, time, record, text in rows
        ]
    )


def builder_lines(seq: int, time: int, place: Place, cluster: str, rules: str, saved: bytes) -> Iterator[bytes]:
    """In pieces, each a JSON string with one character for each byte."""
    for start in range(0, len(saved), _PIECE_BYTES):
        piece = codec.encode(saved[start : start + _PIECE_BYTES].decode("latin-1"))
        yield _line(seq, time, place, cluster, BUILDER, None, rules, piece)


def builder_piece(text: bytes) -> bytes:
    return msgspec.json.decode(text, type=str).encode("latin-1")


def one_line(text: bytes) -> bytes:
    """A record's body is kept as it was written: perhaps on several lines, and with bytes that are not UTF-8."""
    if b"\n" in text or b"\r" in text or _SEPARATOR in text:
        text = text.translate(None, b"\n\r" + _SEPARATOR)
    return text if text.isascii() else text.decode(errors="replace").encode()


def _line(
    seq: int, time: int, place: Place, cluster: str, type: str, kind: str | None, rules: str, text: bytes
) -> bytes:
    return b"%d\x1f%d\x1f%b\x1f%b\n" % (seq, time, _header(place, cluster, type, kind, rules), one_line(text))


@lru_cache(maxsize=4096)
def _header(place: Place, cluster: str, type: str, kind: str | None, rules: str) -> bytes:
    fields = place.system.encode(), b"%d" % place.partition, codec.encode(cluster), type.encode(), codec.encode(kind)
    return _SEPARATOR.join((*fields, rules.encode()))


class _Tags(dict[type[Record], str]):
    def __missing__(self, record_type: type[Record]) -> str:
        return self.setdefault(record_type, str(record_type.__struct_config__.tag))


_TAGS = _Tags()
