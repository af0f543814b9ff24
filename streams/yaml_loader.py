"""The YAML loader for everything that users write: kubectl's output, configuration and catalogues.

Values are built from the parser's events. `yaml.load` would keep no line numbers, hold a whole list as nodes at some
fifty times its size, overflow the C stack on deep nesting, and turn timestamps into dates.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import orjson
import yaml

MAX_DEPTH = 250
MAX_ALIAS_GROWTH = 10  # times the text's own size, after the first MiB

_DEPTH_OF_WRAPPING = 10  # A list or a watch event around an object does not count against it.
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_TOO_DEEP = f"nested deeper than {MAX_DEPTH} levels"
_resolver = yaml.resolver.Resolver()


class YamlError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class Map(dict[str, Any]):
    """Its own keys win over merged ones (`<<`), and of those the earlier."""

    __slots__ = "key_lines", "line", "repeated"
    line: int
    key_lines: dict[str, int]
    repeated: list[tuple[str, int]]  # keys that came again, and where; the last value holds


class List(list[Any]):
    __slots__ = ("line",)
    line: int


class Scalar(NamedTuple):
    """A single value as it was written, for a reader that knows which type it wants."""

    text: str
    line: int
    style: str  # "" if it is unquoted, "|" for a literal block, and so on

    @property
    def value(self) -> Any:
        return self.text if self.style else _unquoted(self.text)


class _Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


class Loader:
    """Gives each document that is not empty, with its first line. Raises YamlError.

    With `typed`, single values are those of JSON, and else `Scalar`s. `item` is called for each item of a Kubernetes
    list as soon as it is whole, with its line, and what it returns is kept instead.
    """

    def __init__(
        self, text: bytes | _Readable, *, typed: bool = True, item: Callable[[Any, int], Any] | None = None
    ) -> None:
        self._next: Callable[[], Any] = yaml.CSafeLoader(text).get_event
        self._text, self._typed, self._item = text, typed, item
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0  # roughly that of the JSON so far, with aliases written out
        self._aliased = 0

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        try:
            while event := self._next():
                if type(event) is yaml.DocumentStartEvent:
                    self._anchors = {}
                    event = self._next()
                    if not is_null(document := self._value(event, 0, items=True)):
                        yield _line(event), document
        except yaml.MarkedYAMLError as error:
            cause = " ".join(filter(None, (error.problem, error.context)))
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise YamlError(line, _TOO_DEEP if "nesting depth" in cause else f"not valid YAML: {cause}") from None
        except yaml.reader.ReaderError as error:
            line = self._text.count(b"\n", 0, error.position) + 1 if isinstance(self._text, bytes) else 0
            raise YamlError(line, f"not UTF-8 text: {error.reason}") from None

    def _value(self, event: Any, depth: int, *, items: bool = False) -> Any:
        kind, start = type(event), self._size
        value: Any
        if kind is yaml.ScalarEvent:
            self._size += len(event.value) + 4
            if self._typed:
                value = _unquoted(event.value) if event.implicit[0] else event.value
            else:
                value = Scalar(event.value, _line(event), "" if event.implicit[0] else event.style or "!")
        elif kind is yaml.AliasEvent:
            return self._alias(event)
        elif depth > MAX_DEPTH + _DEPTH_OF_WRAPPING:
            raise YamlError(_line(event), _TOO_DEEP)
        else:
            self._size += 4
            value = self._map(depth) if kind is yaml.MappingStartEvent else self._list(depth, items)
            value.line = _line(event)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - start
        return value

    def _list(self, depth: int, items: bool) -> List:
        values = List()
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            value = self._value(event, depth + 1)
            values.append(self._item(value, _line(event)) if items and self._item else value)
        return values

    def _map(self, depth: int) -> Map:
        values = Map()
        values.key_lines, values.repeated = {}, []
        merged: list[Any] = []
        while (kind := type(event := self._next())) is not yaml.MappingEndEvent:
            if kind is not yaml.ScalarEvent:
                raise YamlError(_line(event), "a key is not text")
            key = event.value
            self._size += len(key) + 4
            value = self._value(self._next(), depth + 1, items=not depth and key == "items")
            if key == "<<" and event.implicit[0]:
                merged += value if type(value) is List else [value]
                if not all(type(each) is Map for each in merged):
                    raise YamlError(_line(event), "'<<' takes a map or a list of maps")
                continue
            if key in values:
                values.repeated.append((key, _line(event)))
            else:
                values.key_lines[key] = event.start_mark.line + 1
            values[key] = value
        for other in merged:
            for key, value in other.items():
                values.setdefault(key, value)
                values.key_lines.setdefault(key, other.key_lines[key])
        return values

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise YamlError(_line(event), f"the alias *{event.anchor} has no complete anchor before it")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > (1 << 20) + MAX_ALIAS_GROWTH * event.end_mark.index:
            raise YamlError(_line(event), f"aliases expand the file over {MAX_ALIAS_GROWTH} times")
        return value


def is_null(value: Any) -> bool:
    return value is None or (type(value) is Scalar and value.value is None)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _unquoted(text: str) -> Any:
    return text if len(text) > 40 else _short_unquoted(text)


@lru_cache(maxsize=4096)
def _short_unquoted(text: str) -> Any:
    """Go writes a million as 1e+06, which PyYAML would take for text."""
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
