"""A list that is under way. It takes effect at its end, and only if it is whole."""

from collections.abc import Iterator
from typing import Any

import msgspec
import zstandard

from streams.batches import batches
from streams.sequence.records import Listed, ListStart, Record, Unchanged

_PAGE_OBJECTS = 256

_decode_page = msgspec.json.Decoder(list[Listed]).decode


class OpenList(msgspec.Struct):
    start: ListStart
    touched: int  # when it last got a record
    changed: set[str] = set()  # the names of the objects that came with a body
    unchanged: set[str] = set()
    # A first list has every object of a cluster, so all but its latest objects wait in compressed pages.
    pages: list[bytes] = []
    latest: list[Listed] = []

    def add(self, record: Listed) -> None:
        """After a failed delivery, a watcher sends the same records again."""
        if record.name not in self.changed:
            self.changed.add(record.name)
            self.latest.append(record)
        if len(self.latest) == _PAGE_OBJECTS:
            # The copy frees the compressor's buffer, which has room for data that does not compress at all.
            self.pages.append(bytes(memoryview(zstandard.compress(msgspec.json.encode(self.latest), -1))))
            self.latest = []

    def size(self) -> int:
        return len(self.changed) + len(self.unchanged)

    def records(self) -> Iterator[Listed]:
        for page in self.pages:
            yield from _decode_page(zstandard.decompress(page))
        yield from self.latest

    def so_far(self) -> Iterator[Record]:
        """The records from which the list can go on, for a snapshot."""
        start = self.start
        yield start
        yield from self.records()
        header: dict[str, Any] = {"v": start.v, "cluster": start.cluster, "system": start.system, "time": start.time}
        for names in batches(sorted(self.unchanged), _PAGE_OBJECTS):
            yield Unchanged(**header, list=start.list, names=tuple(names))
