"""A question as the parameters of a URL, and back."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, inspect

from streams.errors import UserError

Q = TypeVar("Q", bound=Struct)

TIMES = ("since", "until", "at")
"""A question holds these in milliseconds since the Unix epoch. A URL may also give them in RFC 3339."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_TIME = 32_503_680_000_000  # the year 3000


def parse(question: type[Q], parameters: Iterable[tuple[str, str]]) -> Q:
    """A parameter that is not known is refused: ignoring a misspelt filter would give a wrong answer."""
    described = inspect.type_info(question)
    assert isinstance(described, inspect.StructType)
    types = {field.encode_name: field.type for field in described.fields}
    given: dict[str, list[str]] = defaultdict(list)
    for name, text in parameters:
        if name not in types:
            raise UserError(f"there is no parameter {name[:50]!r}: this route takes {', '.join(types) or 'none'}")
        given[name].append(text)
    values = {name: _value(name, types[name], texts) for name, texts in given.items()}
    try:
        return msgspec.convert(values, question, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"bad parameter: {error}") from None


def unparse(question: Struct) -> list[tuple[str, str]]:
    pairs = msgspec.to_builtins(question).items()
    return [
        (name, each if isinstance(each, str) else msgspec.json.encode(each).decode())
        for name, value in pairs
        for each in (value if isinstance(value, list | tuple) else [value])
        if each is not None
    ]


def _value(name: str, described: inspect.Type, texts: list[str]) -> Any:
    while isinstance(described, inspect.Metadata):
        described = described.type
    if isinstance(described, inspect.VarTupleType):
        return texts
    if len(texts) > 1:
        raise UserError(f"the parameter {name} is given more than once")
    return _time(name, texts[0]) if name in TIMES else texts[0]


def _time(name: str, text: str) -> int:
    try:
        if text.isdecimal():
            time = int(text)
        else:
            moment = datetime.fromisoformat(text)
            time = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)
        if 0 <= time < _LAST_TIME:
            return time
    except ValueError:
        pass
    raise UserError(f"the parameter {name} is not a time: write 2026-03-01T12:00:00Z, or milliseconds since 1970")
