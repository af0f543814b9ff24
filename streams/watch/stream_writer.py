"""One stream's side of the protocol with the sequencer: its cursor, what the log holds of it, and its records."""

from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any
from uuid import uuid4

from msgspec import Raw

from streams.api.system import AnyKind
from streams.sequence import records
from streams.sequence.codec import object_name, ordered_version
from streams.sequence.records import FORMAT, Absence, SourceState, SourceStatus
from streams.watch.bodies import body_of
from streams.watch.channel import Channel
from streams.watch.formats import Binding, KnownObjects, StreamPosition
from streams.watch.others import Others

_EVENTS = {"ADDED": records.Added, "MODIFIED": records.Modified, "DELETED": records.Deleted}
# A version is one int, the rv above a digest of the body: a tuple would take three times the memory.
_DIGEST_BITS = 64
DIGEST = (1 << _DIGEST_BITS) - 1


class WentBack(Exception):
    """The cluster shows an earlier state than one that has been logged. The message gives the evidence."""


def shape_of(parts: Sequence[object]) -> str:
    return sha256(repr(sorted(map(repr, parts))).encode()).hexdigest()[:12] if parts else ""


def kind_shape(kind: AnyKind, api_version: str) -> str:
    """The same paths mean other things in another version of an API."""
    return shape_of((api_version, *kind.fields))


def _version(rv: int, body: Raw) -> int:
    """The digest is never 0, which stands for one that is not known."""
    content = bytes(body).replace(b'"resourceVersion":"%d"' % rv, b"", 1)
    return rv << _DIGEST_BITS | hash(content) & DIGEST | 1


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
        self.versions = {name: rv << _DIGEST_BITS for name, rv in known.objects.items()} if known else {}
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
            after = self.versions[name] = _version(rv, body)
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
        return whole_at, {name: rv for name, version in self.versions.items() if (rv := version >> _DIGEST_BITS)}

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


class ListRecords:
    """Writes the records of one list."""

    def __init__(self, writer: StreamWriter) -> None:
        self._writer = writer
        self._id = uuid4().hex[:16]
        # As a creationTimestamp is written, so that the two compare as text.
        self._old_before = f"{datetime.fromtimestamp(writer.old_before // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"

    def start(self, binding: Binding, namespaces: tuple[str, ...], **fields: object) -> None:
        writer = self._writer
        self.write(
            records.ListStart,
            kind=writer.kind,
            resource=writer.resource,
            scope=writer.scope,
            namespaces=namespaces if writer.scope else (),
            origin=binding.identity.origin,
            **fields,
        )

    def add(self, kind: AnyKind, api_version: str, obj: dict[str, Any], *, logged: bool = True) -> tuple[str, int]:
        """Gives the object's name, and its version as `StreamWriter.versions` has them."""
        metadata = obj["metadata"]
        name, uid = object_name(metadata.get("namespace", ""), metadata["name"]), metadata.get("uid", "")
        rv = ordered_version(metadata.get("resourceVersion"))
        old = (metadata.get("creationTimestamp") or self._old_before) < self._old_before
        body, emptied = body_of(kind, obj if "kind" in obj else {"kind": kind.name, "apiVersion": api_version} | obj)
        if logged:
            self.write(records.Listed, kind=kind.id, name=name, uid=uid, rv=rv, emptied=emptied, object=body, old=old)
        return name, _version(rv, body)

    def write(self, record_type: type[Any], **fields: object) -> None:
        channel = self._writer.channel
        header = {"v": FORMAT, "cluster": channel.cluster, "system": channel.system, "time": channel.now()}
        channel.write(record_type(**header, list=self._id, **fields))


class Listing:
    """A list under way. The writer changes only at its end, as the sequencer does, so a failed one leaves no trace."""

    def __init__(
        self,
        writer: StreamWriter,
        binding: Binding,
        of: AnyKind | Absence,
        namespaces: tuple[str, ...],
        rv: int,
        api_version: str = "",
    ) -> None:
        """It is a list `of` a kind, or an empty one for a resource that is absent."""
        kind, absence = (None, of) if isinstance(of, str) else (of, None)
        self._writer, self._absence, self._rv, self._epoch = writer, absence, rv, binding.epoch
        self._versions: dict[str, int] = {}
        self._shape = kind_shape(kind, api_version) if kind else ""
        self._losses = writer.losses
        same_history = writer.epoch > binding.restores
        if same_history:
            writer.check_not_ahead_of(rv)
        elif writer.epoch:
            writer.others.by_shape.clear()  # Their resourceVersions belong to the history that has ended.
        self._rivals = writer.others.rivals(self._shape)
        trusted = same_history and not writer.relist
        self._held = writer.versions if trusted else {}
        self._whole_at = 0 if not trusted else writer.rv if writer.whole_at is None else writer.whole_at
        # A name may stand for an object only if the log holds that with this watcher's fields.
        self._sends_names = bool(self._held) and writer.shape == self._shape and not self._rivals
        # A resource that is removed under watch has each of its deletions logged first.
        emptied = not kind and trusted and writer.whole_at is None and not writer.versions
        # The sequencer ignores `gap` in a stream's first list, so it is set whenever the log may have an earlier one.
        may_continue = bool(writer.epoch or binding.restores or (absence and rv))
        self._records = ListRecords(writer)
        self._records.start(
            binding,
            namespaces,
            epoch=binding.epoch,
            restores=0 if trusted else binding.restores,  # The list that said so first may be among lost records.
            prev=writer.logged if self._sends_names else 0,
            rv=rv,
            gap=may_continue and not (writer.absent or emptied),
            shape=self._shape,
            fields=kind.fields if kind else (),
            absence=absence,
        )

    def page(self, kind: AnyKind, api_version: str, items: list[dict[str, Any]]) -> None:
        unchanged = []
        for obj in items:
            metadata = obj["metadata"]
            name = object_name(metadata.get("namespace", ""), metadata["name"])
            rv = ordered_version(metadata.get("resourceVersion"))
            held = self._held.get(name, 0)
            if rv < held >> _DIGEST_BITS or (not held and 0 < rv <= self._whole_at):
                raise WentBack(f"{kind.name} {name} is back at resourceVersion {rv}")
            # An equal digest would not do: a second watcher may have logged a state in between.
            same = self._sends_names and 0 < rv == held >> _DIGEST_BITS
            if same:
                unchanged.append(name)
            if same and held & DIGEST:
                self._versions[name] = held
            else:
                _, self._versions[name] = self._records.add(kind, api_version, obj, logged=not same)
        if unchanged:
            self._records.write(records.Unchanged, names=tuple(unchanged))

    def end(self) -> None:
        self._records.write(records.ListEnd, count=len(self._versions))
        writer, absence = self._writer, self._absence
        if not absence:
            writer.old_before = 0
        elif absence == "moved" or not (writer.epoch or self._rv):
            writer.old_before = writer.old_before or writer.channel.now()
        writer.epoch, writer.rv, writer.logged, writer.shape = self._epoch, self._rv, self._rv, self._shape
        writer.versions, writer.unsaved = self._versions, len(self._versions) + 1
        writer.absent, writer.unconfirmed = bool(absence), absence == "unknown"
        writer.relist = writer.losses != self._losses
        writer.whole_at = 0 if absence else None
        writer.others.forget(self._rivals, self._rv)
        writer.channel.has_news = True
