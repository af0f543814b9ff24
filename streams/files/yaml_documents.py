"""A file's lines as YAML documents, each turned into JSON."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import orjson

from streams.files.documents import MAX_DOCUMENT_BYTES, TOO_DEEP, BadItem, Fault, too_large
from streams.yaml_loader import Loader, Map, YamlError

T = TypeVar("T")


def yaml_documents(lines: Iterator[bytes], read: Callable[[bytes], T]) -> Iterator[T]:
    """What `read` makes of each document."""
    stream = _Stream(lines)
    item_lines: list[int] = []

    def compact(item: Any, line: int) -> orjson.Fragment:
        item_lines.append(line)
        return orjson.Fragment(_json(item, line))

    try:
        for start, document in Loader(stream, item=compact):
            if type(document) is Map and document.repeated:
                key, line = document.repeated[0]
                raise Fault(line, f"{key!r} is there twice: put a line of --- between documents")
            try:
                yield read(_json(document, start))
            except BadItem as error:
                raise Fault(item_lines[error.index], error) from None
            except ValueError as error:
                raise Fault(start, error) from None
            item_lines.clear()
            stream.document_bytes = 0
    except YamlError as error:
        raise Fault(min(error.line or stream.count, stream.count), error) from None


class _Stream:
    """Lines as the file that the parser wants."""

    def __init__(self, lines: Iterator[bytes]) -> None:
        self._lines = lines
        self.count = self.document_bytes = 0

    def read(self, size: int = -1) -> bytes:
        line = next(self._lines, b"")
        self.count += bool(line)
        self.document_bytes += len(line)
        if self.document_bytes > MAX_DOCUMENT_BYTES:
            raise too_large(self.count)
        return line


def _json(value: Any, line: int) -> bytes:
    try:
        # orjson's result keeps its whole buffer, which is several times the size.
        return bytes(memoryview(orjson.dumps(value)))
    except orjson.JSONEncodeError:
        raise Fault(line, TOO_DEEP) from None
