"""A copy of the tables' series, built from their changelogs. No I/O: the web view and the commands feed it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from streams.engine import health
from streams.exposition.series import patches
from streams.exposition.tables import Table
from streams.fold.state import Changed
from streams.kafka import chunks
from streams.kafka.workers import Generation
from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.worker.changelog import Name, Withdrawal, chains
from streams.worker.upgrade import decode_totals


class Changelog:
    """The totals in one partition of a changelog, of every generation, still compressed."""

    def __init__(self, records: Iterable[tuple[bytes, bytes | None]] = ()) -> None:
        self.values = chunks.Values()
        self.chains: dict[Generation, dict[str, dict[int, Name]]] = defaultdict(dict)
        self.withdrawals: dict[Generation, tuple[Name, str]] = {}  # the latest, and its cause
        for key, value in records:
            self.put(key, value)

    def put(self, key: bytes, value: bytes | None) -> None:
        text = chunks.name_of(key)
        name = Name.parse(text)
        if name is None or name.role == "checkpoint":
            return
        self.values.put(key, value)
        known = self.chains[name.generation]
        if not self.values.is_complete(text):
            if name.chain in known:
                known[name.chain].pop(name.step, None)
                if not known[name.chain]:
                    del known[name.chain]
        elif name.role == "totals":
            known.setdefault(name.chain, {})[name.step] = name
        elif name.role == "withdrawal":
            known.clear()
            self.withdrawals[name.generation] = name, codec.decode_as(self.values.read(text), Withdrawal).cause


class PartitionCopy:
    """One partition of one generation. Unless its totals are withdrawn, its offset only rises, so no counter falls."""

    def __init__(self) -> None:
        self.table = Table()
        self.malformed: list[tuple[int, str]] = []
        self.at: Name | None = None
        self.stopped = ""  # why the partition has no series, if its fold cannot go on
        self._withdrawal: Name | None = None

    @property
    def offset(self) -> int:
        return self.at.offset if self.at else 0

    @property
    def is_refolding(self) -> bool:
        """Whether Kafka has lost records, and the totals for those that are left have yet to come."""
        return bool(self._withdrawal and self._withdrawal.offset and not self.at and not self.stopped)

    def catch_up(self, changelog: Changelog, generation: Generation, system: str = "") -> None:
        withdrawal, cause = changelog.withdrawals.get(generation, (self._withdrawal, ""))
        if withdrawal and withdrawal != self._withdrawal:
            self._withdrawal, self.stopped, self.at = withdrawal, cause, None
            flag = Changed(health.STOPPED, system, "", [((system, str(withdrawal.partition)), 1)])
            self.table = Table(patches([flag] if cause else []))
        known = changelog.chains.get(generation, {})
        while self.at and (step := known.get(self.at.chain, {}).get(self.at.step + 1)):
            self._apply(changelog, step)
        further = [steps for steps in known.values() if steps[max(steps)].offset > self.offset]
        best = chains(name for steps in further for name in steps.values())[-1:]
        if best and best[0][-1].offset > self.offset:
            self.table, self.stopped = Table(), ""
            for step in best[0]:
                self._apply(changelog, step)

    def _apply(self, changelog: Changelog, name: Name) -> None:
        for line in changelog.values.lines(str(name)):
            totals = decode_totals(line)
            self.table.apply(totals.patches)
            self.malformed = totals.malformed
        self.at = name


class Replica:
    """Every partition of one generation."""

    def __init__(self, generation: Generation, changelogs: Mapping[Place, Changelog]) -> None:
        self.generation = generation
        self.partitions = {place: PartitionCopy() for place in changelogs}
        self._changelogs = changelogs

    def catch_up(self, places: Iterable[Place] | None = None) -> None:
        for place in self.partitions if places is None else places:
            self.partitions[place].catch_up(self._changelogs[place], self.generation, place.system)

    def offsets(self) -> dict[Place, int]:
        return {place: copy.offset for place, copy in self.partitions.items()}

    def has_reached(self, offsets: Mapping[Place, int]) -> bool:
        """A partition that has stopped is not waited for."""
        return all(copy.stopped or copy.offset >= offsets.get(place, 0) for place, copy in self.partitions.items())

    def stopped(self) -> dict[Place, str]:
        return {place: copy.stopped for place, copy in self.partitions.items() if copy.stopped}

    def tables(self) -> list[Table]:
        return [copy.table for copy in self.partitions.values()]
