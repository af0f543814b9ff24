"""Samples that come step by step, written series by series, as OpenMetrics requires."""

import sqlite3
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from msgspec.structs import replace

from streams.api.metrics import Labels
from streams.batches import batches
from streams.exposition.lines import samples
from streams.exposition.series import Amount, Family, Form
from streams.exposition.tables import Export, header

Guest = tuple[str, str] | None
"""As in `Patch`: the cluster and kind of a configured metric that is folded in a built-in system's partition."""
Span = tuple[Form, Labels, Amount, int, int]
"""A series, the first step at which it had this value, and the step after the last."""


class Samples:
    """Holds one row for each span of steps in which a series kept its value.

    The rows wait in a temporary SQLite database, which sorts them on disk if they do not fit in its cache.
    """

    def __init__(self, export: Export, step: int) -> None:
        self._export, self._step = export, step
        self._families: dict[str, Family] = {}
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE spans (family, series, since, until, text, guest)")
        self._displaced: dict[str, int] = {}

    def close(self) -> None:
        self._db.close()

    def add(self, family: Family, guest: Guest, spans: Iterable[Span]) -> None:
        rows = [
            (name, labels, since, until, f"{name}{labels} {value}".encode(), str(guest))
            for form, own, amount, since, until in spans
            for name, labels, value in samples(family, form, own, amount)
        ]
        self._db.executemany("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?)", rows)
        # prometheus-client refuses a histogram with more than one point in time. Prometheus stores plain series anyway.
        for name in {row[0] for row in rows}:
            self._families[name] = family if name == family.name else replace(family, name=name, type="untyped")

    def displace(self, guest: Guest, step: int) -> None:
        """From this step on, the kind is logged in `custom` too, and counts there alone."""
        self._displaced.setdefault(str(guest), step)

    def text(self) -> Iterator[bytes]:
        names = set(map(self._export.name, self._families.values()))
        rows = self._db.execute("SELECT family, text, since, until, guest FROM spans ORDER BY family, series, since")
        for key, spans in groupby(rows, itemgetter(0)):
            family = self._families[key]
            yield header(family, self._export.name(family), names, openmetrics=True)
            prefix = self._export.name(family).removesuffix(family.name).encode()
            for _, text, since, until, guest in spans:
                line, until = prefix + text, min(until, self._displaced.get(guest, until))
                for endings in batches(map(_ending, range(since, until, self._step)), 1024):
                    yield line + line.join(endings)
        yield b"# EOF\n"


@lru_cache(maxsize=1 << 16)
def _ending(time: int) -> bytes:
    return b" %d.%03d\n" % divmod(time, 1000) if time % 1000 else b" %d\n" % (time // 1000)
