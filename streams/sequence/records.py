"""The records of the log. `schemas/record.v1.json` is generated from these classes.

Times are milliseconds since the Unix epoch. A *stream* is one kind in one scope (a namespace, or ""
for all) of one cluster. `rv` is a resourceVersion: within one history of a cluster it only rises.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from streams.api.metrics import Declaration
from streams.api.views import Millis

FORMAT: Literal[1] = 1

SourceState = Literal["watching", "absent", "unsupported", "forbidden", "unreachable", "stopped"]
# Why a kind is not served: its CRD is gone; another version has taken this one's place; or the watcher cannot tell.
Absence = Literal["removed", "moved", "unknown"]


class Record(Struct, kw_only=True, tag_field="type", omit_defaults=True, gc=False):
    v: Literal[1]
    cluster: str
    system: str
    time: Millis


class ObjectRecord(Record, kw_only=True):
    kind: str
    name: str  # "namespace/name", or "name" for a cluster-scoped object
    uid: str = ""
    rv: int = 0  # 0: the object has no resourceVersion that can be ordered
    opaque_rv: str = ""  # one that cannot, which only files have
    emptied: bool = False  # the object was past the limits of size or nesting, and only its identity is here
    fields: tuple[str, ...] = ()  # those that `object` holds, if no ListStart tells
    kept: tuple[str, ...] = ()  # what release 0.1.0 wrote in place of `fields`; see `upgrade`
    object: Raw


class Event(ObjectRecord, kw_only=True):
    """A watch event. It is taken only if it continues its stream: prev <= cursor < rv."""

    scope: str = ""
    epoch: int = 0  # 0: from a file, so there is no cursor, and repeats are known by uid and rv
    prev: int = 0
    live: Millis = 0  # start of the unbroken watch that saw the event as it happened; 0 in a backlog
    shape: str = ""  # see ListStart


class Added(Event, tag="ADDED"):
    """An object was created."""


class Modified(Event, tag="MODIFIED"):
    """An object changed."""


class Deleted(Event, tag="DELETED"):
    """An object was deleted. The record holds its last state."""


class Seen(ObjectRecord, tag="SEEN"):
    """An object from a file that does not say what happened to it. Its first sight counts nothing."""


class Absent(Record, kw_only=True, tag="ABSENT"):
    """A dump had this object at the time `since`, and a later one lacks it. Only the store's tables heed this."""

    kind: str
    name: str
    uid: str = ""
    since: Millis


class ListStart(Record, kw_only=True, tag="LIST_START"):
    """Opens a list of one stream. Nothing in a list takes effect before its LIST_END."""

    list: str
    kind: str
    resource: str
    scope: str = ""
    namespaces: tuple[str, ...] = ()  # all of the watcher's scopes; objects outside them are let go
    epoch: int
    restores: int = 0  # the epoch that ended because the cluster was restored
    prev: int = 0  # the cursor that UNCHANGED refers to; 0 if every object comes with its body
    rv: int
    gap: bool = False  # changes may have been missed since the last record of the stream
    # Set, with `rv` 0, in a list that only brings more fields of objects that have not changed since this
    # resourceVersion. It moves no cursor and implies no deletion.
    refreshes: int = 0
    origin: str = ""  # tells the watcher's cluster from any other
    shape: str = ""  # names the set of fields that this watcher stores; its events and statuses repeat the name
    fields: tuple[str, ...] = ()  # those fields
    kept: tuple[str, ...] = ()  # see ObjectRecord
    absence: Absence | None = None  # of a list that is empty as nothing is served; only "removed" implies deletions


class Listed(ObjectRecord, kw_only=True, tag="LISTED"):
    """An object in a list that is new or has changed."""

    list: str
    old: bool = False  # it was there, but not served, when the stream began, so its first sight counts nothing


class Unchanged(Record, kw_only=True, tag="UNCHANGED"):
    """A page of objects in a list that the log already holds."""

    list: str
    names: tuple[str, ...]


class ListEnd(Record, kw_only=True, tag="LIST_END"):
    """Closes a list of `count` objects. Whatever it lacks has been deleted."""

    list: str
    count: int


