"""Documents as records: watch events, objects, lists of them, and the lines of an export."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
import orjson
from msgspec import Raw

from streams.api.fields import packed
from streams.api.system import System
from streams.files.documents import TOO_DEEP, BadItem, NotKubernetes
from streams.files.dumps import Dumps
from streams.files.object_metadata import creation_of, head_of, time_of
from streams.sequence import codec, records
from streams.sequence.partitions import PARTITIONS
from streams.sequence.records import FORMAT, Malformed, ObjectRecord, Record

_EVENTS: dict[str, type[ObjectRecord]] = {
    "ADDED": records.Added,
    "MODIFIED": records.Modified,
    "DELETED": records.Deleted,
}
_ABSENT = Raw()
_NOT_KUBERNETES = "expected a Kubernetes object with apiVersion and kind, a watch event, a list, or an exported record"
_starts_as_record = re.compile(rb'\{"type":"[A-Z_]+","v":').match


class _Document(msgspec.Struct, rename="camel", gc=False):
    """Enough of a document to tell what it is. Nothing is typed, since any object may have fields of these names."""

    type: Any = None
    object: Raw = _ABSENT
    v: Any = None
    kind: Any = None
    api_version: Any = None
    items: Raw = _ABSENT


_decode = msgspec.json.Decoder(_Document | list[Raw]).decode
_decode_items = msgspec.json.Decoder(list[Raw] | None).decode


class Exported(list[Record]):
    """The record on one line of an export."""


class Items(list[Record]):
    """The records of a list's items."""


