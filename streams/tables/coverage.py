"""For which times the log of one cluster and system can speak."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from streams.sequence import records
from streams.sequence.changes import Change, Gap
from streams.sequence.records import Record, Source
from streams.tables.rows import Coverage, Delay, GapRow, Row

PATIENCE_MS = 120_000
"""A watcher confirms each stream as current at least once a minute, so one that it does not for this long is out."""

Sources = Mapping[tuple[str, str], Source]


def kind_name(kind_id: str) -> str:
    return kind_id.rpartition("/")[2]


class _Stream(Struct, array_like=True):
    """A source, as it stood after the latest heartbeat or list."""

    kind: str
    resource: str
    scope: str
    state: str
    current: int
    had_backlog: bool = False  # since `current`, changes have come that were not seen as they happened


class Reach(Struct):
    cluster: str
    system: str
    span: Coverage | None = None
    heard: int = 0  # the latest time at which the cluster itself is known to have answered
    streams: dict[str, _Stream] = {}  # by kind and scope

    def hear(self, change: Change) -> None:
        self.heard = change.time
        if self.streams and not change.live:
            for scope in "", change.name.partition("/")[0]:
                if stream := self.streams.get(f"{change.kind} {scope}"):
                    stream.had_backlog = True

    def gap(self, gap: Gap) -> GapRow:
        self.streams[f"{gap.kind} {gap.scope}"] = stream = _Stream(gap.kind, gap.resource, gap.scope, "", gap.until)
        return self._row(GapRow, stream, "relisted", gap.since, gap.until)

    def advance(self, record: Record, now: int, sources: Sources) -> Iterator[Row]:
        span, kind = self.span, type(record)
        if kind is records.Retired:
            # A cluster is often retired long after it went silent. Its life ended when it was last heard.
            if span:
                until = max(span.since, self.heard)
                yield from (replace(gap, until=until) for gap in self.outages(until))
                yield replace(span, state="retired", until=until)
            self.span, self.streams = None, {}
            return
        if span is None:
            span = self.span = Coverage(self.cluster, self.system, _origin(record), "", now, now)
        elif kind is records.Snapshot and now > span.until:
            yield GapRow(self.cluster, self.system, "", "", "", "trimmed", span.until, now)
        elif span.origin == "dump" and isinstance(record, records.Event):
            span.origin = "events"
        span.since, span.until = span.since or now, now
        span.state = "watched" if sources else "dated" if kind is records.Heartbeat else "undated"
        if kind is records.Heartbeat or kind is records.ListEnd or kind is records.Snapshot:
            patience = PATIENCE_MS + (record.pause if isinstance(record, records.Heartbeat) else 0)
            yield from self._compare(sources, span, patience, may_have_resumed=kind is not records.Snapshot)

    def open_rows(self) -> Iterator[Row]:
        if self.span:
            yield replace(self.span)
            yield from self.outages(self.span.until)

    def _compare(self, sources: Sources, span: Coverage, patience: int, *, may_have_resumed: bool) -> Iterator[Row]:
        before, self.streams = self.streams, {}
        for source in sources.values():
            key = f"{source.kind} {source.scope}"
            # The stream of one namespace may take over from that of all.
            was = before.get(key) or before.get(f"{source.kind} ")
            current = was.current if was else 0
            stream = _Stream(source.kind, source.resource, source.scope, source.state, max(source.current, current))
            self.streams[key] = stream
            if was and source.current <= current:
                stream.had_backlog = was.had_backlog
            is_late = source.current > (current or span.since) + patience
            if is_late and may_have_resumed and not (was and was.state == "absent"):
                if was and current:
                    yield self._row(Delay, stream, "resumed" if was.had_backlog else "quiet", current, span.until)
                else:
                    yield self._row(GapRow, stream, "unstarted", current, span.until)
        self.heard = max(self.heard, max((each.current for each in sources.values()), default=span.until))

    def outages(self, now: int) -> Iterator[GapRow]:
        """The gaps that have not ended."""
        for stream in self.streams.values():
            row = self._row(GapRow, stream, "silent" if stream.state == "watching" else stream.state, stream.current)
            if stream.state != "absent" and row.since + PATIENCE_MS < now:
                yield row

    def _row(self, row: type[GapRow], stream: _Stream, cause: str, since: int, until: int | None = None) -> GapRow:
        since = since or (self.span.since if self.span else 0)
        return row(
            self.cluster, self.system, kind_name(stream.kind), stream.resource, stream.scope, cause, since, until
        )


def _origin(record: Record) -> str:
    match record:
        case records.Snapshot():
            return "snapshot"
        case records.Seen() | records.Heartbeat(sources=()):
            return "dump"
        case records.Event(epoch=0):
            return "events"
    return "watcher"
