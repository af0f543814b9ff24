"""Reads Prometheus text and OpenMetrics into one form, in which order and spelling no longer show.

prometheus_client's parser is several times slower, stops at the first fault and cannot name its line.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from streams.api.labels import label_pairs, label_text

Series: TypeAlias = tuple[str, str, float | None]
"""A sample's name, its labels as sorted text, and apart from them its `le` or `quantile` as a number."""

# Every repetition is possessive, so that no line takes more than linear time.
_NAME = r"[a-zA-Z_:][a-zA-Z0-9_:]*+"
_LABEL = r"[a-zA-Z_][a-zA-Z0-9_]*+"
_QUOTED = r'"(?:[^"\\]++|\\[\\"n])*+"'
_LABELS = rf"(?:[ \t]*+{_LABEL}[ \t]*+=[ \t]*+{_QUOTED}[ \t]*+(?:,|(?=\}})))*+[ \t]*+"
_FINITE = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_NUMBER = rf"(?:{_FINITE}|(?i:[-+]?+inf(?:inity)?+|nan))"
_TIME = rf"(?:[ \t]++{_FINITE})?+"
_EXEMPLAR = rf"(?: # \{{{_LABELS}\}} {_NUMBER}{_TIME})?+"
_SAMPLE = re.compile(rf"({_NAME})(?:[ \t]*+\{{({_LABELS})\}}[ \t]*+|[ \t]++)({_NUMBER}){_TIME}{_EXEMPLAR}")
_SERIES = re.compile(rf"{_NAME}(?:[ \t]*+\{{{_LABELS}\}}|[ \t]++(?!\{{)|$)")
_PAIR = re.compile(rf"({_LABEL})[ \t]*+=[ \t]*+({_QUOTED})")
_METADATA = re.compile(r"#[ \t]++(HELP|TYPE)(?:[ \t]++([^ \t]++)[ \t]*+(.*))?")
_BOUND = re.compile(rf'"(?!(?i:nan)){_NUMBER}"')

_SUFFIXES = {
    "counter": ("",),
    "gauge": ("",),
    "untyped": ("",),
    "unknown": ("",),
    "stateset": ("",),
    "info": ("",),
    "summary": ("", "_sum", "_count"),
    "histogram": ("_bucket", "_sum", "_count"),
    "gaugehistogram": ("_bucket", "_gsum", "_gcount"),
}


class Fault(NamedTuple):
    line: int
    rule: str  # "syntax" or "duplicate"
    message: str


@dataclass
class ScrapedFamily:
    name: str  # as in the text format: a counter's includes `_total`
    line: int
    type: str = "untyped"  # "unknown" is OpenMetrics' word, which also covers counters that it cannot name
    help: str = ""
    samples: dict[Series, float] = field(default_factory=dict)
    lines: list[int] = field(default_factory=list)  # of the samples, in their order
    shapes: dict[tuple[str, ...], int] = field(default_factory=dict)  # label names -> first line with them

    def label_names(self) -> set[str]:
        return {name for shape in self.shapes for name in shape}

    def buckets(self) -> list[float]:
        """The finite upper bounds that any series has."""
        bounds = {bound for name, _, bound in self.samples if bound is not None and name != self.name}
        return sorted(bounds - {float("inf")})


@dataclass
class Scrape:
    families: dict[str, ScrapedFamily]  # only those with samples
    faults: list[Fault]


def parse(data: bytes) -> Scrape:
    """Lines with faults are reported and left out. Raises UnicodeDecodeError."""
    text = data.decode("utf-8-sig")
    reader = _Reader(openmetrics=text.rstrip().endswith("# EOF"))
    # A label's value may hold a bare carriage return, so that ends lines only where nothing else does.
    for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
        if line := line.strip(" \t\r"):
            try:
                if line[0] == "#":
                    reader.comment(line, number)
                else:
                    reader.sample(line, number)
            except ValueError as error:
                reader.faults.append(Fault(number, "syntax", str(error)))
    return Scrape({name: family for name, family in reader.families.items() if family.samples}, reader.faults)


