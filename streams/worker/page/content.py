"""What the page shows. All of it is read from the lines that /metrics would serve."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from streams.api.labels import escape, label_pairs, label_text
from streams.api.metrics import Metric
from streams.engine import health
from streams.exposition.lines import Family
from streams.exposition.sources import SourceHealth, source_health
from streams.exposition.tables import Export, Table, families
from streams.systems.capsule import pools
from streams.systems.kueue import families as kueue

MAX_FILTER_LENGTH = 200
_MAX_WORDS = 8


class Filter:
    """Words that must all occur in a series' name or labels, in any case."""

    def __init__(self, text: str = "") -> None:
        self.text = text[:MAX_FILTER_LENGTH]
        self._words = self.text.lower().split()[:_MAX_WORDS]

    def matches(self, text: str) -> bool:
        return all(word in text.lower() for word in self._words)

    def select(self, name: str, lines: list[bytes]) -> list[bytes]:
        name = name.lower()
        # A quote may be part of a value, where it is escaped, or of a matcher such as pool="a".
        words = [(word, escape(word)) for word in self._words if word not in name]
        if not words:
            return lines
        selected = []
        for line in lines:
            text = f"{name}{{{_split(line)[0].decode().lower()}}}"
            for word, escaped in words:
                if word not in text and escaped not in text:
                    break
            else:
                selected.append(line)
        return selected


def _split(line: bytes) -> tuple[bytes, bytes]:
    """The label text and the value of a series. Of a histogram, those of its count, which comes last."""
    head, _, value = line[line.rfind(b"\n", 0, -1) + 1 : -1].rpartition(b" ")
    return head.partition(b"{")[2][:-1], value


class Row(NamedTuple):
    labels: dict[str, str]
    values: list[str]  # of a histogram, its count and its sum


def row_of(line: bytes) -> Row:
    labels, value = _split(line)
    values = [value, *(each.rpartition(b" ")[2] for each in line.split(b"\n")[-3:-2])]
    return Row(label_pairs(labels.decode()), [each.decode() for each in values])


class Served(NamedTuple):
    name: str  # with its prefix
    family: Family
    lines: list[bytes]

    def all_share(self, label: str, first_rows: list[Row]) -> bool:
        """Whether every series has the same value for the label, also those that are not drawn."""
        if len({row.labels.get(label) for row in first_rows}) > 1:
            return False
        pair = label_text([(label, first_rows[0].labels[label])]).encode()
        return all(pair in line for line in self.lines)


class Scrape:
    """A copy of what /metrics serves now, which another thread may read while the tables change."""

    def __init__(self, tables: list[Table], export: Export) -> None:
        self._export = export
        self._sources = source_health(tables)
        self.families: dict[str, Served] = {}
        for family, sections in families(tables, export):
            lines: list[bytes] = []
            for section in sections:
                lines += section.lines
            self.families[family.name] = Served(export.name(family), family, lines)

    def lines(self, metric: Metric, wanted: Filter | None = None) -> list[bytes]:
        served = self.families.get(metric.name)
        return (wanted or Filter()).select(served.name, served.lines) if served else []

    def matching(self, wanted: Filter) -> list[Served]:
        found = (each._replace(lines=wanted.select(each.name, each.lines)) for each in self.families.values())
        return [each for each in found if each.lines]

    def withheld(self) -> list[str]:
        return [row_of(line).labels["family"] for line in self.lines(health.WITHHELD)]

    def sources(self) -> list[SourceHealth] | None:
        """None unless all that tells of them is served: from a part, a source could seem well when it is not."""
        withheld = self.withheld()
        for metric in health.CURRENT, health.UNWATCHED, health.GAPS:
            family = Family(metric.name, metric.type, metric.help)
            if metric.name in withheld or not self._export.admits(family):
                return None
        return self._sources


class Bar(NamedTuple):
    resource: str
    flavor: str
    used: float
    limit: float

    @property
    def share(self) -> float:
        return self.used / self.limit if 0 < self.limit < inf else inf if self.used > self.limit else 0


@dataclass
class Card:
    """A ClusterQueue or a pool."""

    cluster: str
    name: str
    cohort: str = ""
    bars: list[Bar] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def fullness(self) -> float:
        return max(bar.share for bar in self.bars)


def queues(scrape: Scrape, wanted: Filter) -> list[Card]:
    figures = {"admitted": kueue.RUNNING, "pending": kueue.PENDING}
    return _cards(scrape, wanted, "cluster_queue", kueue.USAGE, kueue.NOMINAL_QUOTA, figures)


def resource_pools(scrape: Scrape, wanted: Filter) -> list[Card]:
    return _cards(scrape, wanted, "pool", pools.USAGE, pools.LIMIT, {"exhausted": pools.EXHAUSTION})


def _cards(
    scrape: Scrape, wanted: Filter, owner: str, usage: Metric, limit: Metric, figures: dict[str, Metric]
) -> list[Card]:
    limits = dict(map(_split, scrape.lines(limit)))
    cards: dict[tuple[str, str], Card] = {}
    for text, used in map(_split, scrape.lines(usage, wanted)):
        if text in limits:
            labels = label_pairs(text.decode())
            key = labels.get("cluster", ""), labels[owner]
            card = cards.setdefault(key, Card(*key, labels.get("cohort", "")))
            card.bars.append(Bar(labels["resource"], labels.get("flavor", ""), float(used), float(limits[text])))
    for name, metric in figures.items() if cards else ():
        for text, value in map(_split, scrape.lines(metric)):
            labels = label_pairs(text.decode())
            if found := cards.get((labels.get("cluster", ""), labels[owner])):
                found.figures[name] = found.figures.get(name, 0) + float(value)
    return list(cards.values())
