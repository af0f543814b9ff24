"""One scrape as the log holds it. `schemas/sample.v1.json` is generated from these classes."""

from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta

from streams.api.views import Millis, View

FamilyType = Literal["counter", "gauge", "histogram", "summary"]
LARGEST = 1e200  # of any value, so that no sum of them is too large for a float

_Value = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
# In Python `$` also matches before a last line break, which the lookahead rules out.
_LabelName = Annotated[str, Meta(pattern=r"^(?!__)[a-zA-Z_][a-zA-Z0-9_]*$(?!\n)")]
_MetricName = Annotated[str, Meta(pattern=r"^[a-zA-Z_:][a-zA-Z0-9_:]*$(?!\n)")]


class SampledSeries(View, omit_defaults=True):
    """The target's own numbers. A counter or gauge has one, and a summary its count and sum.

    A histogram has the observations in each bucket and in +Inf (not cumulative), then their sum.
    """

    labels: dict[_LabelName, str] = {}  # noqa: RUF012
    values: tuple[_Value, ...] = ()


class SampledFamily(View, omit_defaults=True):
    name: _MetricName
    type: FamilyType
    buckets: tuple[float, ...] = ()
    series: tuple[SampledSeries, ...] = ()

    def __post_init__(self) -> None:
        if any(lower >= upper for lower, upper in pairwise(self.buckets)):
            raise ValueError("buckets must rise")
        width = {"histogram": len(self.buckets) + 2, "summary": 2}.get(self.type, 1)
        for series in self.series:
            if len(series.values) != width or any(count < 0 for count in counts_of(self.type, series.values)):
                raise ValueError(f"a series of {self.name} needs {width} values, and no negative count")
            if self.type == "histogram" and "le" in series.labels:
                raise ValueError("a histogram's series cannot have the label le")


class Sample(View, omit_defaults=True):
    """The object of a MODIFIED record of the system `sampled`, whose `rv` is `started` in microseconds."""

    target: str = ""
    sampler: str = ""  # names one run of one watcher, whose scrapes never overlap
    outcome: Literal["ok", "failed", "stopped"] = "failed"
    error: str = ""
    started: Millis = 0
    finished: Millis = 0
    interval: Millis = 0
    process_start: _Value = 0  # tells one process from the next; 0 if the target does not say
    families: tuple[SampledFamily, ...] = ()


def counts_of(kind: FamilyType, values: tuple[float, ...]) -> tuple[float, ...]:
    """The values that only a reset can lower. A sum is none: observations may be negative."""
    return values if kind == "counter" else values[:-1]