class _Reader:
    def __init__(self, *, openmetrics: bool) -> None:
        self.families: dict[str, ScrapedFamily] = {}
        self.faults: list[Fault] = []
        self._openmetrics = openmetrics
        self._helps: dict[str, str] = {}
        self._typed: dict[str, ScrapedFamily] = {}  # by the name in the TYPE line
        self._owners: dict[str, tuple[ScrapedFamily, str]] = {}  # sample name -> its family, and its bound's label
        self._label_sets: dict[str, tuple[str, tuple[str, ...]]] = {}

    def comment(self, line: str, number: int) -> None:
        if not (found := _METADATA.fullmatch(line)):
            return
        keyword, name, rest = found.groups("")
        if not re.fullmatch(_NAME, name):
            raise ValueError(f"{keyword} needs a metric name, not {_excerpt(name)}")
        if name in (self._helps if keyword == "HELP" else self._typed):
            raise ValueError(f"second {keyword} line for {name}")
        if keyword == "HELP":
            self._helps[name] = re.sub(r'\\([\\n"])', lambda escape: escape[1].replace("n", "\n"), rest)
        else:
            self._typed[name] = self._declare(name, rest.lower(), number)
        if name in self._typed:
            self._typed[name].help = self._helps.get(name, "")

    def _declare(self, stem: str, kind: str, number: int) -> ScrapedFamily:
        if kind not in _SUFFIXES:
            raise ValueError(f"{_excerpt(kind)} is not a type: expected counter, gauge, histogram, summary or untyped")
        ending = {"counter": "_total", "info": "_info"}.get(kind, "") if self._openmetrics else ""
        name = stem.removesuffix(ending) + ending
        if name in self.families or any(name + suffix in self.families for suffix in _SUFFIXES[kind]):
            raise ValueError(f"the TYPE line for {name} must come before its samples, and only once")
        family = self.families[name] = ScrapedFamily(name, number, "gauge" if kind in ("info", "stateset") else kind)
        for suffix in _SUFFIXES[kind]:
            bound = "le" if suffix == "_bucket" else "quantile" if (kind, suffix) == ("summary", "") else ""
            self._owners[name + suffix] = family, bound
        if self._openmetrics and kind in ("counter", "summary", "histogram"):
            # Creation times are timestamps, which no comparison looks at.
            self._owners.setdefault(f"{stem}_created", (ScrapedFamily(f"{stem}_created", number), ""))
        return family

    def sample(self, line: str, number: int) -> None:
        if not (found := _SAMPLE.fullmatch(line)):
            raise ValueError(_explain(line))
        name, written, value = found.groups("")
        family, bound_label = self._owners.get(name) or self._untyped(name, number)
        bound = None
        if bound_label:
            written, bound = _take_bound(written, bound_label)
        labels, shape = self._label_sets.get(written) or self._label_set(written)
        series = name, labels, bound
        if series in family.samples:
            self.faults.append(Fault(number, "duplicate", f"{series_text(series)} is there twice"))
            return
        family.samples[series] = float(value)
        family.lines.append(number)
        family.shapes.setdefault(shape, number)

    def _untyped(self, name: str, number: int) -> tuple[ScrapedFamily, str]:
        if name in self.families:
            raise ValueError(f"{name} is a histogram, so its samples end in _bucket, _sum or _count")
        family = self.families[name] = ScrapedFamily(name, number, help=self._helps.get(name, ""))
        return self._owners.setdefault(name, (family, ""))

    def _label_set(self, written: str) -> tuple[str, tuple[str, ...]]:
        pairs = sorted(_PAIR.findall(written))
        names = tuple(dict(pairs))
        if len(names) < len(pairs):
            raise ValueError(f"a label is given twice in {_excerpt(written)}")
        known = self._label_sets[written] = ",".join(map("=".join, pairs)), names
        return known


def _take_bound(written: str, label: str) -> tuple[str, float]:
    rest, _, last = written.rpartition(",")
    name, _, quoted = last.partition("=")
    if name != label or not _BOUND.fullmatch(quoted):  # Nearly every exporter writes it last.
        pairs = _PAIR.findall(written)
        rest = ",".join(f"{name}={value}" for name, value in pairs if name != label)
        quoted = "".join(value for name, value in pairs if name == label)
        if not _BOUND.fullmatch(quoted):
            raise ValueError(f"this sample needs one label `{label}`, with a number")
    return rest, float(quoted[1:-1])


def _explain(line: str) -> str:
    if found := _SERIES.match(line):
        return f"expected a number and at most a timestamp, not {_excerpt(line[found.end() :].strip())}"
    if re.match(rf"{_NAME}[ \t]*+\{{", line):
        return f'expected labels like {{name="value"}}, with only \\\\, \\" and \\n as escapes, in {_excerpt(line)}'
    return f"expected a metric name, made of letters, digits, _ and :, in {_excerpt(line)}"


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= 80 else f"{text[:77]}...") if text else "nothing"


def number_text(value: float) -> str:
    return {"inf": "+Inf", "-inf": "-Inf", "nan": "NaN"}.get(text := repr(value), text).removesuffix(".0")


def bounds_text(bounds: list[float]) -> str:
    return f"[{', '.join(f'{bound:.12g}' for bound in bounds)}]"


def series_text(series: Series) -> str:
    name, labels, bound = series
    if bound is not None:
        label = "le" if name.endswith("_bucket") else "quantile"
        labels = f'{labels}{"," if labels else ""}{label}="{number_text(bound)}"'
    return f"{name}{{{labels}}}" if labels else name


def significant(labels: str, ignored: frozenset[str] = frozenset()) -> str:
    """Without the `ignored` labels, and without empty ones, which to Prometheus are absent."""
    if '=""' not in labels and not (ignored and any(f'{name}="' in labels for name in ignored)):
        return labels
    return label_text(pair for pair in label_pairs(labels).items() if pair[1] and pair[0] not in ignored)


def same_type(one: str, other: str) -> bool:
    return one == other or {one, other} in ({"unknown", "counter"}, {"unknown", "untyped"})
