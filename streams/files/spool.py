"""Records that wait for their turn: in memory up to a limit, and beyond it in a temporary file."""

import os
from collections.abc import Callable, Iterable, Iterator
from tempfile import SpooledTemporaryFile

from streams.sequence import codec
from streams.sequence.records import Record

MEMORY_BYTES = 16 << 20

Ticket = tuple[int, int]
"""The offset and size of a waiting record."""


class Spool(SpooledTemporaryFile[bytes]):
    def __init__(self) -> None:
        super().__init__(MEMORY_BYTES)

    def put(self, record: Record) -> Ticket:
        return self.seek(0, os.SEEK_END), self.write(codec.encode(record))

    def get(self, ticket: Ticket) -> Record:
        offset, size = ticket
        self.seek(offset)
        return codec.decode(self.read(size))

    def hold(self, records: Iterable[Record]) -> Callable[[], Iterator[Record]]:
        """Read them all now. The result gives them again, as often as it is called."""
        tickets = list(map(self.put, records))
        return lambda: map(self.get, tickets)
