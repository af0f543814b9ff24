"""Series as typed values."""

from typing import NamedTuple

from streams.engine.stores import Value


class Series(NamedTuple):
    labels: dict[str, str]
    value: Value
