"""What the log keeps of a record from a file."""

from collections.abc import Mapping
from typing import Any

import orjson
from msgspec import Raw

from streams.fold.records import Malformed, ObjectRecord, Record
from streams.fold.system import System
from streams.log import codec
from streams.systems.redaction import redact


def stored(systems: Mapping[str, System], record: Record) -> Record:
    """Anyone can write a file that looks like an export, so its records are redacted too."""
    if isinstance(record, Malformed):
        record.value = b""
    elif isinstance(record, ObjectRecord):
        obj = orjson.loads(bytes(record.object))
        kind = systems[record.system].kind(record.kind)
        store = kind.store if kind else _store_unknown
        record.object = codec.encode_object(store(obj)) if isinstance(obj, dict) else Raw(b"null")
    return record


def _store_unknown(obj: dict[str, Any]) -> dict[str, Any]:
    return redact(obj)
