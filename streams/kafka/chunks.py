"""Big values in compacted topics: checkpoints, totals, snapshots and a watcher's known objects.

A value is compressed with zstd and cut into records with the keys `NAME#0/N` to `NAME#N-1/N`. No name
is ever used twice, and a value counts only when all N are there, so a writer that dies or stalls
half-way tears nothing.
"""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import zstandard

from streams.errors import UserError

CHUNK_BYTES = 512 << 10


def split(name: str, pieces: Iterable[bytes]) -> list[tuple[bytes, bytes]]:
    """The keys and values of the records for the value that `pieces` make up."""
    chunker = zstandard.ZstdCompressor(level=1, write_checksum=True).chunker(chunk_size=CHUNK_BYTES)
    chunks = [chunk for piece in pieces for chunk in chunker.compress(piece)]
    chunks += chunker.finish()  # type: ignore[no-untyped-call]
    return [(f"{name}#{index}/{len(chunks)}".encode(), chunk) for index, chunk in enumerate(chunks)]


def name_of(key: bytes) -> str:
    return key.decode(errors="replace").rpartition("#")[0]


class Values:
    """The values in a compacted partition, given its records in order."""

    def __init__(self, records: Iterable[tuple[bytes, bytes | None]] = ()) -> None:
        self._chunks: dict[str, dict[bytes, bytes]] = {}
        for key, value in records:
            self.put(key, value)

    def put(self, key: bytes, value: bytes | None) -> None:
        name = name_of(key)
        if value is not None:
            self._chunks.setdefault(name, {})[key] = value
        elif (chunks := self._chunks.get(name)) is not None:
            chunks.pop(key, None)
            if not chunks:
                del self._chunks[name]

    def names(self) -> list[str]:
        """Of torn values too, so that they can be deleted."""
        return list(self._chunks)

    def keys(self, name: str) -> list[bytes]:
        return list(self._chunks.get(name, ()))

    def is_complete(self, name: str) -> bool:
        chunks = self._chunks.get(name)
        return bool(chunks and next(iter(chunks)).endswith(b"/%d" % len(chunks)))

    def read(self, name: str) -> bytes:
        with self._open(name) as reader:
            return reader.read()

    def lines(self, name: str) -> Iterator[bytes]:
        with self._open(name) as reader:
            yield from io.BufferedReader(reader, 64 << 10)

    @contextmanager
    def _open(self, name: str) -> Iterator[zstandard.ZstdDecompressionReader]:
        chunks = self._chunks[name]
        try:
            data = b"".join([chunks[f"{name}#{index}/{len(chunks)}".encode()] for index in range(len(chunks))])
            yield zstandard.ZstdDecompressor().stream_reader(data)
        except (KeyError, zstandard.ZstdError) as error:
            raise UserError(
                f"the stored value {name!r} is damaged ({error}): if it is in a changelog, run `kubefold rebuild`"
            ) from None
