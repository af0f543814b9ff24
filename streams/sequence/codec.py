"""Records as bytes."""

from typing import Any, TypeVar

import msgspec
import orjson
import zstandard

from streams.errors import UserError
from streams.sequence.records import FORMAT, AnyRecord, Record

# Above what an API server stores (1.5 MiB), even if JSON needs six bytes for each character.
MAX_OBJECT_BYTES = 16 << 20
MAX_COMPRESSED_BYTES = 3 << 20
MAX_NESTING = 250  # orjson writes no deeper

_decode = msgspec.json.Decoder(AnyRecord).decode
encode = msgspec.json.Encoder().encode
encode_lines = msgspec.json.Encoder().encode_lines


class NewerFormat(UserError):
    """Skipping such a record would give wrong numbers for good, so whoever meets one must stop."""


T = TypeVar("T")


class _Versioned(msgspec.Struct):
    v: int


def decode(data: bytes) -> Record:
    """Raises ValueError with the cause if the record is malformed."""
    try:
        record: Record = _decode(data)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    except msgspec.ValidationError:
        _refuse_newer(data)
        raise
    return record


def decode_as(data: bytes, expected: type[T]) -> T:
    """Any other stored value that has a version `v`."""
    try:
        return msgspec.json.decode(data, type=expected)
    except msgspec.ValidationError:
        _refuse_newer(data)
        raise


def _refuse_newer(data: bytes) -> None:
    try:
        version = msgspec.json.decode(data, type=_Versioned).v
    except (ValueError, RecursionError):
        return
    if version > FORMAT:
        raise NewerFormat(f"a record has format {version}, and this kubefold reads up to {FORMAT}: upgrade kubefold")


def encode_object(obj: dict[str, Any]) -> msgspec.Raw:
    """The body of a record. Raises ValueError past the limits of size and nesting."""
    try:
        body = orjson.dumps(obj)
    except orjson.JSONEncodeError as error:
        too_deep = "Recursion" in str(error)
        raise ValueError(f"nested deeper than {MAX_NESTING} levels" if too_deep else str(error)) from None
    if len(body) > MAX_OBJECT_BYTES:
        raise ValueError(f"an object of {len(body):,} bytes is over the limit of {MAX_OBJECT_BYTES >> 20} MiB")
    if len(body) > MAX_COMPRESSED_BYTES and len(zstandard.compress(body)) > MAX_COMPRESSED_BYTES:
        raise ValueError(f"an object is over the limit of {MAX_COMPRESSED_BYTES >> 20} MiB after compression")
    return msgspec.Raw(body)


def object_name(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def ordered_version(resource_version: object) -> int:
    """A resourceVersion as a record's `rv`."""
    text = str(resource_version)
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else 0
