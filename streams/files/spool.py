"""Records that wait for their turn: in memory up to a limit, and beyond it in a temporary file."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO

from streams.sequence import codec
from streams.sequence.records import ObjectRecord, Record

MEMORY_BYTES = 64 << 20

Ticket = ObjectRecord | tuple[int, int]
"""A waiting record, or its offset and size in the file."""


class Spool(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._in_memory = self._on_disk = 0

    def put(self, record: ObjectRecord) -> Ticket:
        if self._in_memory > MEMORY_BYTES:
            return self._write(record)
        record.object = record.object.copy()  # It was a view, which keeps the text of its whole list alive.
        self._in_memory += len(record.object)
        return record

    def take(self, ticket: Ticket) -> Record:
        if isinstance(ticket, tuple):
            return self._read(ticket)
        self._in_memory -= len(ticket.object)
        return ticket

    def hold(self, records: Iterable[Record]) -> Callable[[], Iterator[Record]]:
        """Read them all now. The result gives them again, as often as it is called."""
        places = list(map(self._write, records))
        return lambda: map(self._read, places)

    @cached_property
    def _file(self) -> IO[bytes]:
        return self.enter_context(TemporaryFile())

    def _write(self, record: Record) -> tuple[int, int]:
        size = self._file.write(codec.encode(record))
        self._on_disk += size
        return self._on_disk - size, size

    def _read(self, place: tuple[int, int]) -> Record:
        offset, size = place
        self._file.flush()
        return codec.decode(os.pread(self._file.fileno(), size, offset))
