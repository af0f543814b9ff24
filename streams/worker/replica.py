"""A copy of the tables' series, built from their changelogs. No I/O: the web view and the commands feed it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from streams.exposition.tables import Table
from streams.kafka import chunks
from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.worker.changelog import Generation, Name, Totals, chains


class Changelog:
    """The totals in one partition of a changelog, of every generation, still compressed."""

    def __init__(self, records: Iterable[tuple[bytes, bytes | None]] = ()) -> None:
        self.values = chunks.Values()
        self.chains: dict[Generation, dict[str, dict[int, Name]]] = defaultdict(dict)
        for key, value in records:
            self.put(key, value)

    def put(self, key: bytes, value: bytes | None) -> None:
        text = chunks.name_of(key)
        name = Name.parse(text)
        if name is None or name.role != "totals":
            return
        self.values.put(key, value)
        known = self.chains[name.generation]
        if self.values.is_complete(text):
            known.setdefault(name.chain, {})[name.step] = name
        elif name.chain in known:
            known[name.chain].pop(name.step, None)
            if not known[name.chain]:
                del known[name.chain]


class PartitionCopy:
    """One partition of one generation. Its offset only rises, so no counter falls."""

    def __init__(self) -> None:
        self.table = Table()
        self.malformed: list[tuple[int, str]] = []
        self.at: Name | None = None

    @property
    def offset(self) -> int:
        return self.at.offset if self.at else 0

    def catch_up(self, changelog: Changelog, generation: Generation) -> None:
        known = changelog.chains.get(generation, {})
        while self.at and (step := known.get(self.at.chain, {}).get(self.at.step + 1)):
            self._apply(changelog, step)
        further = [steps for steps in known.values() if steps[max(steps)].offset > self.offset]
        best = chains(name for steps in further for name in steps.values())[-1:]
        if best and best[0][-1].offset > self.offset:
            self.table = Table()
            for step in best[0]:
                self._apply(changelog, step)

    def _apply(self, changelog: Changelog, name: Name) -> None:
        for line in changelog.values.lines(str(name)):
            totals = codec.decode_as(line, Totals)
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
            self.partitions[place].catch_up(self._changelogs[place], self.generation)

    def offsets(self) -> dict[Place, int]:
        return {place: copy.offset for place, copy in self.partitions.items()}

    def has_reached(self, offsets: Mapping[Place, int]) -> bool:
        return all(self.partitions[place].offset >= offset for place, offset in offsets.items())

    def tables(self) -> list[Table]:
        return [copy.table for copy in self.partitions.values()]
