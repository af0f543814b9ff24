"""The typed series of one section, in a few bytes each: its patches, compressed."""

from itertools import chain, groupby

import msgspec
import zstandard

from streams.api.metrics import Labels
from streams.batches import batches
from streams.exposition.series import Amount, Form

Current = dict[Labels, tuple[Form, Amount]]

_PAGE_BYTES = 2048  # Fewer are not worth compressing.
_encode_into = msgspec.json.Encoder().encode_into
_decode_lines = msgspec.json.Decoder(tuple[Form, list[tuple[Labels, Amount | None]]]).decode_lines


class Journal:
    def __init__(self) -> None:
        self.entries = 0
        self._pages: list[bytes] = []
        self._open_page = bytearray()

    def add(self, form: Form, series: list[tuple[Labels, Amount | None]]) -> None:
        self.entries += len(series)
        _encode_into((form, series), self._open_page, -1)
        self._open_page += b"\n"
        if len(self._open_page) >= _PAGE_BYTES:
            # The result keeps the buffer that the worst case would need, and a copy does not.
            self._pages.append(bytes(memoryview(zstandard.compress(self._open_page, 1))))
            self._open_page = bytearray()

    def copy(self) -> "Journal":
        """It is cheap, and may be read in another thread."""
        copy = Journal()
        copy._pages, copy._open_page = self._pages.copy(), self._open_page.copy()
        return copy

    def current(self) -> Current:
        found: Current = {}
        for page in chain(map(zstandard.decompress, self._pages), [bytes(self._open_page)]):
            for form, series in _decode_lines(page):
                for labels, amount in series:
                    if amount is None:
                        found.pop(labels, None)
                    else:
                        found[labels] = form, amount
        return found

    def compacted(self) -> "Journal":
        """Without the entries that later ones have replaced."""
        journal = Journal()
        for form, entries in groupby(self.current().items(), lambda entry: entry[1][0]):
            for page in batches(entries, 2048):
                journal.add(form, [(labels, amount) for labels, (_, amount) in page])
        return journal
