"""What a table's changelog holds. Each value is, on its own, the right fold of a prefix of one partition.

So a write that is lost, repeated, or made by a worker that has long been replaced costs time, and
nothing else. A value has one of three roles:

- A *checkpoint* is the whole state, from which a worker resumes. Its generation has the digest of its
  system alone, so it outlives a change of other systems' rules.
- *Totals* are the series, which every web view follows. They come in chains. Step 0 of a chain has
  every series, and each later step those that have changed.
- A *withdrawal* says that the totals written before it must no longer be served.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple, Self
from uuid import uuid4

import msgspec

from streams.exposition.series import Patch
from streams.kafka import chunks
from streams.kafka.workers import Generation
from streams.sequence import codec
from streams.sequence.records import FORMAT

Write = tuple[bytes, bytes | None]

# Faust and the web view read a changelog until they have its last offset. Compaction can remove a deletion that
# comes last, and they would wait for ever. It never removes this record, so it is written after deletions.
END: Write = b"end", b"end"


class Name(NamedTuple):
    """The name of one value. No name is used twice, since `chain` is random."""

    generation: Generation
    partition: int
    role: str  # "checkpoint", "totals" or "withdrawal"
    chain: str
    step: int
    offset: int  # the value covers the partition's records before this one
    written: int  # in milliseconds
    last: str = ""  # the fingerprint of the last of those records, if it is known

    def __str__(self) -> str:
        return " ".join(map(str, self)).rstrip()

    @classmethod
    def new(cls, generation: Generation, partition: int, role: str, offset: int, now: int, last: str = "") -> Self:
        return cls(generation, partition, role, uuid4().hex[:12], 0, offset, now, last)

    @classmethod
    def parse(cls, text: str) -> Self | None:
        try:
            first, partition, role, chain, step, offset, written, *last = text.split(" ", 7)
            generation = Generation.parse(first)
            numbers = int(step), int(offset), int(written)
            return generation and cls(generation, int(partition), role, chain, *numbers, *last)
        except ValueError:
            return None


class Totals(msgspec.Struct):
    """A step of a chain is one or more of these, as JSON Lines."""

    v: Literal[2]
    patches: list[Patch]
    malformed: list[tuple[int, str]]  # the offsets and causes of the latest malformed records


class Withdrawal(msgspec.Struct):
    """The partition has no series until a new chain begins, which is at this value's offset or later."""

    v: Literal[1]
    cause: str  # why the fold cannot go on; "" if Kafka has lost records and the partition is being folded again


def names_in(table: chunks.Values, partition: int, *, whole: bool = False) -> list[Name]:
    found = (name for name in map(Name.parse, table.names()) if name and name.partition == partition)
    return [name for name in found if not whole or table.is_complete(str(name))]


def deletions(table: chunks.Values, names: Iterable[Name]) -> list[Write]:
    writes: list[Write] = [(key, None) for name in names for key in table.keys(str(name))]
    return [*writes, END] if writes else []


def withdraw(
    table: chunks.Values, generation: Generation, partition: int, offset: int, cause: str, now: int
) -> list[Write]:
    """What to write so that no web view serves a partition's present totals."""
    name = Name.new(generation, partition, "withdrawal", offset, now)
    earlier = [each for each in names_in(table, partition) if each.generation == generation]
    return [*chunks.split(str(name), [codec.encode(Withdrawal(FORMAT, cause))]), *deletions(table, earlier)]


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