class Converter:
    """Bodies pass through as they are, unless there is a `store` to say what is kept of them."""

    def __init__(
        self, systems: Mapping[str, System], cluster: str = "", store: Callable[[Record], Record] | None = None
    ) -> None:
        self._systems, self._cluster, self._store = systems, cluster, store
        self._kinds: dict[tuple[str, str], list[tuple[str, str, tuple[str, ...]]]] = {}
        self._in_custom: set[str] = set()
        self.dumps = Dumps()
        self.unfolded: Counter[str] = Counter()
        self.watch_errors: list[str] = []

    def plain(self) -> "Converter":
        """One for a look ahead, which leaves this one and its `store` as they are."""
        return Converter(self._systems, self._cluster)

    def read(self, text: bytes) -> Sequence[Record]:
        """The records of one JSON document. Raises ValueError with the cause."""
        if not text.isascii():
            text.decode()  # msgspec does not check what it skips.
        try:
            if _starts_as_record(text):
                return self._exported(text)
            try:
                document = _decode(text)
            except msgspec.ValidationError:
                raise NotKubernetes(_NOT_KUBERNETES) from None
            if isinstance(document, list):
                return self._items(document, "", "")
            if document.v is not None and document.api_version is None:
                return self._exported(text)
            if document.kind is None:
                return self._event(document)
            if document.items and str(document.kind).endswith("List"):
                kind = document.kind.removesuffix("List")
                return self._items(_decode_items(document.items) or [], str(document.api_version or ""), kind)
            if document.kind == "Status" and document.api_version == "v1":
                raise ValueError(f"this is an error from the API server, not objects: {_message(text)}")
            return self._object(records.Seen, Raw(text))
        except RecursionError:
            raise ValueError(TOO_DEEP) from None

    def _exported(self, text: bytes) -> Sequence[Record]:
        try:
            record = codec.decode(text)
        except codec.NewerFormat as error:
            raise ValueError(error) from None
        if record.system not in self._systems:
            raise ValueError(f"{record.system!r} is none of {', '.join(self._systems)}: install its plug-in")
        _check_limits(record.object if isinstance(record, ObjectRecord) else Raw(text))
        if type(record) is Malformed:
            if record.partition >= PARTITIONS:
                raise ValueError(f"there is no partition {record.partition}")
        elif not record.cluster:
            record.cluster = self._cluster
        if record.system == "custom" and record.cluster == self._cluster and (kind_id := getattr(record, "kind", "")):
            self.also_to_custom(kind_id)
        return Exported([self._store(record) if self._store else record])

    def _event(self, event: _Document) -> Sequence[Record]:
        if event.object and event.type is None:
            raise ValueError("a watch event has no type: if kubectl was interrupted here, remove this last event")
        if type(event.type) is not str or not event.object:
            raise NotKubernetes(_NOT_KUBERNETES)
        if record_type := _EVENTS.get(event.type):
            return self._object(record_type, event.object)
        if event.type == "ERROR":
            self.watch_errors.append(_message(bytes(event.object)))
        elif event.type != "BOOKMARK":
            raise ValueError(f"a watch event's type is {event.type[:40]!r}, not one of {', '.join(_EVENTS)}")
        return ()

    def _items(self, items: list[Raw], api_version: str, kind: str) -> Sequence[Record]:
        """The API server leaves the type out of the items of a built-in kind's list."""
        typed = orjson.dumps({"apiVersion": api_version, "kind": kind})[:-1] + b","
        made = Items()
        for index, item in enumerate(items):
            try:
                document = _decode(item)
                if not isinstance(document, list) and document.kind is None:
                    if document.object:
                        made += self.read(bytes(item))  # `jq --slurp` of a watch
                        continue
                    if kind and head_of(item).metadata.name:
                        item = Raw(typed + bytes(item)[1:])
                made += self._object(records.Seen, item)
            except ValueError as error:
                raise BadItem(index, bytes(items[index]), error) from None
        return made

    def _object(self, record_type: type[ObjectRecord], body: Raw) -> Sequence[Record]:
        _check_limits(body)
        head = head_of(body)
        kinds = self._kinds.get((head.api_version, head.kind))
        if kinds is None:
            kinds = self._kinds[head.api_version, head.kind] = self._match(head.api_version, head.kind)
        if not kinds:
            self.unfolded[f"{head.kind} ({head.api_version})"] += 1
            return ()
        metadata = head.metadata
        if not metadata.name:
            raise ValueError(f"a {head.kind} has no metadata.name")
        made: list[Record] = []
        rv = codec.ordered_version(metadata.resource_version)
        name, uid = codec.object_name(metadata.namespace, metadata.name), metadata.uid
        if not uid and metadata.creation_timestamp:  # Names are used again, as in a trace.
            uid = f"{name}@{creation_of(head) // 1000}"
        for system, kind, fields in kinds:
            record = record_type(
                v=FORMAT,
                cluster=self._cluster,
                system=system,
                time=time_of(head),
                kind=kind,
                name=name,
                uid=uid,
                rv=rv,
                opaque_rv="" if rv or metadata.resource_version in (0, "0") else str(metadata.resource_version),
                fields=fields,
                object=body,
            )
            made.append(self._store(record) if self._store else record)
        return made

    def _match(self, api_version: str, name: str) -> list[tuple[str, str, tuple[str, ...]]]:
        if not (api_version and name):
            raise NotKubernetes(_NOT_KUBERNETES)
        group, _, version = api_version.rpartition("/")
        matches = ((system.name, system.match(group, version, name)) for system in self._systems.values())
        logged_once = {guest.id for system in self._systems.values() for guest in system.guests} - self._in_custom
        return [
            (system, kind.id, packed(kind.fields))
            for system, kind in matches
            if kind and not (system == "custom" and kind.id in logged_once)
        ]

    def also_to_custom(self, kind_id: str) -> None:
        """The log has this kind in `custom` already, so its configured metrics go on reading it there."""
        if kind_id not in self._in_custom:
            self._in_custom.add(kind_id)
            self._kinds = {}


def _check_limits(body: Raw) -> None:
    """The codec checks size and nesting, which is slow. Most objects are plainly within both limits."""
    text = bytes(body)
    # For a rare byte, `replace` is quicker than `count`.
    brackets = len(text) - len(text.replace(b"{", b"").replace(b"[", b""))
    if len(text) > codec.MAX_COMPRESSED_BYTES or (
        brackets > codec.MAX_NESTING and brackets - text.count(b"{}") > codec.MAX_NESTING
    ):
        codec.encode_object(orjson.loads(text))


def _message(status: bytes) -> str:
    fields = orjson.loads(status)
    return repr(str(fields.get("message", "") if isinstance(fields, dict) else fields)[:200])
