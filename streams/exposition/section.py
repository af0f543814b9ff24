"""One section of a family: its series as values, and as finished lines in order. Both take little memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from operator import itemgetter
from weakref import ref

from streams.api.labels import shared
from streams.exposition.journal import Journal
from streams.exposition.lines import Line, lines
from streams.exposition.series import Family, Patch, Series

# Inserting moves the rest of a block, and a scrape sends each block while it is in the processor's cache.
_BLOCK_SERIES = 1024
_SPARE_ENTRIES = 64  # so that a small journal is not compacted at every change


class _Block:
    """A series' text is `before + owner + after`, and each part is shared with all that have the same.

    The series are sorted by owner, before and after. Those of one owner are never in two blocks.
    While all the series of a section have the same `before`, as most do, `befores` is left empty.
    """

    __slots__ = ("afters", "befores", "owners")

    def __init__(self, befores: list[str], owners: list[str], afters: list[str]) -> None:
        self.befores, self.owners, self.afters = befores, owners, afters

    def split_off(self, start: int) -> "_Block":
        rest = _Block(self.befores[start:], self.owners[start:], self.afters[start:])
        del self.befores[start:], self.owners[start:], self.afters[start:]
        return rest


class Parts(list[list[str]]):
    """For each block, the strings that join to its text."""


class Section:
    def __init__(self, family: Family, key: str = "", guest: tuple[str, str] | None = None) -> None:
        self.family, self.key, self.guest = family, key, guest  # see `Patch`
        self.journal = Journal()
        self._blocks = [_Block([], [], [])]
        self._starts: list[str] = []  # the least owner that belongs in each block but the first
        self._befores: set[str] = set()  # the first two that differ
        self._copy: ref[Parts] | None = None

    def __bool__(self) -> bool:
        return bool(self._blocks[0].owners)

    def __len__(self) -> int:
        """In lines of a scrape, of which a histogram has many."""
        series = self._series_count()
        return series and series * self._blocks[0].afters[0].count("\n")

    def _series_count(self) -> int:
        return sum(len(block.owners) for block in self._blocks)

    def apply(self, patch: Patch) -> None:
        self._copy = None
        self._write(lines(patch))
        self.journal.add(patch.form, patch.series)
        if self.journal.entries > 2 * self._series_count() + _SPARE_ENTRIES:
            self.journal = self.journal.compacted()

    def series(self) -> Iterator[Series]:
        """In a fixed order. The section may change as soon as this returns: they are from before."""
        journal = self.journal.copy()

        def decoded() -> Iterator[Series]:
            for labels, (form, amount) in sorted(journal.current().items(), key=itemgetter(0)):
                yield form.series(labels, amount)

        return decoded()

    def _write(self, changed: Iterable[Line]) -> None:
        blocks, starts, seen, mixed = self._blocks, self._starts, self._befores, len(self._befores) > 1
        share_after = str if self.family.type == "histogram" else shared  # Those are long, and no two are equal.
        for before, owner, after, tail in changed:
            if not mixed and before not in seen:
                mixed = self._note_before(before)
            number = bisect_right(starts, owner)
            block = blocks[number]
            befores, owners, afters = block.befores, block.owners, block.afters
            at = end = bisect_left(owners, owner)
            if at < len(owners) and owners[at] == owner:
                end += 1
                if end < len(owners) and owners[end] == owner:
                    end = bisect_right(owners, owner, end)
                if mixed and (befores[at] != before or befores[end - 1] != before):
                    at, end = bisect_left(befores, before, at, end), bisect_right(befores, before, at, end)
                at = bisect_left(afters, after, at, end)
            if at < end and afters[at].startswith(after):
                if tail is not None:
                    afters[at] = share_after(after + tail)
                    continue
                del befores[at : at + 1], owners[at], afters[at]
                if not owners and starts:
                    del blocks[number], starts[max(number - 1, 0)]
            elif tail is not None:
                if mixed:
                    befores.insert(at, shared(before))
                owners.insert(at, shared(owner))
                afters.insert(at, share_after(after + tail))
                if len(owners) > _BLOCK_SERIES and owners[0] != owners[-1]:
                    middle = owners[len(owners) // 2]
                    cut = bisect_left(owners, middle) or bisect_right(owners, middle)
                    starts.insert(number, owners[cut])
                    blocks.insert(number + 1, block.split_off(cut))

    def _note_before(self, before: str) -> bool:
        """Returns whether the series now have several."""
        for block in self._blocks:
            block.befores = [*self._befores] * len(block.owners)
        self._befores.add(shared(before))
        return len(self._befores) > 1

    def parts(self) -> Parts:
        """A copy. Scrapes that are under way together share it, so many slow clients take little memory."""
        copy = self._copy() if self._copy else None
        if copy is None:
            copy = Parts(map(self._parts_of, self._blocks))
            self._copy = ref(copy)
        return copy

    def _parts_of(self, block: _Block) -> list[str]:
        parts = [min(self._befores, default="")] * (3 * len(block.owners))
        parts[1::3], parts[2::3] = block.owners, block.afters
        if block.befores:
            parts[0::3] = block.befores
        return parts