class SourceStatus(Struct, omit_defaults=True):
    """A watcher's word on one stream. From `prev` to `rv` nothing happened that the log would keep."""

    kind: str
    resource: str
    state: SourceState
    scope: str = ""
    epoch: int = 0
    prev: int = 0
    rv: int = 0
    current: Millis = 0
    shape: str = ""  # see ListStart


class Heartbeat(Record, kw_only=True, tag="HEARTBEAT"):
    """Moves the log's time on, and says how each stream is doing."""

    sources: tuple[SourceStatus, ...] = ()
    pause: Millis = 0  # for how long its writer chose to send none, as the demo does to keep its past small


class Source(Struct, omit_defaults=True):
    """What the sequencer knows of one stream."""

    kind: str
    resource: str
    scope: str = ""
    cursor: int | None = None  # None until the first list
    first_epoch: int = 0  # earlier epochs belong to the cluster as it was before a restore
    last_list: str = ""
    state: SourceState = "watching"
    reported: Millis = 0  # last named in a heartbeat; 0 once no watcher names it any more
    current: Millis = 0
    gaps: int = 0
    hidden: bool = False  # it has objects that are no longer served, and nobody can tell whether they still exist
    epoch: int = 0  # of the record that last moved the cursor
    shape: str = ""  # the same
    shapes: dict[str, tuple[str, ...]] = {}  # the fields of every shape that has begun a list
    last_moves: dict[str, int] = {}  # for each other shape, the cursor as that shape last left it
    fields: dict[str, Millis] = {}  # the fields of which no change has been missed, and since when
    kept: dict[str, Millis] = {}  # see ObjectRecord


class Snapshot(Record, kw_only=True, tag="SNAPSHOT"):
    """Stands for all earlier records of a cluster and system. RESTORED, then ACCUMULATED records follow."""

    sources: tuple[Source, ...] = ()


class Restored(ObjectRecord, kw_only=True, tag="RESTORED"):
    """A live object in a snapshot, with what the fold remembered of its earlier versions."""

    memo: Any = None
    guest_memos: dict[str, Any] = {}  # the same for configured metrics on a built-in kind, by `Guest.id`
    shelf: tuple[str, str] | None = None  # only release 0.1.0 wrote this; see `upgrade`


class Accumulated(Record, kw_only=True, tag="ACCUMULATED"):
    """Series in a snapshot that do not follow from the live objects. Numbers are strings: they pass 2^64."""

    metric: Declaration
    series: list[tuple[str | tuple[str, ...], list[Annotated[str, Meta(pattern=r"^-?[0-9]{1,400}$")]]]]
    guest: str = ""  # the `Guest.id`, if the series are of configured metrics on a built-in kind

    def __post_init__(self) -> None:
        names = self.metric.labels
        widths = (len(self.metric.buckets) + 2,) if self.metric.type == "histogram" else (1, 2)
        for labels, numbers in self.series:
            fits = isinstance(labels, str) if names is None else isinstance(labels, tuple) and len(labels) == len(names)
            if not fits or len(numbers) not in widths:
                raise ValueError(f"a series does not fit the declaration of {self.metric.name}")


class Tombstones(Record, kw_only=True, tag="BURIED"):
    """Objects in a snapshot that files have deleted, so that publishing a file again revives none."""

    kind: str
    objects: dict[str, int]  # uid (or name, without one) -> rv of the deletion; or an opaque version seen -> 0


class Retired(Record, kw_only=True, tag="RETIRED"):
    """Ends a cluster's series. Its objects are let go, which is no deletion; a watcher that lists again starts anew."""


class Malformed(Record, kw_only=True, tag="MALFORMED"):
    """Stands for a record that could not be read, or in a snapshot for `total` of them."""

    partition: Annotated[int, Meta(ge=0)]
    offset: int
    cause: str
    value: bytes = b""
    total: int = 0


AnyRecord = (
    Added
    | Modified
    | Deleted
    | Seen
    | Absent
    | ListStart
    | Listed
    | Unchanged
    | ListEnd
    | Heartbeat
    | Snapshot
    | Restored
    | Accumulated
    | Tombstones
    | Retired
    | Malformed
)
