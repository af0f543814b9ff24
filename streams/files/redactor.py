"""What the log keeps of a record from a file. Anyone can write one that looks like an export, so those count too."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeGuard

import msgspec
import orjson

from streams.api.fields import ALWAYS_KEPT, field_name, parse_field
from streams.api.redaction import redact
from streams.api.system import System
from streams.sequence import codec
from streams.sequence.records import Event, ListStart, Malformed, ObjectRecord, Record, Seen, Snapshot
from streams.systems.custom.storing import loggable, mentions_notable_key, storing

# For a user's kind when nothing says which of its fields metrics read.
_LEAST = tuple(sorted(map(field_name, ALWAYS_KEPT)))


class Redactor:
    def __init__(self, systems: Mapping[str, System]) -> None:
        self._systems = systems
        self._declared: dict[tuple[str, str], tuple[str, ...]] = {}

    def record(self, record: Record) -> Record:
        """Changes its argument. Raises ValueError past the codec's limits."""
        if isinstance(record, ObjectRecord):
            if _is_undeclared(record):
                kind = self._systems[record.system].kind(record.kind)
                record.kept = kind.fields if kind else _LEAST
            kept = self.kept_of(record.system, record.cluster, record.kind, bytes(record.object), record.kept)
            record.object = msgspec.Raw(b"null") if kept is None else codec.encode_object(kept)
        elif isinstance(record, Malformed):
            record.value = b""
        else:
            self.note(record)
        return record

    def for_folding(self, record: Record) -> Record:
        """`record`, but only where it shows. Built-in folds read no secret; a user's path can lead anywhere."""
        if not _is_undeclared(record) or not (kind := self._systems[record.system].kind(record.kind)):
            return record
        with suppress(ValueError):
            read = kind.decode(record.object)
            text = msgspec.json.encode(read)
            if not mentions_notable_key(text) or kind.store(orjson.loads(text)) == read:
                return record
        return self.record(record)

    def note(self, record: Record) -> None:
        """A watcher declares the fields that it keeps of a user's kind, and the folds rely on their being there."""
        if isinstance(record, ListStart):
            self._declare(record.cluster, record.kind, record.kept)
        elif isinstance(record, Snapshot):
            for source in record.sources:
                for kept in source.kept, *source.shapes.values():
                    self._declare(record.cluster, source.kind, kept)

    def _declare(self, cluster: str, kind_id: str, fields: Collection[str]) -> None:
        if fields:
            self._declared[cluster, kind_id] = tuple(sorted({*self._declared.get((cluster, kind_id), ()), *fields}))

    def kept_of(
        self, system: str, cluster: str, kind_id: str, body: bytes, declared: tuple[str, ...]
    ) -> dict[str, Any] | None:
        obj = orjson.loads(body)
        if not isinstance(obj, dict):
            return None
        kind = self._systems[system].kind(kind_id)
        if system != "custom":
            return kind.store(obj) if kind else redact(obj)
        if obj.get("kind") == "Secret":
            obj = {key: value for key, value in obj.items() if key not in ("data", "stringData")}
        declared = declared or self._declared.get((cluster, kind_id), ())
        return kind.store(obj) if kind and declared in ((), kind.fields) else _keeping(declared)(obj)


def _is_undeclared(record: Record) -> TypeGuard[ObjectRecord]:
    """Whether it is of a user's kind, and neither a watcher nor an earlier `publish` has chosen its fields."""
    if record.system != "custom" or not isinstance(record, (Seen, Event)):
        return False
    return not (record.kept or (isinstance(record, Event) and record.epoch))


@lru_cache(maxsize=256)
def _keeping(fields: tuple[str, ...]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    return storing(ALWAYS_KEPT | loggable(map(parse_field, fields)))
