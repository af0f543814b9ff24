"""One partition's fold, and what it has to write to its table. The agents and `rebuild` both drive it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from streams.clock import now_ms
from streams.errors import UserError
from streams.exposition.series import patches
from streams.fold import checkpoint
from streams.fold.state import State
from streams.kafka import chunks
from streams.kafka.events import KafkaLog, decode_messages
from streams.kafka.reader import fingerprint
from streams.kafka.workers import Generation
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.worker.changelog import Name, Totals, Write, chains, deletions, names_in, withdraw

log = logging.getLogger(__name__)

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


class CannotFold(UserError):
    """These rules cannot fold this partition any further. Trying again would fail in the same way."""


@contextmanager
def _folding(place: Place) -> Iterator[None]:
    """For code that does no I/O, so that whatever it raises follows from the records and the rules."""
    Partition.being_folded = place
    try:
        yield
    except MemoryError:
        raise
    except UserError as error:
        raise CannotFold(str(error)) from None
    except Exception as error:
        raise CannotFold(f"the fold of {place} failed: {error!r}") from error
    finally:
        Partition.being_folded = None


class Partition:
    being_folded: ClassVar[Place | None] = None  # for the thread that reports a hang

    def __init__(self, place: Place, generation: Generation, rules: Rules) -> None:
        self.place = place
        self.generation = generation
        self.state = State(rules.systems)
        self.offset = 0  # of the next record to fold
        self.last = ""  # the fingerprint of the last record that was folded
        self.corrections: list[Write] = []  # to be written before anything else
        self._checkpoints = generation._replace(rules=rules.digests[place.system])
        self._checkpoint: Name | None = None
        self._totals: Name | None = None
        self._floor = 0  # totals for an earlier offset would be older than those that are served
        self._series_in_chain = 0

    @classmethod
    def from_log(cls, place: Place, generation: Generation, rules: Rules, kafka_log: KafkaLog) -> "Partition":
        partition = cls(place, generation, rules)
        partition.offset, snapshot = kafka_log.origin(place)
        with _folding(place):
            partition.state.fold(snapshot)
        return partition

    @classmethod
    def resume(
        cls, place: Place, generation: Generation, rules: Rules, kafka_log: KafkaLog, table: chunks.Values
    ) -> "Partition":
        """From the furthest good checkpoint in `table`, or else from the log's start."""
        span, names = kafka_log.spans[place], names_in(table, place.partition, whole=True)
        partition, useless = cls(place, generation, rules), []
        checkpoints = [name for name in names if name.generation == partition._checkpoints]
        for name in sorted((name for name in checkpoints if name.offset >= span.start), key=_age, reverse=True):
            if kafka_log.continues(place, name.offset, name.last) and partition._load(name, table):
                break
            useless.append(name)
        else:
            partition = cls.from_log(place, generation, rules, kafka_log)
        partition.corrections = deletions(table, useless)

        ours = [name for name in names if name.generation == generation]
        served = [chain[-1] for chain in chains(ours)]
        if all(kafka_log.continues(place, name.offset, name.last) for name in served):
            partition._floor = min(span.end, max((name.offset for name in ours), default=0))
        else:
            log.warning("Kafka has lost records of %s that were already folded; it is folded again", place)
            partition.corrections += withdraw(table, generation, place.partition, span.end, "", now_ms())
            partition._floor = span.end
        return partition

    def _load(self, name: Name, table: chunks.Values) -> bool:
        try:
            with _folding(self.place):
                self.state = checkpoint.load(table.read(str(name)), self.state.systems)
        except CannotFold as error:
            log.warning("a checkpoint of %s cannot be loaded, so its records are folded again: %s", self.place, error)
            return False
        self._checkpoint, self.offset, self.last = name, name.offset, name.last
        return True

    @property
    def size(self) -> int:
        return self.state.object_count() + self.state.series_count()

    def fold(self, messages: Sequence[Any]) -> None:
        """Messages that were folded before are passed over. The caller sees to it that none is missing."""
        if messages[0].offset < self.offset:
            messages = [message for message in messages if message.offset >= self.offset]
        if messages:
            with _folding(self.place):
                self.state.fold(decode_messages(self.place, messages))
            self.offset, self.last = messages[-1].offset + 1, fingerprint(messages[-1])

    def totals(self, now: int) -> list[Write]:
        """The next step of this worker's chain, if there is anything to say."""
        last = self._totals
        if self.offset < max(self._floor, 1) or (last and last.offset == self.offset):
            return []
        if last is None or last.step >= MAX_CHAIN_STEPS or (last.step >= MIN_CHAIN_STEPS and self._is_chain_bloated()):
            name = Name.new(self.generation, self.place.partition, "totals", self.offset, now, self.last)
            self._series_in_chain = 0
        else:
            name = last._replace(step=last.step + 1, offset=self.offset, written=now, last=self.last)
        self._totals = name
        with _folding(self.place):
            return list(chunks.split(str(name), self._totals_lines(everything=not name.step)))

    def _is_chain_bloated(self) -> bool:
        return self._series_in_chain >= 2 * self.state.series_count()

    def _totals_lines(self, *, everything: bool) -> Iterator[bytes]:
        malformed = [place for damage in self.state.damage.values() for place in damage.places]
        line, series = Totals(2, [], malformed), 0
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
        self._checkpoint = Name.new(self._checkpoints, self.place.partition, "checkpoint", self.offset, now, self.last)
        with _folding(self.place):
            return list(chunks.split(str(self._checkpoint), [checkpoint.dump(self.state)]))

    @property
    def owes_totals(self) -> bool:
        """Whether a step is due even in a backlog. Its cost follows the size, so steps get a small share of the CPU."""
        return self.offset - (self._totals.offset if self._totals else self._floor) > 5 * self.size

    @property
    def began_chain(self) -> bool:
        return self._totals is not None and self._totals.step == 0

    def writes_failed(self) -> None:
        """The chain may now lack a step, so begin another."""
        self._totals = self._checkpoint = None

    def check_table(self, table: chunks.Values) -> None:
        """After a rebalance: another worker, taking this one for dead, may have deleted or withdrawn its totals."""
        names = names_in(table, self.place.partition, whole=True)
        chain = next((chain for chain in chains(names) if chain[-1] == self._totals), None)
        if not chain or any(name.role == "withdrawal" and name.written > chain[0].written for name in names):
            self._totals = None

    def superseded(self, table: chunks.Values) -> list[Write]:
        """Deletions of all that two newer whole values make needless, and of what earlier rebuilds left."""
        ours = self.generation, self._checkpoints
        whole = [name for name in names_in(table, self.place.partition, whole=True) if name.generation in ours]
        checkpoints = sorted((name for name in whole if name.role == "checkpoint"), key=_age)[-2:]
        newest = {"checkpoint": checkpoints, "totals": [chain[0] for chain in chains(whole)[-2:]]}
        kept = {name.chain for name in (*newest["checkpoint"], *newest["totals"], self._totals) if name}

        def needless(name: Name) -> bool:
            if name.generation not in ours:
                rebuild = self.generation.rebuild
                return name.generation.rebuild < rebuild and name.generation._replace(rebuild=rebuild) in ours
            return name.chain not in kept and len(newest.get(name.role, ())) == 2 and name.offset <= self.offset

        return deletions(table, filter(needless, names_in(table, self.place.partition)))

    def abandoned(self, table: chunks.Values, now: int) -> list[Write]:
        """Deletions of other generations that nobody writes any more. `table` must be freshly recovered."""
        ours = self.generation, self._checkpoints
        others = [name for name in names_in(table, self.place.partition) if name.generation not in ours]
        alive = {name.generation for name in others if now - name.written < OTHER_GENERATION_GRACE_MS}
        # Checkpoints are rare, so an old one may still be that of any generation that is alive.
        return deletions(
            table, (name for name in others if not (alive if name.role == "checkpoint" else name.generation in alive))
        )


def _age(name: Name) -> tuple[int, int]:
    return name.offset, name.written
