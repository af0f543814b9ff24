"""Tables of series, and the scrape that is put together from them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from streams.engine import health
from streams.exposition.clashes import servable
from streams.exposition.section import Section
from streams.exposition.series import Family, Patch, family_of, form_of, patches
from streams.fold.state import State
from streams.sequence.partitions import Place, place_of


class Table:
    """The series of some state, by family and section."""

    def __init__(self, initial: Iterable[Patch] = ()) -> None:
        self.sections: dict[tuple[str, str], Section] = {}
        self.apply(initial)

    def apply(self, changes: Iterable[Patch]) -> None:
        for patch in changes:
            key = patch.family.name, patch.section
            if key not in self.sections:
                self.sections[key] = Section(patch.family, patch.section, patch.guest)
            section = self.sections[key]
            section.apply(patch)
            if not section:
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


EVERYTHING = Export(series_limit=1 << 62)


def name_pattern(text: str) -> re.Pattern[str]:
    """A regular expression for whole names, in which `kueue_*` also means what it would in a shell."""
    return re.compile(re.sub(r"(?<![.\])])(?<!\\[a-zA-Z])\*", ".*", text))


def families(tables: Iterable[Table], export: Export) -> list[tuple[Family, list[Section]]]:
    """What `export` serves of the tables, in order."""
    by_name: dict[str, dict[str, Section]] = defaultdict(dict)
    for table in tables:
        for (name, key), section in table.sections.items():
            by_name[name][key] = section
    by_name.pop(health.LATEST_INVALID.name, None)
    _drop_displaced_guests(by_name)
    served, withheld = [], Section(family_of(health.WITHHELD))
    histograms = {name for name, keyed in by_name.items() for each in keyed.values() if each.family.type == "histogram"}
    for name, keyed in sorted(by_name.items()):
        sections = [keyed[key] for key in servable(name, by_name, histograms)]
        family = (sections[0] if sections else keyed[min(keyed)]).family
        if not export.admits(family):
            continue
        count, clear = sum(map(len, keyed.values())), sum(map(len, sections))
        if 0 < clear <= export.series_limit:
            served.append((family, sections))
            count -= clear
        if count:
            withheld.apply(Patch(withheld.family, "", form_of(health.WITHHELD), [((export.name(family),), count)]))
    return [*served, (withheld.family, [withheld])] if withheld else served


def _drop_displaced_guests(by_name: dict[str, dict[str, Section]]) -> None:
    """A kind that is logged twice counts in `custom` alone. If that partition has stopped, any kind may be there."""
    in_custom = {section.guest for section in by_name.pop(health.IN_CUSTOM.name, {}).values()}
    flags = (series.labels for section in by_name.get(health.STOPPED.name, {}).values() for series in section.series())
    stopped = {Place(labels["system"], int(labels["partition"])) for labels in flags}

    def is_displaced(guest: tuple[str, str] | None) -> bool:
        return guest is not None and (guest in in_custom or place_of("custom", guest[0]) in stopped)

    for name, keyed in list(by_name.items()) if in_custom or stopped else ():
        by_name[name] = {key: section for key, section in keyed.items() if not is_displaced(section.guest)}
        if not by_name[name]:
            del by_name[name]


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


def text_of(parts: list[str], family: Family, export: Export) -> bytes:
    text = "".join(parts).encode()
    if export.prefix and family.upstream:
        prefix = export.prefix.encode()
        return prefix + text[:-1].replace(b"\n", b"\n" + prefix) + b"\n"
    return text


def render(tables: Iterable[Table], export: Export, *, openmetrics: bool = False) -> Iterator[bytes]:
    """A scrape, in pieces. The tables may change as soon as this returns: the pieces are from before."""
    served = [(family, [each.parts() for each in sections]) for family, sections in families(tables, export)]
    names = {export.name(family) for family, _ in served}

    def pieces() -> Iterator[bytes]:
        for family, sections in served:
            yield header(family, export.name(family), names, openmetrics=openmetrics)
            for parts in chain.from_iterable(sections):
                yield text_of(parts, family, export)
        if openmetrics:
            yield b"# EOF\n"

    return pieces()


def table_of(state: State) -> Table:
    return Table(patches(state.changes(everything=True)))
