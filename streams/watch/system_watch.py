"""The streams of one system, their heartbeat and their position."""

import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from streams.api.system import System
from streams.clock import now_ms
from streams.sequence.records import FORMAT, Heartbeat
from streams.watch.channel import Channel
from streams.watch.discovery import Catalogue, Missing, Served, resolve, resource_name, why_lost
from streams.watch.formats import StreamPosition
from streams.watch.positions import Stored, SystemPositions
from streams.watch.reflector import Reflector, Surroundings
from streams.watch.stream_writer import StreamWriter, shape_of

HEARTBEAT_SECONDS = 15


def system_shape(system: System, namespaces: tuple[str, ...], config_digest: str) -> str:
    """Watchers of the same shape log the same records, so one can resume where another stopped."""
    kept = [(kind.id, kind.fields) for kind in system.kinds if kind.fields]
    # Which fields are kept of the kinds that wildcards will find, only the configuration says.
    return shape_of([*namespaces, *kept, *((group, config_digest) for group in system.wildcard_groups)])


class SystemWatch:
    def __init__(self, system: System, channel: Channel, positions: SystemPositions, around: Surroundings) -> None:
        self.channel = channel
        self._system = system
        self._positions = positions
        self._around = around
        self._streams: dict[str, list[Reflector]] = {}  # by kind
        self._saved = positions.streams  # of the streams that do not run
        self._groups_seen: dict[str, int] = {}  # and when first
        self._due = 0.0

    @property
    def streams(self) -> list[Reflector]:
        return [stream for streams in list(self._streams.values()) for stream in streams]

    @property
    def is_ready(self) -> bool:
        return len(self._streams) >= len(self._system.kinds) and all(stream.state for stream in self.streams)

    def opening_records(self) -> Iterator[Stored]:
        """To store before anything is logged, so that no watcher of another shape resumes past our lists."""
        return self._positions.position_records(tuple(self._saved.values()))

    def adjust(self, catalogue: Catalogue, start: Callable[[Reflector], None]) -> None:
        """Bring the streams into line with what the cluster serves."""
        targets = resolve(self._system, catalogue)
        for kind_id in [*self._streams, *(kind_id for kind_id, _ in self._saved)]:
            if (kind := self._system.kind(kind_id)) and kind.group in self._system.wildcard_groups:
                targets.setdefault(kind_id, why_lost(self._system, kind, catalogue))
        for kind_id, target in targets.items():
            streams = self._streams.get(kind_id, [])
            scopes = self._scopes(kind_id, target)
            if [stream.writer.scope for stream in streams] != scopes:
                for stream in self._replace_streams(kind_id, target, scopes):
                    start(stream)
            for stream in self._streams[kind_id]:
                if isinstance(target, Served):
                    stream.writer.resource = resource_name(target.kind, target.resource.plural)
                stream.retarget(target)
        seen = {group: now_ms() for group, resources in catalogue.items() if resources is not None}
        self._groups_seen = seen | self._groups_seen

    def beat_if_due(self) -> None:
        channel = self.channel
        with channel.lock:
            for stream in self.streams:
                stream.notice_end_of_backlog()
        # With the buffer full, heartbeats would be all that still makes it grow.
        if (channel.has_news or time.monotonic() > self._due) and not channel.outbox.is_full:
            self._beat(last=False)

    def close(self) -> None:
        for stream in self.streams:
            stream.stop()
        self._beat(last=True)

    def _beat(self, *, last: bool) -> None:
        channel = self.channel
        self._due = time.monotonic() + HEARTBEAT_SECONDS
        with channel.lock:
            channel.has_news = False
            sources = tuple(filter(None, [stream.status() for stream in self.streams]))
            if sources or not (self._system.kinds or self._system.wildcard_groups):
                now = channel.now()
                channel.write(
                    Heartbeat(v=FORMAT, cluster=channel.cluster, system=channel.system, time=now, sources=sources)
                )
            channel.is_closed = last
            writers = [stream.writer for stream in self.streams]
            position = (*(writer.position() for writer in writers), *self._saved.values())
            # Storing them costs as much as there are objects, so that many changes pay for it.
            versions = [
                (writer.position(), *writer.save_versions())
                for writer in writers
                if writer.unsaved > (0 if last else len(writer.versions)) and writer.logged == writer.rv
            ]
        stored = [record for each in versions for record in self._positions.known_records(*each)]
        channel.outbox.store([*stored, *self._positions.position_records(position, always=last)])

    def _scopes(self, kind_id: str, target: Served | Missing) -> list[str]:
        namespaces = list(self._around.namespaces)
        if isinstance(target, Served):
            return namespaces if namespaces and target.resource.namespaced else [""]
        if kind_id in self._streams:
            return [stream.writer.scope for stream in self._streams[kind_id]]
        # Only the server knows whether a kind has namespaces. The fold hands the cursor of "" on to each.
        return namespaces if any((kind_id, scope) in self._saved for scope in namespaces) else [""]

    def _replace_streams(self, kind_id: str, target: Served | Missing, scopes: list[str]) -> list[Reflector]:
        with self.channel.lock:
            saved = {scope: self._saved.pop((kind, scope)) for kind, scope in list(self._saved) if kind == kind_id}
            for stream in self._streams.get(kind_id, ()):
                stream.stop()
                saved[stream.writer.scope] = stream.writer.position()
            origin = max(saved.values(), key=lambda each: (each.epoch, each.rv), default=None)
            origin = replace(origin, relist=True) if origin else self._first_position(kind_id, target)
            streams = self._streams[kind_id] = []
            for position in [saved.get(scope) or replace(origin, scope=scope) for scope in scopes]:
                known = None if position.relist else self._positions.take_known(position)
                may_lag = bool(position.epoch) or (self._positions.has_run_before and isinstance(target, Missing))
                streams.append(
                    Reflector(self._around, StreamWriter(self.channel, position, known), target, may_lag=may_lag)
                )
        if not saved and isinstance(target, Served) and target.resource.group in self._groups_seen:
            # A wildcard has found a kind that was not there before, so its objects are new, unless they say otherwise.
            for stream in streams:
                stream.writer.old_before = self._groups_seen[target.resource.group]
                stream.log_absence("unknown")
        return streams

    def _first_position(self, kind_id: str, target: Served | Missing) -> StreamPosition:
        if isinstance(target, Served):
            return StreamPosition(kind=kind_id, resource=resource_name(target.kind, target.resource.plural))
        kind = next(kind for kind in self._system.kinds if kind.id == kind_id)
        return StreamPosition(kind=kind_id, resource=resource_name(kind, kind.plural or kind.name.lower()))
