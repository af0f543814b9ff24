"""A list as records. Call these classes with the channel's lock held.

The writer changes only at a list's end, as the sequencer does, so one that fails leaves no trace.
"""

from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from streams.api.system import AnyKind
from streams.sequence import records
from streams.sequence.codec import object_name, ordered_version
from streams.sequence.records import FORMAT, Absence
from streams.watch.bodies import body_of
from streams.watch.formats import Binding
from streams.watch.stream_writer import DIGEST, DIGEST_BITS, StreamWriter, WentBack, kind_shape, version_with_digest


class _ListRecords:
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
        return name, version_with_digest(rv, body)

    def write(self, record_type: type[Any], **fields: object) -> None:
        channel = self._writer.channel
        header = {"v": FORMAT, "cluster": channel.cluster, "system": channel.system, "time": channel.now()}
        channel.write(record_type(**header, list=self._id, **fields))


class Listing:
    """An ordinary list. It moves the cursor, and whatever it lacks has been deleted."""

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
        self._records = _ListRecords(writer)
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
            if rv < held >> DIGEST_BITS or (not held and 0 < rv <= self._whole_at):
                raise WentBack(f"{kind.name} {name} is back at resourceVersion {rv}")
            # An equal digest would not do: a second watcher may have logged a state in between.
            same = self._sends_names and 0 < rv == held >> DIGEST_BITS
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


class Refresh:
    """A list that gives the log's objects this watcher's fields, and leaves the cursor where it is.

    An ordinary list would take the cursor past changes that another watcher has yet to log, and they would never count.
    """

    def __init__(
        self,
        writer: StreamWriter,
        binding: Binding,
        kind: AnyKind,
        namespaces: tuple[str, ...],
        rv: int,
        api_version: str,
    ) -> None:
        """`rv` is the list's own."""
        writer.check_not_ahead_of(rv)
        self._writer, self._shape = writer, kind_shape(kind, api_version)
        self._rivals = writer.others.rivals(self._shape)
        self._digests: dict[str, int] = {}
        if writer.logged < writer.rv:  # The cursor must have reached the versions that follow.
            channel, sources = writer.channel, (writer.status("watching", 0),)
            channel.write(
                records.Heartbeat(
                    v=FORMAT, cluster=channel.cluster, system=channel.system, time=channel.now(), sources=sources
                )
            )
        self._records = _ListRecords(writer)
        self._records.start(
            binding,
            namespaces,
            epoch=writer.epoch,
            prev=writer.logged,
            rv=0,
            refreshes=writer.rv,
            shape=self._shape,
            fields=kind.fields,
        )

    def page(self, kind: AnyKind, api_version: str, items: list[dict[str, Any]]) -> None:
        for obj in items:
            # The watch will bring a later version, and log it, since there is no digest to compare it with.
            if ordered_version(obj["metadata"].get("resourceVersion")) <= self._writer.rv:
                name, version = self._records.add(kind, api_version, obj)
                # Without its rv, the next ordinary list sends the body again. A refresh adds no object to the log, so
                # after a restore that is not yet noticed, the log may lack this one.
                self._digests[name] = version & DIGEST

    def end(self) -> None:
        writer = self._writer
        self._records.write(records.ListEnd, count=len(self._digests))
        writer.shape, writer.whole_at = self._shape, 0
        writer.versions, writer.unsaved = self._digests, len(self._digests) + 1
        writer.others.forget(self._rivals, writer.rv)
        writer.channel.has_news = True
