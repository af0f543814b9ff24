"""A simulation's events as records. The real watcher's writers write them, by the simulated clock."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import orjson

from streams.api.system import AnyKind, System
from streams.local.simulation.engine import Simulation
from streams.sequence import records
from streams.sequence.records import FORMAT, Record
from streams.watch.channel import Channel
from streams.watch.discovery import resource_name
from streams.watch.formats import Binding, Identity, StreamPosition
from streams.watch.listing import Listing
from streams.watch.stream_writer import StreamWriter

_HEARTBEAT_MS = 15_000
_LONGEST_PAUSE_MS = 3_600_000


class _SimulatedChannel(Channel):
    def __init__(self, cluster: str, system: str, simulation: Simulation, written: list[Record]) -> None:
        self.cluster, self.system = cluster, system
        self._simulation, self._written = simulation, written

    def now(self) -> int:
        return self._simulation.now

    def write(self, record: Record) -> None:
        self._written.append(record)


class SimulatedWatcher:
    """Lists what the simulation holds now, and watches from there, for every system that folds its kinds."""

    def __init__(self, simulation: Simulation, systems: Mapping[str, System], cluster: str = "") -> None:
        self._simulation = simulation
        self._written: list[Record] = []
        self._systems = [
            (each, _SimulatedChannel(cluster, name, simulation, self._written)) for name, each in systems.items()
        ]
        self._streams: dict[tuple[str, str], list[tuple[AnyKind, StreamWriter]]] = {}
        self._epoch = self._next_heartbeat = simulation.now
        self._pause = 0
        listed: dict[tuple[str, str], list[bytes]] = defaultdict(list)
        for obj in simulation.objects():
            listed[obj["apiVersion"], obj["kind"]].append(orjson.dumps(obj))
        for (api_version, kind), bodies in listed.items():
            self._list(api_version, kind, bodies, simulation.version)

    def records(self, until: int) -> Iterator[Record]:
        """All that is new, up to and including the time `until`."""
        while self._next_heartbeat <= until:
            yield from self._watch(self._next_heartbeat)
            yield from self._heartbeats()
            self._pause = int(min(_HEARTBEAT_MS * (self._simulation.slowness**2 - 1), _LONGEST_PAUSE_MS))
            self._next_heartbeat += _HEARTBEAT_MS + self._pause
        yield from self._watch(until)

    def _list(self, api_version: str, name: str, bodies: list[bytes], rv: int) -> None:
        """In a log that already has the stream, the list deletes what it lacks, and shows as a gap."""
        group, _, version = api_version.rpartition("/")
        streams = self._streams[api_version, name] = []
        binding = Binding(v=FORMAT, identity=Identity(uid="", authority=""), epoch=self._epoch)
        for system, channel in self._systems:
            if kind := system.match(group, version, name):
                resource = resource_name(kind, kind.plural or name.lower())
                writer = StreamWriter(channel, StreamPosition(kind=kind.id, resource=resource, epoch=self._epoch), None)
                listing = Listing(writer, binding, kind, (), rv)
                listing.page(kind, api_version, list(map(orjson.loads, bodies)))
                listing.end()
                streams.append((kind, writer))

    def _watch(self, until: int) -> Iterator[Record]:
        yield from self._take()
        for event in self._simulation.events(until):
            obj = event.object
            key, rv = (obj["apiVersion"], obj["kind"]), int(obj["metadata"]["resourceVersion"])
            if key not in self._streams:
                self._list(*key, [], rv - 1)
            for index, (kind, writer) in enumerate(self._streams[key]):
                writer.event(
                    kind, event.type, event.object if index else obj, rv, self._epoch
                )  # It uses up the object.
            yield from self._take()

    def _take(self) -> list[Record]:
        taken = self._written[:]
        self._written.clear()
        return taken

    def _heartbeats(self) -> Iterator[Record]:
        now = self._simulation.now
        sources: dict[Channel, list[records.SourceStatus]] = defaultdict(list)
        for streams in self._streams.values():
            for _, writer in streams:
                sources[writer.channel].append(writer.status("watching", now))
        for channel, each in sources.items():
            yield records.Heartbeat(
                v=FORMAT,
                cluster=channel.cluster,
                system=channel.system,
                time=now,
                sources=tuple(each),
                pause=self._pause,
            )
