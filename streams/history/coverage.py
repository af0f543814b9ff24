"""Which times the log can speak for, while it is being folded. The rules are those of the table `gaps`."""

from collections.abc import Iterable, Iterator, Mapping

from streams.api.system import System
from streams.fold.shard import Observer, Shard
from streams.fold.state import State
from streams.history.window import gap_text
from streams.sequence.changes import Change, Gap
from streams.sequence.records import Malformed, Record, Snapshot
from streams.tables.coverage import Reach
from streams.tables.rows import GapRow


class Coverage(Observer):
    def __init__(self, systems: Mapping[str, System]) -> None:
        self.state = State(systems, self)
        self.starts: dict[Shard, int] = {}
        self.trimmed: set[Shard] = set()  # those that start with a snapshot
        self._reaches: dict[Shard, Reach] = {}
        self._gaps: list[GapRow] = []

    def fold(self, records: Iterable[Record]) -> None:
        self.state.fold(self._following(records))

    def sequenced(self, shard: Shard, item: Change | Gap) -> None:
        if isinstance(item, Gap):
            self._gaps.append(self._reaches[shard].gap(item))
        elif item.type != "UNWATCHED":
            self._reaches[shard].hear(item)

    @property
    def start(self) -> int:
        return min(filter(None, self.starts.values()), default=0)

    @property
    def end(self) -> int:
        return max((shard.now for shard in self.starts), default=0)

    def holes(self, since: int, until: int) -> list[str]:
        """Gaps and delays that reach into a window, earliest first."""
        lasting = [gap for reach in self._reaches.values() for gap in reach.outages(min(until, self.end))]
        ended = [gap for gap in self._gaps if gap.since < until and (gap.until or 0) > since]
        return [gap_text(gap) for gap in sorted([*ended, *lasting], key=lambda gap: gap.since)]

    def _following(self, records: Iterable[Record]) -> Iterator[Record]:
        """By the time that this is resumed, the record that it gave has been folded."""
        for record in records:
            if type(record) is Malformed:
                continue
            shard = self.state.shard(record.system, record.cluster)
            if not self.starts.get(shard):
                self.starts[shard] = record.time
                self._reaches.setdefault(shard, Reach(record.cluster, record.system))
                if type(record) is Snapshot:
                    self.trimmed.add(shard)
            yield record
            rows = self._reaches[shard].advance(record, shard.now, shard.sequencer.sources)
            self._gaps += [row for row in rows if isinstance(row, GapRow)]
