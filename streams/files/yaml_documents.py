"""A file's lines as YAML documents, each turned into JSON.

Values are built from the parser's events. `yaml.load` would hold a whole list as nodes, at some
fifty times its size, overflow the C stack on deep nesting, and turn timestamps into dates.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

import orjson
import yaml

from streams.files.documents import MAX_DOCUMENT_BYTES, TOO_DEEP, BadItem, CutShort, Fault, too_large
from streams.sequence.codec import MAX_NESTING

MAX_ALIAS_GROWTH = 10  # times the file's own size, after the first MiB

_EVENT_TYPES = ("ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR")
# A file that ends in one of these was cut between two documents. They would be read as part of the one before.
_STUMPS = {word[:end] for word in (b"--", b"object", b"apiVersion") for end in range(1, len(word) + 1)}
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_resolver = yaml.resolver.Resolver()
T = TypeVar("T")


def yaml_documents(lines: Iterator[bytes], read: Callable[[bytes], T]) -> Iterator[T]:
    """All that `read` makes of each document."""
    stream = _Stream(lines)
    builder = _Builder(stream)
    try:
        for start, document in builder.documents():
            try:
                yield read(orjson.dumps(document))
            except BadItem as error:
                raise Fault(builder.item_lines[error.index], error) from None
            except (ValueError, orjson.JSONEncodeError) as error:
                # kubectl prints an event's type last.
                if stream.ended and _lacks_type(document) and builder.at_end():
                    raise CutShort(start) from None
                raise Fault(start, error) from None
    except (yaml.MarkedYAMLError, yaml.reader.ReaderError) as error:
        if builder.is_watch() and (stream.ended or not stream.last.endswith(b"\n")):
            raise CutShort(stream.count) from None
        if isinstance(error, yaml.reader.ReaderError):
            raise Fault(stream.count, f"neither JSON nor YAML in UTF-8: {error.reason}") from None
        line = min(error.problem_mark.line + 1 if error.problem_mark else stream.count, stream.count)
        too_deep = "nesting depth" in str(error.problem)
        raise Fault(line, TOO_DEEP if too_deep else f"neither JSON nor valid YAML: {error.problem}") from None
    if stream.last in _STUMPS:
        raise CutShort(stream.count)


def _lacks_type(document: Any) -> bool:
    if not isinstance(document, dict) or "object" not in document:
        return False
    written = str(document.get("type") or "")
    return any(name != written and name.startswith(written) for name in _EVENT_TYPES)


class _Stream:
    """Lines as the file that the parser wants."""

    def __init__(self, lines: Iterator[bytes]) -> None:
        self._lines = lines
        self.count = self.size = self.document_start = 0
        self.last = b""
        self.ended = False

    def read(self, size: int = -1) -> bytes:
        line = next(self._lines, b"")
        if line:
            self.count, self.size, self.last = self.count + 1, self.size + len(line), line
        if self.size - self.document_start > MAX_DOCUMENT_BYTES:
            raise too_large(self.count)
        self.ended = not line or line in _STUMPS
        return b"" if self.ended else line


class _Builder:
    def __init__(self, stream: _Stream) -> None:
        self._stream = stream
        self._next: Callable[[], Any] = yaml.CSafeLoader(stream).get_event
        self._anchors: dict[str, bytes] = {}
        self._aliased = 0
        self.item_lines: list[int] = []
        self._first_key = ""
        self._finished = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        while event := self._next():
            if type(event) is yaml.DocumentStartEvent:
                self._stream.document_start = self._stream.size
                self._anchors, self.item_lines, self._first_key = {}, [], ""
                event = self._next()
                if (document := self._value(event, 0, items=True)) is not None:
                    yield event.start_mark.line + 1, document
                    self._finished += 1

    def is_watch(self) -> bool:
        return self._first_key == "object" or bool(self._finished and not self.item_lines)

    def at_end(self) -> bool:
        return not any(self.documents())

    def _value(self, event: Any, depth: int, *, items: bool = False) -> Any:
        """`items`: a sequence here holds objects. Each becomes JSON at once, which takes less room."""
        kind = type(event)
        value: Any
        if kind is yaml.ScalarEvent:
            value = _plain(event.value) if event.implicit[0] else event.value
        elif kind is yaml.AliasEvent:
            return self._alias(event)
        elif depth > MAX_NESTING + 10:  # `read` has the exact limit, which leaves out a list or event around it.
            raise Fault(event.start_mark.line + 1, TOO_DEEP)
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth)
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
                if items:
                    self.item_lines.append(item.start_mark.line + 1)
                    value[-1] = orjson.Fragment(_json(value[-1], item))
        if event.anchor:
            self._anchors[event.anchor] = self._spend(_json(value, event), event)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while (kind := type(event := self._next())) is not yaml.MappingEndEvent:
            if kind is not yaml.ScalarEvent:
                raise Fault(event.start_mark.line + 1, "a key is not text")
            key = event.value
            if key in mapping and not depth:
                raise Fault(event.start_mark.line + 1, f"{key!r} is there twice: put a line of --- between documents")
            self._first_key = self._first_key or key
            value = self._value(self._next(), depth + 1, items=not depth and key == "items")
            if key == "<<" and event.implicit[0]:
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise Fault(event.start_mark.line + 1, "only a mapping can be merged with <<")
                    mapping = merged | mapping
            else:
                mapping[key] = value
        return mapping

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise Fault(event.start_mark.line + 1, f"the alias *{event.anchor} has no complete anchor before it")
        return orjson.loads(self._spend(self._anchors[event.anchor], event))

    def _spend(self, copied: bytes, event: Any) -> bytes:
        self._aliased += len(copied)
        if self._aliased > (1 << 20) + MAX_ALIAS_GROWTH * self._stream.size:
            raise Fault(event.start_mark.line + 1, f"aliases expand the file over {MAX_ALIAS_GROWTH} times")
        return copied


def _json(value: Any, event: Any) -> bytes:
    try:
        # orjson's result keeps its whole buffer, which is several times the size.
        return bytes(memoryview(orjson.dumps(value)))
    except orjson.JSONEncodeError:
        raise Fault(event.start_mark.line + 1, TOO_DEEP) from None


def _plain(text: str) -> Any:
    return text if len(text) > 40 else _short_plain(text)


@lru_cache(maxsize=4096)
def _short_plain(text: str) -> Any:
    """An unquoted scalar. Go writes a million as 1e+06, which PyYAML would take for text."""
    if _JSON_NUMBER.fullmatch(text):
        return orjson.loads(text)
    tag = _resolver.resolve(yaml.ScalarNode, text, (True, False))
    if not tag.endswith((":null", ":bool", ":int", ":float")) or ":" in text:
        return text
    try:
        value = yaml.load(text, yaml.CSafeLoader)
    except ValueError:
        return text
    return float(value) if type(value) is int and value.bit_length() > 63 else value
