"""What watchers store in the positions topic. The files that `SCHEMAS` names are generated from these classes.

| Key                                                | Value                              |
|----------------------------------------------------|------------------------------------|
| `binding CLUSTER`                                  | `Binding`                          |
| `position CLUSTER SYSTEM SHAPE`                    | `Position`                         |
| `known CLUSTER SYSTEM SHAPE KIND SCOPE UNIQUE#I/N` | the chunks of a big `KnownObjects` |
"""

from typing import Literal

from msgspec import Struct


class Identity(Struct, frozen=True):
    """Tells one cluster from another."""

    uid: str  # of the namespace kube-system; "" without the right to read it
    authority: str  # SHA-256 of the server's CA

    def matches(self, other: "Identity") -> bool:
        return self.uid == other.uid if self.uid and other.uid else self.authority == other.authority

    @property
    def origin(self) -> str:
        """As lists name it."""
        return f"{self.uid}/{self.authority}"

    def is_origin(self, origin: str) -> bool:
        uid, slash, authority = origin.partition("/")
        return bool(slash) and self.matches(Identity(uid, authority))


class Binding(Struct, frozen=True, kw_only=True):
    """The cluster that a name stands for, and the epoch of its present history."""

    v: Literal[1]
    identity: Identity
    epoch: int
    restores: int = 0  # this epoch and all before it ended when the cluster was restored or replaced


class StreamPosition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Kafka has acknowledged all that the stream had to say up to `rv`."""

    kind: str
    resource: str
    scope: str = ""
    shape: str = ""
    epoch: int = 0  # 0: never listed
    rv: int = 0
    absent: bool = False  # the last list was an empty one for a resource that is not installed
    unconfirmed: bool = False  # ...or that may only not be served
    old_before: int = 0  # while absent: objects created before this time, in ms, were there when the stream began
    relist: bool = False  # the log may lack records or hold other namespaces, so the stream cannot be resumed
    others: dict[str, int] = {}  # shape -> rv, of records by other watchers that this one has yet to make up for


class Mark(Struct, frozen=True):
    """A place in a partition: the offset after a record, and that record's CRC-32."""

    end: int
    checksum: int


class Position(Struct, frozen=True, kw_only=True):
    """Where the streams of one cluster and system have got to, in the event topic with this id."""

    v: Literal[1]
    topic_id: str
    streams: tuple[StreamPosition, ...]
    mark: Mark | None = None  # the record that this vouches for, and all before it; release 0.1.0 stored none
    time: int = 0  # of that record
    kinds: tuple[str, ...] | None = None  # all of which the partition has records, once it has been searched for them


class KnownObjects(Struct, kw_only=True):
    """Versions that the log held when a stream was at `rv`. A list need not send their bodies again."""

    v: Literal[1]
    topic_id: str
    epoch: int
    rv: int
    whole_at: int  # no live object with an rv up to this one is left out
    objects: dict[str, int]  # name -> rv
