"""Views: typed pictures of just those fields of an object that a fold reads.

Decoding into a view skips all other fields, which is several times quicker than parsing the object,
and checks every type, so that folds need no checks of their own.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

Time = Annotated[datetime, msgspec.Meta(tz=True)]
# Milliseconds since the Unix epoch. The upper bound is the year 3000, so that any accepted time is a valid date.
Millis = Annotated[int, msgspec.Meta(ge=0, le=32_503_680_000_000)]


class View(msgspec.Struct, rename="camel", gc=False):
    """Give every field a default: any may be absent, and one of the wrong type is read as absent."""


class HashableView(msgspec.Struct, rename="camel", gc=False, frozen=True):
    """A `View` that can be the key of a cache."""


class Metadata(View):
    name: str = ""
    namespace: str = ""
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None


class Condition(View):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: Time | None = None


def seconds(time: datetime) -> int:
    """The Unix time of a view's field of the type `Time`."""
    return int(time.timestamp())


# Builds each `Quantity`. A cluster uses few distinct ones, so nearly all come from the cache.
_construct: Any = lru_cache(maxsize=1 << 14, typed=True)(lambda custom_type, written: custom_type(written))


def paths_read(view: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The keys that lead to each value in a view. They step through lists, and end at maps."""
    if get_origin(view) in (Union, UnionType, tuple, list):
        inner = next(each for each in get_args(view) if each is not NoneType)
        yield from paths_read(inner, above)
    elif isinstance(view, type) and issubclass(view, msgspec.Struct):
        for field in msgspec.structs.fields(view):
            yield from paths_read(field.type, (*above, field.encode_name))
    else:
        yield above


def decoder(view: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(view, dec_hook=_construct)


def salvage(body: msgspec.Raw, view: Any) -> tuple[Any, dict[str, str]]:
    """Read an object that the strict decoder refused. Also gives each field that was lost, with the cause."""
    faults: dict[str, str] = {}
    try:
        salvaged = _salvage(msgspec.json.decode(body), view, "", faults)
    except (ValueError, RecursionError):
        salvaged = _ABSENT
    return (msgspec.convert({}, view), {"": "it is no object"}) if salvaged is _ABSENT else (salvaged, faults)


_ABSENT: Any = object()


def _salvage(value: Any, annotation: Any, place: str, faults: dict[str, str]) -> Any:
    try:
        return msgspec.convert(value, annotation, dec_hook=_construct)
    except msgspec.ValidationError as error:
        if value is None:
            return _ABSENT
        cause = str(error)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType) and len(arguments) == 2 and arguments[1] is NoneType:
        return _salvage(value, arguments[0], place, faults)
    if origin in (list, tuple) and isinstance(value, list):
        items = [_salvage(item, arguments[0], f"{place}[]", faults) for item in value]
        return origin(item for item in items if item is not _ABSENT)
    if origin is dict and isinstance(value, dict):
        return _present({key: _salvage(item, arguments[1], f"{place}.*", faults) for key, item in value.items()})
    if origin is None and issubclass(annotation, msgspec.Struct) and isinstance(value, dict):
        read = {
            field.name: _salvage(value.get(field.encode_name), field.type, f"{place}.{field.encode_name}", faults)
            for field in msgspec.structs.fields(annotation)
        }
        return annotation(**_present(read))
    faults[place.removeprefix(".")] = cause
    return _ABSENT


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not _ABSENT and value is not None}
