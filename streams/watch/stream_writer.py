"""One stream's side of the protocol with the sequencer: its cursor, what the log holds of it, and its records."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from msgspec import Raw

from streams.api.system import AnyKind
from streams.sequence import records
from streams.sequence.codec import object_name
from streams.sequence.records import FORMAT, SourceState, SourceStatus
from streams.watch.bodies import body_of
from streams.watch.channel import Channel
from streams.watch.formats import KnownObjects, StreamPosition
from streams.watch.others import Others

_EVENTS = {"ADDED": records.Added, "MODIFIED": records.Modified, "DELETED": records.Deleted}
# A version is one int, the rv above a digest of the body: a tuple would take three times the memory.
DIGEST_BITS = 64
DIGEST = (1 << DIGEST_BITS) - 1


class WentBack(Exception):
    """The cluster shows an earlier state than one that has been logged. The message gives the evidence."""


def shape_of(parts: Sequence[object]) -> str:
    return sha256(repr(sorted(map(repr, parts))).encode()).hexdigest()[:12] if parts else ""


def kind_shape(kind: AnyKind, api_version: str) -> str:
    """The same paths mean other things in another version of an API."""
    return shape_of((api_version, *kind.fields))


def version_with_digest(rv: int, body: Raw) -> int:
    """The digest is never 0, which stands for one that is not known."""
    content = bytes(body).replace(b'"resourceVersion":"%d"' % rv, b"", 1)
    return rv << DIGEST_BITS | hash(content) & DIGEST | 1


class StreamWriter:
    """Call its methods with the channel's lock held."""

    def __init__(
        self, channel: Channel, saved: StreamPosition, known: KnownObjects | None, others: Others | None = None
    ) -> None:
        self.channel = channel
        self.others = others or Others()
        self.losses = 0  # how often the log has been found to lack records
        self.kind, self.resource, self.scope, self.shape = saved.kind, saved.resource, saved.scope, saved.shape
        self.epoch, self.absent, self.relist = saved.epoch, saved.absent, saved.relist
        self.unconfirmed, self.old_before = saved.unconfirmed, saved.old_before
        self.rv = saved.rv  # how far the stream has been read
        self.logged = self.rv  # how far the sequencer has been told
        self.versions = {name: rv << DIGEST_BITS for name, rv in known.objects.items()} if known else {}
        # Stored versions may lack the changes just before a crash. None: there is a version for every object.
        self.whole_at: int | None = known.whole_at if known else 0
        self.unsaved = 0  # changes to `versions` since they were stored

    def event(self, kind: AnyKind, event_type: str, obj: dict[str, Any], rv: int, live: int) -> None:
        self.rv = rv
        if event_type == "BOOKMARK":
            return
        metadata = obj["metadata"]
        name, uid = object_name(metadata.get("namespace", ""), metadata["name"]), metadata.get("uid", "")
        body, emptied = body_of(kind, obj)
        self.unsaved += 1
        if event_type == "DELETED":
            self.versions.pop(name, None)
        else:
            before = self.versions.get(name, 0)
            after = self.versions[name] = version_with_digest(rv, body)
            if not (before ^ after) & DIGEST and event_type == "MODIFIED":
                return
        channel = self.channel
        channel.write(
            _EVENTS[event_type](
                v=FORMAT,
                cluster=channel.cluster,
                system=channel.system,
                time=channel.now(),
                kind=self.kind,
                name=name,
                uid=uid,
                rv=rv,
                emptied=emptied,
                object=body,
                scope=self.scope,
                epoch=self.epoch,
                prev=self.logged,
                live=live,
                shape=self.shape,
            )
        )
        self.logged = rv

    def status(self, state: SourceState, current: int) -> SourceStatus:
        """For a heartbeat that is written at once: it takes the sequencer's cursor over whatever was not logged."""
        if self.relist or not self.epoch:
            return SourceStatus(self.kind, self.resource, state, self.scope)
        prev, self.logged = self.logged, self.rv
        return SourceStatus(self.kind, self.resource, state, self.scope, self.epoch, prev, self.rv, current, self.shape)

    def position(self) -> StreamPosition:
        return StreamPosition(
            kind=self.kind,
            resource=self.resource,
            scope=self.scope,
            shape=self.shape,
            epoch=self.epoch,
            rv=self.logged,
            absent=self.absent,
            unconfirmed=self.unconfirmed,
            old_before=self.old_before,
            relist=self.relist,
        )

    def save_versions(self) -> tuple[int, dict[str, int]]:
        self.unsaved = 0
        whole_at = self.logged if self.whole_at is None else self.whole_at
        return whole_at, {name: rv for name, version in self.versions.items() if (rv := version >> DIGEST_BITS)}

    def distrust_log(self) -> None:
        """Have the next list send every body. One that is under way may have lost its start, and will not do."""
        self.relist = True
        self.losses += 1

    def needs_refresh(self, shape: str) -> bool:
        """Whether the log's objects may lack fields of this shape, and a `Refresh` would now give them for good."""
        return self.shape != shape or self.others.have_left(shape, self.rv, self.channel.now())

    def check_not_ahead_of(self, rv: int) -> None:
        if rv < self.rv:
            raise WentBack(f"{self.resource} is at resourceVersion {rv}, and was at {self.rv}")
