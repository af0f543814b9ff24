"""What the sequencer gives: each change of an object exactly once, and the gaps in which changes were missed."""

from typing import Any, Literal

from msgspec import Raw, Struct

ChangeType = Literal[
    "ADDED",  # A watch saw the object created.
    "MODIFIED",  # A watch saw it change.
    "DELETED",  # A watch saw it deleted. The change has its last state.
    "LISTED",  # A watcher's list showed it new or changed.
    "SEEN",  # A file showed it, and did not say what had happened.
    "REFRESHED",  # The version that was known came again, perhaps with other fields.
    "RESTORED",  # It was alive when a snapshot was made.
    "VANISHED",  # It was deleted, unseen: a list lacks it, or another object has its name.
    "UNWATCHED",  # The log follows it no further, though it may still exist.
]
ENDS: frozenset[ChangeType] = frozenset({"DELETED", "VANISHED", "UNWATCHED"})


class Change(Struct, gc=False):
    """One object has changed. Within a cluster and system, changes come in order."""

    cluster: str
    system: str
    kind: str  # `Kind.id`
    name: str  # "namespace/name", or "name" for a cluster-scoped object
    uid: str
    time: int  # the log's time, in milliseconds
    offset: int  # of the record that completed the change, in its partition; 0 if the reader gave none
    type: ChangeType
    counts: bool  # False for a baseline: the change shows a state, and nothing is known to have happened
    first: bool  # the object was not known before
    # As JSON. After VANISHED and UNWATCHED it is the last one known if the sequencer keeps objects, and else empty.
    object: Raw
    fields: tuple[str, ...] = ()  # those that `object` holds
    received: int = 0  # when its record came, which for an object in a list is a little before `time`
    live: int = 0  # equal and non-zero for changes that one unbroken watch saw as they happened
    repeat: bool = False  # this very version has been given before
    emptied: bool = False  # the object was past the limits of size or nesting, and only its identity is here
    memos: dict[str, Any] | None = None  # of a RESTORED object, what was remembered of it, by `Guest.id` or else ""


class Gap(Struct, gc=False):
    """Changes to one stream between `since` and `until` may have been missed. What a list found follows."""

    cluster: str
    system: str
    kind: str
    resource: str
    scope: str
    since: int
    until: int
