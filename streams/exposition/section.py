"""The lines of one section of a family, in order, and in little memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import pairwise

from streams.api.labels import label_pairs, shared
from streams.engine.stores import Distribution
from streams.exposition.lines import CUT, Family
from streams.exposition.series import Series

# Inserting moves the rest of a block, and a scrape sends each block while it is in the processor's cache.
_BLOCK_SERIES = 1024


class _Block:
    """A series' text is `before + owner + after`, and each part is shared with all that have the same.

    The series are sorted by owner, before and after. Those of one owner are never in two blocks.
    """

    __slots__ = ("afters", "befores", "owners")

    def __init__(self, befores: list[str], owners: list[str], afters: list[str]) -> None:
        self.befores, self.owners, self.afters = befores, owners, afters

    def split_off(self, start: int) -> "_Block":
        rest = _Block(self.befores[start:], self.owners[start:], self.afters[start:])
        del self.befores[start:], self.owners[start:], self.afters[start:]
        return rest


class Section:
    def __init__(self, family: Family, guest: tuple[str, str] | None = None) -> None:
        self.family, self.guest = family, guest  # see `Patch`
        self._blocks = [_Block([], [], [])]
        self._starts: list[str] = []  # the least owner that belongs in each block but the first

    def __bool__(self) -> bool:
        return bool(self._blocks[0].owners)

    def __len__(self) -> int:
        """In lines of a scrape, of which a histogram has many."""
        series = sum(len(block.owners) for block in self._blocks)
        return series and series * self._blocks[0].afters[0].count("\n")

    def apply(self, series: Mapping[str, str | None]) -> None:
        """See `Patch`."""
        blocks, starts = self._blocks, self._starts
        share_after = str if self.family.type == "histogram" else shared  # Those are long, and no two are equal.
        for head, tail in series.items():
            before, _, rest = head.partition(CUT)
            owner, _, after = rest.partition(CUT)
            number = bisect_right(starts, owner)
            block = blocks[number]
            befores, owners, afters = block.befores, block.owners, block.afters
            at = end = bisect_left(owners, owner)
            if at < len(owners) and owners[at] == owner:
                end += 1
                if end < len(owners) and owners[end] == owner:
                    end = bisect_right(owners, owner, end)
                if befores[at] != before or befores[end - 1] != before:
                    at, end = bisect_left(befores, before, at, end), bisect_right(befores, before, at, end)
                at = bisect_left(afters, after, at, end)
            if at < end and afters[at].startswith(after):
                if tail is not None:
                    afters[at] = share_after(after + tail)
                    continue
                del befores[at], owners[at], afters[at]
                if not owners and starts:
                    del blocks[number], starts[max(number - 1, 0)]
            elif tail is not None:
                befores.insert(at, shared(before))
                owners.insert(at, shared(owner))
                afters.insert(at, share_after(after + tail))
                if len(owners) > _BLOCK_SERIES and owners[0] != owners[-1]:
                    middle = owners[len(owners) // 2]
                    cut = bisect_left(owners, middle) or bisect_right(owners, middle)
                    starts.insert(number, owners[cut])
                    blocks.insert(number + 1, block.split_off(cut))

    def parts(self) -> Iterator[list[str]]:
        """Lists that join to the text. Each is a copy."""
        for block in self._blocks:
            parts = [""] * (3 * len(block.owners))
            parts[0::3], parts[1::3], parts[2::3] = block.befores, block.owners, block.afters
            yield parts

    def series(self) -> Iterator[Series]:
        """The section may change as soon as this returns: the series are from before."""
        return self._decoded(list(self.parts()))

    def _decoded(self, blocks: list[list[str]]) -> Iterator[Series]:
        for text in ("".join(parts[at : at + 3]).encode() for parts in blocks for at in range(0, len(parts), 3)):
            samples = [line.decode().rpartition(" ") for line in text.split(b"\n")[:-1]]
            labels, values = label_pairs(samples[-1][0].partition("{")[2]), [float(each[2]) for each in samples]
            counts = [int(after - before) for before, after in pairwise([0, *values[:-2]])]
            yield Series(labels, Distribution(counts, values[-2]) if counts else values[0])

    @property
    def lines(self) -> list[bytes]:
        """One for each series: a histogram's has all of its lines."""
        return [
            f"{before}{owner}{after}".encode()
            for block in self._blocks
            for before, owner, after in zip(block.befores, block.owners, block.afters, strict=True)
        ]
