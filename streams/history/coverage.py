"""Which times the log can speak for."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streams.fold.shard import Shard
from streams.fold.state import State
from streams.history.text import in_cluster
from streams.history.timeline import timestamp
from streams.sequence.records import Heartbeat, ListEnd, Malformed, Record, Snapshot, Source

# A stream is confirmed as current at least once a minute, so one that is not for this long has an outage.
PATIENCE_MS = 120_000
FOREVER = 1 << 62


class Hole(NamedTuple):
    """A time in which the log did not follow a stream, or with `kind` "" any stream of a system."""

    system: str
    cluster: str
    kind: str
    since: int
    until: int
    cause: str
    caught_up: bool = False  # the watch resumed where it had stopped: changes came late, but none is missing

    def __str__(self) -> str:
        until = "on" if self.until == FOREVER else f"to {timestamp(self.until)}"
        return f"from {timestamp(self.since)} {until}, {self.cause}{in_cluster(self.cluster)}"


class Coverage:
    def __init__(self, state: State) -> None:
        self.state = state
        self.starts: dict[Shard, int] = {}
        self.trimmed: set[Shard] = set()  # those that start with a snapshot
        self._holes: list[Hole] = []

    def fold(self, records: Iterable[Record]) -> None:
        self.state.fold(self._following(records))

    @property
    def start(self) -> int:
        return min(filter(None, self.starts.values()), default=0)

    @property
    def end(self) -> int:
        return max((shard.now for shard in self.starts), default=0)

    def holes(self, since: int, until: int) -> list[Hole]:
        """Those that reach into a window, earliest first."""
        holes = list(self._holes)
        for shard, start in self.starts.items():
            for source in shard.sequencer.sources.values():
                if source.state != "absent" and source.current + PATIENCE_MS < min(until, self.end):
                    state = "" if source.state == "watching" else f": {source.state}"
                    holes.append(_hole(shard, source, source.current or start, FOREVER, f"were not watched{state}"))
        return sorted((hole for hole in holes if hole.since < until and hole.until > since), key=lambda h: h.since)

    def _following(self, records: Iterable[Record]) -> Iterator[Record]:
        """By the time that this is resumed, the record that it gave has been folded."""
        state, starts = self.state, self.starts
        for record in records:
            kind = type(record)
            if kind is Malformed:
                continue
            shard = state.shards.get((record.system, record.cluster)) or state.shard(record.system, record.cluster)
            if not starts.get(shard):
                starts[shard] = record.time
                if kind is Snapshot:
                    self.trimmed.add(shard)
            elif kind is Snapshot and record.time > shard.now:
                cause = f"the records of {record.system} were trimmed, and no archive has them"
                self._holes.append(Hole(record.system, record.cluster, "", shard.now, record.time, cause))
            if kind is not Heartbeat and kind is not ListEnd:
                yield record
                continue
            before = [
                (source, source.gaps, source.current, source.state) for source in shard.sequencer.sources.values()
            ]
            yield record
            for source, gaps, current, was in before:
                self._compare(shard, source, gaps, current, was)

    def _compare(self, shard: Shard, source: Source, gaps: int, current: int, was: str) -> None:
        now, since = shard.now, current or self.starts[shard]
        if source.gaps > gaps:
            self._holes.append(_hole(shard, source, since, now, "had to be listed again: changes may be missing"))
        elif source.current > since + PATIENCE_MS and was != "absent":
            cause = "were not watched, and their changes came later" if current else "were not yet watched"
            self._holes.append(_hole(shard, source, since, now, cause)._replace(caught_up=bool(current)))


def _hole(shard: Shard, source: Source, since: int, until: int, cause: str) -> Hole:
    scope = f" in {source.scope}" if source.scope else ""
    return Hole(shard.system.name, shard.cluster, source.kind, since, until, f"{source.resource}{scope} {cause}")
