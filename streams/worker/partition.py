"""One partition's fold, and what it owes its table. No I/O: the agents and `rebuild` both drive it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from uuid import uuid4

from streams.api.system import System
from streams.errors import UserError
from streams.exposition.lines import patches
from streams.fold import checkpoint
from streams.fold.state import State
from streams.kafka import chunks
from streams.kafka.events import KafkaLog, decode_messages
from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.sequence.records import FORMAT
from streams.worker.changelog import Generation, Name, Totals, chains

Write = tuple[bytes, bytes | None]

# A checkpoint is due once replaying the records since the last would cost as much as loading one. So
# checkpoints take a fixed share of the CPU, and a restart takes time in proportion to the state.
MIN_CHECKPOINT_RECORDS = 2000
MIN_CHECKPOINT_MS = 10_000
# Likewise a new chain begins once the steps of the last hold twice as many series as a first step would.
MIN_CHAIN_STEPS, MAX_CHAIN_STEPS = 200, 2000
# Totals are written and read a line at a time, so a first step needs no more memory than a later one.
LINE_SERIES = 2048
# Other rules may be those of the workers that a rolling update is still replacing.
OTHER_GENERATION_GRACE_MS = 3_600_000


class Partition:
    def __init__(self, place: Place, generation: Generation, state: State, offset: int) -> None:
        self.place = place
        self.generation = generation
        self.state = state
        self.offset = offset  # of the next record to fold
        self._checkpoint: Name | None = None
        self._totals: Name | None = None
        self._floor = 0  # totals for an earlier offset would be older than those that are served
        self._series_in_chain = 0

    @classmethod
    def from_log(
        cls, place: Place, generation: Generation, systems: Mapping[str, System], log: KafkaLog
    ) -> "Partition":
        offset, snapshot = log.origin(place)
        state = State(systems)
        state.fold(snapshot)
        return cls(place, generation, state, offset)

    @classmethod
    def resume(
        cls, place: Place, generation: Generation, systems: Mapping[str, System], log: KafkaLog, table: chunks.Values
    ) -> "Partition":
        """From the furthest whole checkpoint in `table` that the log continues, or else from the log's start."""
        span = log.spans[place]
        names = [name for name in whole_names(table, place) if name.generation == generation]
        if any(name.offset > span.end for name in names):
            raise UserError(
                f"{log.layout.events(place.system)} partition {place.partition} ends at offset {span.end}, before "
                "records that were already folded, so Kafka has lost some: go on with `kubefold rebuild --accept-loss`"
            )
        usable = [name for name in names if name.role == "checkpoint" and name.offset >= span.start]
        if usable:
            name = max(usable, key=lambda name: name.offset)
            partition = cls(place, generation, checkpoint.load(table.read(str(name)), systems), name.offset)
            partition._checkpoint = name
        else:
            partition = cls.from_log(place, generation, systems, log)
        partition._floor = max((chain[-1].offset for chain in chains(names)), default=0)
        return partition

    def fold(self, messages: Sequence[Any]) -> None:
        """Messages that were folded before are passed over. The caller sees to it that none is missing."""
        if messages[0].offset < self.offset:
            messages = [message for message in messages if message.offset >= self.offset]
        if messages:
            self.state.fold(decode_messages(self.place, messages))
            self.offset = messages[-1].offset + 1

    def totals(self, now: int) -> list[Write]:
        """The next step of this worker's chain, if there is anything to say."""
        last = self._totals
        if self.offset < max(self._floor, 1) or (last and last.offset == self.offset):
            return []
        if last is None or last.step >= MAX_CHAIN_STEPS or (last.step >= MIN_CHAIN_STEPS and self._is_chain_bloated()):
            name = self._new_name("totals", now)
        else:
            name = last._replace(step=last.step + 1, offset=self.offset, written=now)
        self._totals = name
        if not name.step:
            self._series_in_chain = 0
        return list(chunks.split(str(name), self._totals_lines(everything=not name.step)))

    def _is_chain_bloated(self) -> bool:
        return self._series_in_chain >= 2 * self.state.series_count()

    def _totals_lines(self, *, everything: bool) -> Iterator[bytes]:
        malformed = [place for damage in self.state.damage.values() for place in damage.places]
        line, series = Totals(FORMAT, [], malformed), 0
        for patch in patches(self.state.changes(everything=everything)):
            if series >= LINE_SERIES:
                yield codec.encode_lines([line])
                line.patches, series = [], 0
            line.patches.append(patch)
            series += len(patch.series)
            self._series_in_chain += len(patch.series)
        yield codec.encode_lines([line])

    def checkpoint(self, now: int, *, stopping: bool = False) -> list[Write]:
        last = self._checkpoint
        records = self.offset - (last.offset if last else 0)
        if last and not stopping:
            enough = max(MIN_CHECKPOINT_RECORDS, self.state.object_count())
            if records < enough or now - last.written < MIN_CHECKPOINT_MS:
                return []
        if not records:
            return []
        self._checkpoint = self._new_name("checkpoint", now)
        return list(chunks.split(str(self._checkpoint), [checkpoint.dump(self.state)]))

    @property
    def owes_totals(self) -> bool:
        """Whether a step is due even in a backlog. Its cost follows the size, so steps get a small share of the CPU."""
        size = self.state.object_count() + self.state.series_count()
        return self.offset - (self._totals.offset if self._totals else self._floor) > 5 * size

    @property
    def began_chain(self) -> bool:
        return self._totals is not None and self._totals.step == 0

    def writes_failed(self) -> None:
        """The chain may now lack a step, so begin another."""
        self._totals = self._checkpoint = None

    def check_table(self, table: chunks.Values) -> None:
        """After a rebalance: another worker, taking this one for dead, may have deleted its values."""
        if self._totals and not any(chain[-1] == self._totals for chain in chains(whole_names(table, self.place))):
            self._totals = None

    def superseded(self, table: chunks.Values) -> list[Write]:
        """Deletions of all that two newer whole values make needless, and of what earlier rebuilds left."""
        ours = self.generation
        whole = [name for name in whole_names(table, self.place) if name.generation == ours]
        checkpoints = sorted((name for name in whole if name.role == "checkpoint"), key=_age)[-2:]
        newest = {"checkpoint": checkpoints, "totals": [chain[0] for chain in chains(whole)[-2:]]}
        kept = {name.chain for name in (*newest["checkpoint"], *newest["totals"], self._totals) if name}

        def needless(name: Name) -> bool:
            if name.generation != ours:
                return name.generation[:2] == ours[:2] and name.generation.rebuild < ours.rebuild
            return name.chain not in kept and len(newest.get(name.role, ())) == 2 and name.offset <= self.offset

        return _deletions(table, filter(needless, _names(table, self.place)))

    def abandoned(self, table: chunks.Values, now: int) -> list[Write]:
        """Deletions of other generations that nobody writes any more. `table` must be freshly recovered."""
        others = [name for name in _names(table, self.place) if name.generation != self.generation]
        alive = {name.generation for name in others if now - name.written < OTHER_GENERATION_GRACE_MS}
        return _deletions(table, (name for name in others if name.generation not in alive))

    def _new_name(self, role: str, now: int) -> Name:
        return Name(self.generation, self.place.partition, role, uuid4().hex[:12], 0, self.offset, now)


def whole_names(table: chunks.Values, place: Place) -> list[Name]:
    return [name for name in _names(table, place) if table.is_complete(str(name))]


def _names(table: chunks.Values, place: Place) -> Iterator[Name]:
    return (name for name in map(Name.parse, table.names()) if name and name.partition == place.partition)


def _deletions(table: chunks.Values, names: Iterable[Name]) -> list[Write]:
    return [(key, None) for name in names for key in table.keys(str(name))]


def _age(name: Name) -> tuple[int, int]:
    return name.offset, name.written
