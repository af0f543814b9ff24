"""What the log stores of a record from a file. Anyone can write one that looks like an export, so those count too."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, TypeGuard

import msgspec
import orjson

from streams.api.fields import IDENTITY, packed
from streams.api.redaction import may_have_secrets
from streams.api.storing import storing
from streams.api.system import AnyKind, System
from streams.sequence import codec, upgrade
from streams.sequence.records import Event, ListStart, Malformed, ObjectRecord, Record, Seen, Snapshot

_LEAST = (*IDENTITY, "status")  # for a record that does not say what it holds: all that it may have promised


class Redactor:
    """A record keeps the fields that it says it has, or that its list does, since the folds rely on those."""

    def __init__(self, systems: Mapping[str, System]) -> None:
        self._systems = systems
        self._declared: dict[tuple[str, str, str], tuple[str, ...]] = {}
        self._readers: dict[tuple[str, str], list[AnyKind]] = {}

    def record(self, record: Record) -> Record:
        """Changes its argument. Raises ValueError past the codec's limits."""
        if isinstance(record, ObjectRecord):
            self._name_fields(record)
            kept = self.kept_of(record.system, record.kind, bytes(record.object), self._fields_of(record))
            record.object = msgspec.Raw(b"null") if kept is None else codec.encode_object(kept)
        elif isinstance(record, Malformed):
            record.value = b""
        elif isinstance(record, ListStart):
            self._declare(record, record.kind, upgrade.fields_of(record))
        elif isinstance(record, Snapshot):
            for source in upgrade.sources_of(record):
                self._declare(record, source.kind, chain(source.fields, *source.shapes.values()))
        return record

    def for_folding(self, record: Record) -> Record:
        """Redacts only the objects in which a configured metric could read a secret. Built-in metrics read none."""
        if _is_from_file(record):
            for kind in self._readers_of(record.system, record.kind):
                with suppress(ValueError):
                    if not may_have_secrets(msgspec.json.encode(kind.decode(record.object))):
                        continue
                return self.record(record)
        return record

    def kept_of(self, system: str, kind_id: str, body: bytes, declared: tuple[str, ...]) -> dict[str, Any] | None:
        """The `declared` fields of `body`."""
        obj = orjson.loads(body)
        if not isinstance(obj, dict):
            return None
        if obj.get("kind") == "Secret":
            obj = {key: value for key, value in obj.items() if key not in ("data", "stringData")}
        if not declared or upgrade.WHOLE_OBJECT[0] in declared:
            # No wide field has the annotations that a kind names.
            kind = self._systems[system].kind(kind_id)
            declared = (*(declared or _LEAST), *(kind.fields if kind else ()))
        return storing(declared)(obj)

    def _fields_of(self, record: ObjectRecord) -> tuple[str, ...]:
        if not (record.fields or record.kept or _is_from_file(record)):
            return self._declared.get((record.system, record.cluster, record.kind)) or upgrade.fields_of(record)
        return upgrade.fields_of(record)

    def _declare(self, record: Record, kind_id: str, names: Iterable[str]) -> None:
        stream = record.system, record.cluster, kind_id
        self._declared[stream] = tuple(sorted({*self._declared.get(stream, ()), *names}))

    def _name_fields(self, record: ObjectRecord) -> None:
        """For a record of a configured kind that no watcher and no `publish` has written."""
        if record.system == "custom" and _is_from_file(record) and not (record.fields or record.kept):
            kind = self._systems["custom"].kind(record.kind)
            record.fields = packed(kind.fields if kind else _LEAST)

    def _readers_of(self, system: str, kind_id: str) -> list[AnyKind]:
        """The configured kinds whose metrics may read these records."""
        if (system, kind_id) not in self._readers:
            kind, custom = self._systems[system].kind(kind_id), self._systems["custom"]
            found = [custom.match(kind.group, version, kind.name) for version in kind.versions] if kind else []
            self._readers[system, kind_id] = [each for each in found if each]
        return self._readers[system, kind_id]


def _is_from_file(record: Record) -> TypeGuard[ObjectRecord]:
    return isinstance(record, Seen) or (isinstance(record, Event) and not record.epoch)
