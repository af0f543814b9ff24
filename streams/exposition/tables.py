"""Tables of finished lines, and the scrape that is put together from them."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix

from streams.exposition.clashes import servable
from streams.exposition.lines import Family, Patch, patches
from streams.fold import health
from streams.fold.labels import escape
from streams.fold.state import State

# Up to this many series are inserted or removed one by one; for more, one pass over the list is quicker.
_FEW = 1000


class Section:
    """Lines in sorted order, found by bisection, so that a series costs nothing but its text.

    The start that all lines share is held once: with the name and the constant labels, it is often half of each.
    """

    def __init__(self, family: Family, lines: Iterable[bytes] = ()) -> None:
        self.family = family
        self.stem = ""
        self.rests = list(lines)

    @property
    def lines(self) -> list[bytes]:
        stem = self.stem.encode()
        return [stem + rest for rest in self.rests]

    def apply(self, series: dict[str, str | None]) -> None:
        self._fit_stem(series)
        lines, cut, new, gone = self.rests, len(self.stem), [], []
        for head_text, tail in series.items():
            head = head_text[cut:].encode()
            index = bisect_left(lines, head)
            if index < len(lines) and lines[index].startswith(head):
                if tail is None:
                    gone.append(index)
                else:
                    lines[index] = head + tail.encode()
            elif tail is not None:
                new.append((index, head + tail.encode()))
        if len(new) + len(gone) <= _FEW:
            # From the end, so that the places found above stay right. At one place, a removal goes first.
            edits = [(index, True, b"") for index in gone] + [(index, False, line) for index, line in new]
            for index, is_removal, line in sorted(edits, reverse=True):
                if is_removal:
                    del lines[index]
                else:
                    lines.insert(index, line)
        else:
            for index in gone:
                lines[index] = b""
            self.rests = sorted([*filter(None, lines), *[line for _, line in new]])

    def _fit_stem(self, heads: Collection[str]) -> None:
        stem = commonprefix([*heads, self.stem] if self.rests else list(heads))  # noqa: RUF071 (not paths)
        if given_back := self.stem[len(stem) :].encode():
            self.rests = [given_back + rest for rest in self.rests]
        self.stem = stem


class Table:
    """The series of some state, as text."""

    def __init__(self, initial: Iterable[Patch] = ()) -> None:
        self.sections: dict[tuple[str, str], Section] = {}
        self.apply(initial)

    def apply(self, changes: Iterable[Patch]) -> None:
        for patch in changes:
            key = patch.family.name, patch.section
            section = self.sections.setdefault(key, Section(patch.family))
            section.apply(patch.series)
            if not section.rests:
                del self.sections[key]


@dataclass(frozen=True)
class Export:
    """Which families are served, and under what names. None of it touches the state."""

    prefix: str = ""
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    series_limit: int = 1_000_000

    def name(self, family: Family) -> str:
        return self.prefix + family.name if family.upstream else family.name

    def admits(self, family: Family) -> bool:
        allow, deny = self._patterns
        names = family.name, self.name(family)
        allowed = not allow or any(pattern.fullmatch(name) for pattern in allow for name in names)
        return allowed and not any(pattern.fullmatch(name) for pattern in deny for name in names)

    @cached_property
    def _patterns(self) -> tuple[list[re.Pattern[str]], list[re.Pattern[str]]]:
        return [name_pattern(each) for each in self.allow], [name_pattern(each) for each in self.deny]


def name_pattern(text: str) -> re.Pattern[str]:
    """A regular expression for whole names, in which `kueue_*` also means what it would in a shell."""
    return re.compile(re.sub(r"(?<![.\])])(?<!\\[a-zA-Z])\*", ".*", text))


def families(tables: Iterable[Table], export: Export) -> list[tuple[Family, list[Section]]]:
    """What `export` serves of the tables, in order."""
    by_name: dict[str, dict[str, Section]] = defaultdict(dict)
    for table in tables:
        for (name, key), section in table.sections.items():
            by_name[name][key] = section
    served, withheld = [], Section(Family(health.WITHHELD.name, health.WITHHELD.type, health.WITHHELD.help))
    histograms = {name for name, keyed in by_name.items() for each in keyed.values() if each.family.type == "histogram"}
    for name, keyed in sorted(by_name.items()):
        sections = [keyed[key] for key in servable(name, by_name, histograms)]
        family = (sections[0] if sections else keyed[min(keyed)]).family
        if not export.admits(family):
            continue
        count, clear = sum(map(_series_count, keyed.values())), sum(map(_series_count, sections))
        if 0 < clear <= export.series_limit:
            served.append((family, sections))
            count -= clear
        if count:
            line = f'{withheld.family.name}{{family="{escape(export.name(family))}"}} {count}\n'
            withheld.rests.append(line.encode())
    return [*served, (withheld.family, [withheld])] if withheld.rests else served


def _series_count(section: Section) -> int:
    return len(section.rests) * section.rests[0].count(b"\n")


def header(family: Family, name: str, all_names: set[str], *, openmetrics: bool) -> bytes:
    kind, text = family.type, family.help.replace("\\", "\\\\").replace("\n", "\\n")
    if openmetrics:
        text, stem = text.replace('"', '\\"'), name.removesuffix("_total")
        # OpenMetrics names a counter without `_total`. Kueue has a gauge of that very name.
        if kind == "untyped" or (kind == "counter" and (stem == name or stem in all_names)):
            kind = "unknown"
        elif kind == "counter":
            name = stem
    return f"# HELP {name} {text}\n# TYPE {name} {kind}\n".encode()


def text_of(stem: str, rests: Sequence[bytes], family: Family, export: Export) -> bytes:
    text = stem.encode().join([b"", *rests])
    if export.prefix and family.upstream:
        prefix = export.prefix.encode()
        return prefix + text[:-1].replace(b"\n", b"\n" + prefix) + b"\n"
    return text


def render(tables: Iterable[Table], export: Export, *, openmetrics: bool = False) -> Iterator[bytes]:
    """A scrape, in pieces. The tables may change as soon as this returns: the pieces are from before."""
    served = [
        (family, [(section.stem, section.rests[:]) for section in each]) for family, each in families(tables, export)
    ]
    names = {export.name(family) for family, _ in served}

    def pieces() -> Iterator[bytes]:
        for family, sections in served:
            yield header(family, export.name(family), names, openmetrics=openmetrics)
            for stem, rests in sections:
                # Small pieces stay in the processor's cache on their way to the socket.
                for start in range(0, len(rests), 2048):
                    yield text_of(stem, rests[start : start + 2048], family, export)
        if openmetrics:
            yield b"# EOF\n"

    return pieces()


def table_of(state: State) -> Table:
    return Table(patches(state.changes(everything=True)))
