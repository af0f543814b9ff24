"""What a table's changelog holds. Each value is, on its own, the right fold of a prefix of one partition.

So a write that is lost, repeated, or made by a worker that has long been replaced costs time, and
nothing else. There are two kinds of value:

- a *checkpoint*: the whole state, from which a worker resumes;
- *totals*: the series as text, which every web view follows. They come in chains. Step 0 of a chain
  has every series, and each later step those that have changed.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

import msgspec

from streams.exposition.lines import Patch


class Generation(NamedTuple):
    """Tables that may be mixed: folded by the same rules, from the same topics, since the same rebuild."""

    rules: str
    log: str
    rebuild: int

    def __str__(self) -> str:
        return f"{self.rules}-{self.log}-{self.rebuild}"


class Name(NamedTuple):
    """The name of one value. No name is used twice, since `chain` is random."""

    generation: Generation
    partition: int
    role: str  # "checkpoint" or "totals"
    chain: str
    step: int
    offset: int  # the value covers the partition's records before this one
    written: int  # in milliseconds

    def __str__(self) -> str:
        return " ".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> Self | None:
        try:
            generation, partition, role, chain, *numbers = text.split(" ")
            rules, log, rebuild = generation.split("-")
            step, offset, written = map(int, numbers)
            return cls(Generation(rules, log, int(rebuild)), int(partition), role, chain, step, offset, written)
        except ValueError:
            return None


class Totals(msgspec.Struct):
    """A step of a chain is one or more of these, as JSON Lines."""

    v: Literal[1]
    patches: list[Patch]
    malformed: list[tuple[int, str]]  # the offsets and causes of the latest malformed records


def chains(names: Iterable[Name]) -> list[list[Name]]:
    """The totals that can be used: each chain from step 0 up to its first missing step. The furthest is last."""
    by_chain: dict[str, dict[int, Name]] = defaultdict(dict)
    for name in names:
        if name.role == "totals":
            by_chain[name.chain][name.step] = name
    usable = []
    for steps in by_chain.values():
        if length := next(step for step in range(len(steps) + 1) if step not in steps):
            usable.append([steps[step] for step in range(length)])
    return sorted(usable, key=lambda chain: (chain[-1].offset, chain[0].written))
