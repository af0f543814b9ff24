"""The streams of one system, their heartbeat and their position."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from streams.api.system import System
from streams.kafka.reader import Reader
from streams.sequence.records import FORMAT, Heartbeat
from streams.watch.channel import Channel
from streams.watch.discovery import Catalogue, Missing, Served, resolve, resource_name, why_lost
from streams.watch.formats import Mark, Position, StreamPosition
from streams.watch.log_view import LogView
from streams.watch.positions import Stored, SystemPositions
from streams.watch.reflector import Reflector, Surroundings
from streams.watch.stream_writer import StreamWriter, shape_of

HEARTBEAT_SECONDS = 15

Targets = Mapping[str, Served | Missing]  # by `Kind.id`
_Versions = tuple[StreamPosition, int, dict[str, int]]


def system_shape(system: System, namespaces: tuple[str, ...], config_digest: str) -> str:
    """Watchers of the same shape log the same records, and so share one stored position."""
    kept = [(kind.id, kind.fields) for kind in system.kinds if kind.fields]
    # Which fields are kept of the kinds that wildcards will find, only the configuration says.
    return shape_of([*namespaces, *kept, *((group, config_digest) for group in system.wildcard_groups)])


class SystemWatch:
    def __init__(self, system: System, channel: Channel, positions: SystemPositions, around: Surroundings) -> None:
        self.system, self.channel = system, channel
        self.view = LogView(channel, around.cluster_epoch)
        self._positions = positions
        self._around = around
        self._is_adjusted = False
        self._groups_seen: dict[str, int] = {}  # and when first
        self._due = 0.0

    @property
    def streams(self) -> list[Reflector]:
        return list(self.view.running.values())

    @property
    def is_ready(self) -> bool:
        return self._is_adjusted and all(stream.state for stream in self.streams)

    def resume(self, reader: Reader) -> None:
        """Call it first."""
        self.view.resume(reader, self._positions.found)

    def has_stream(self, kind_id: str) -> bool:
        """Whether one runs, or an earlier watcher has listed the kind."""
        return bool(self._streams_of(kind_id)) or self.has_listed(kind_id)

    def has_listed(self, kind_id: str) -> bool:
        """Whether this watcher or an earlier one has."""
        with self.channel.lock:
            return any(each.kind == kind_id and each.epoch for each in self.view.positions())

    def targets(self, catalogue: Catalogue) -> Targets:
        """What the cluster serves of the system's kinds, and of those that its wildcards once found."""
        targets = resolve(self.system, catalogue)
        for kind_id, _ in [*self.view.running, *self.view.resting]:
            if (kind := self.system.kind(kind_id)) and kind.group in self.system.wildcard_groups:
                targets.setdefault(kind_id, why_lost(self.system, kind, catalogue))
        return targets

    def adjust(self, targets: Targets, catalogue: Catalogue, start: Callable[[Reflector], None]) -> None:
        """Bring the streams into line with the targets."""
        for kind_id, target in targets.items():
            scopes = self._scopes(kind_id, target)
            if [stream.writer.scope for stream in self._streams_of(kind_id)] != scopes:
                for stream in self._replace_streams(kind_id, target, scopes):
                    start(stream)
            for stream in self._streams_of(kind_id):
                if isinstance(target, Served):
                    stream.writer.resource = resource_name(target.kind, target.resource.plural)
                stream.retarget(target)
        seen = {group: self.channel.now() for group, resources in catalogue.items() if resources is not None}
        self._groups_seen = seen | self._groups_seen
        self._is_adjusted = True

    def beat_if_due(self) -> None:
        channel = self.channel
        with channel.lock:
            self.view.take_back_scopes()
            for stream in self.streams:
                stream.look_up()
        # With the buffer full, heartbeats would be all that still makes it grow.
        if (channel.has_news or time.monotonic() > self._due) and not channel.outbox.is_full:
            self._beat(last=False)

    def close(self) -> None:
        for stream in self.streams:
            stream.stop()
        self._beat(last=True)

    def _beat(self, *, last: bool) -> None:
        channel, view = self.channel, self.view
        with channel.lock:
            channel.has_news = False
            sources = tuple(filter(None, [stream.status() for stream in self.streams]))
            # A system without streams beats too: only its own records show a watcher what others have written.
            if sources or self.is_ready:
                self._due, now = time.monotonic() + HEARTBEAT_SECONDS, channel.now()
                position = Position(
                    v=1,
                    topic_id=self._positions.topic_id,
                    streams=tuple(view.positions()),
                    time=now,
                    kinds=tuple(sorted(view.kinds)) if view.has_all_kinds else None,
                )
                # Storing them costs as much as there are objects, so that many changes pay for it.
                versions = [
                    (writer.position(), *writer.save_versions())
                    for writer in (stream.writer for stream in self.streams)
                    if writer.unsaved > (0 if last else len(writer.versions)) and writer.logged == writer.rv
                ]
                channel.write_and_store(
                    Heartbeat(v=FORMAT, cluster=channel.cluster, system=channel.system, time=now, sources=sources),
                    partial(self._vouch, position, versions, view.losses),
                )
            channel.is_closed = last

    def _vouch(self, position: Position, versions: Sequence[_Versions], losses: int, mark: Mark) -> Iterator[Stored]:
        """Kafka has acknowledged the heartbeat of this position. That is worth nothing if earlier records are lost."""
        if losses == self.view.losses:
            for each in versions:
                yield from self._positions.known_records(*each)
            yield from self._positions.position_records(replace(position, mark=mark))

    def _streams_of(self, kind_id: str) -> list[Reflector]:
        return [stream for stream in self.streams if stream.writer.kind == kind_id]

    def _scopes(self, kind_id: str, target: Served | Missing) -> list[str]:
        namespaces = list(self._around.namespaces)
        if isinstance(target, Served):
            return namespaces if namespaces and target.resource.namespaced else [""]
        if streams := self._streams_of(kind_id):
            return [stream.writer.scope for stream in streams]
        # Only the server knows whether a kind has namespaces. The sequencer hands the cursor of "" on to each.
        return namespaces if any((kind_id, scope) in self.view.resting for scope in namespaces) else [""]

    def _replace_streams(self, kind_id: str, target: Served | Missing, scopes: list[str]) -> list[Reflector]:
        view = self.view
        with self.channel.lock:
            saved = {scope: view.resting.pop((kind, scope)) for kind, scope in list(view.resting) if kind == kind_id}
            for stream in self._streams_of(kind_id):
                stream.stop()
                saved[stream.writer.scope] = view.running.pop((kind_id, stream.writer.scope)).writer.position()
            latest = max(saved.values(), key=lambda each: (each.epoch, each.rv), default=None)
            for scope in scopes:
                position = saved.get(scope) or replace(latest or self._first_position(kind_id, target), scope=scope)
                if saved and saved.keys() != set(scopes):
                    position = replace(position, relist=True)  # Only a list has the sequencer change namespaces.
                known = None if position.relist else self._positions.take_known(position)
                writer = StreamWriter(self.channel, position, known, view.others[kind_id, scope])
                view.running[kind_id, scope] = Reflector(self._around, writer, target)
        streams = self._streams_of(kind_id)
        if not saved and isinstance(target, Served) and target.resource.group in self._groups_seen:
            # The kind has turned up under watch, so its objects are new, unless their dates say otherwise.
            for stream in streams:
                stream.writer.old_before = self._groups_seen[target.resource.group]
                stream.log_absence("unknown")
        return streams

    def _first_position(self, kind_id: str, target: Served | Missing) -> StreamPosition:
        if isinstance(target, Served):
            return StreamPosition(kind=kind_id, resource=resource_name(target.kind, target.resource.plural))
        kind = next(kind for kind in self.system.kinds if kind.id == kind_id)
        return StreamPosition(kind=kind_id, resource=resource_name(kind, kind.plural or kind.name.lower()))
