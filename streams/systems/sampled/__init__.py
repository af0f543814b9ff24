"""Numbers that live only inside a process, scraped by the watcher and added up across that process's restarts.

Nothing is sampled until `--config` names a target. These are the families of the presets `kube-scheduler`,
`kueue` and `nfd-master`; a target can list others. Each keeps the labels and buckets that it is served with, and
gains the label `target`.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from streams.api.fields import EVERY
from streams.api.metrics import Declaration, Join, Metric, Read, Reading, Row, Tally
from streams.api.system import NOW, Context, Facts, Kind, System, continues
from streams.systems.sampled.presets import NANO, PRESETS, declare
from streams.systems.sampled.progress import PATIENCE, Held, Progress, advance, has_fallen, recalled
from streams.systems.sampled.sample import Sample

SUCCESS = Reading(
    "kubefold_sample_success",
    "1 if the last scrape of the target worked, else 0. Absent once no watcher samples it.",
    ("target",),
)
LAST_SAMPLE = Reading(
    "kubefold_sample_last_success_timestamp_seconds",
    "Time of the target's last good sample. Absent once no watcher samples it.",
    ("target",),
    scale=1000,
)
RESETS = Reading(
    "kubefold_sample_resets_total",
    "Samples that showed a new process, or a count that fell. What happened just before each is lost.",
    ("target",),
    type="counter",
)

_PRESET_METRICS = {metric.name: metric for metrics in PRESETS.values() for metric in metrics}
# A target that no one has tried for its PATIENCE and this much more has lost its watcher.
_GRACE_MS = 60_000

_LIVE = Tally("sampled gauges")  # target -> (time when they expire, their rows)


class Followed(Facts, frozen=True):
    memo: Progress


@cache
def _metric(name: str, kind: str, buckets: tuple[float, ...]) -> Metric:
    """The help is never the target's, since all targets of a family share one HELP line."""
    known = _PRESET_METRICS.get(name)
    return declare(name, kind, known.help if known else "Sampled from the process that `target` names.", buckets)


def _exported_name(name: str) -> str:
    return f"exported_{name}" if name.startswith("kubefold_") else name


def _read(sample: Sample, context: Context) -> Followed:
    last = context.memo or Progress()
    if context.repeat:
        last = recalled(last)
    if context.event == "DELETED":  # An operator's way to forget a target.
        return Followed(last)
    context.invalid = context.invalid or not (sample.target and sample.finished)
    # Part of a sample is no use: a series without one of its labels would count as a new one.
    return Followed(last if context.repeat or context.invalid else advance(last, sample))


def _gauges(followed: Followed) -> Iterator[Row]:
    progress = followed.memo
    labels = (progress.target,)
    if progress.sampled:
        yield RESETS, labels, progress.resets
    if progress.outcome != "stopped":
        rows: list[Row] = [
            (_metric(_exported_name(name), "gauge", ()), text, values[0])
            for name, held in progress.families.items()
            if held.type == "gauge"
            for text, values in held.series.items()
        ]
        if progress.sampled:
            rows.append((LAST_SAMPLE, labels, progress.sampled))
        expires = progress.attempted + PATIENCE * progress.interval + _GRACE_MS
        yield _LIVE, (progress.target, (expires, ((SUCCESS, labels, int(progress.outcome == "ok")), *rows))), 1


def _unexpired(target: str, read: Read) -> Iterator[Row]:
    """A killed watcher logs no last record, but the heartbeats of any other show that time has passed."""
    now = max(read(NOW, None))
    for expires, rows in read(_LIVE, target):
        if now <= expires:
            yield from rows


def _counts(before: Followed | None, after: Followed | None, context: Context) -> Iterator[Row]:
    last, progress = (each.memo if each else Progress() for each in (before, after))
    for name, held in last.families.items():
        if held.type != "gauge" and not (name in progress.families and held.continues(progress.families[name])):
            yield from ((metric, text, None) for metric in _metrics_of(name, held) for text in held.series)
    for name, held in progress.families.items():
        was = last.families.get(name)
        if held.type == "gauge" or held is was:
            continue
        known = was.series if was and was.continues(held) and progress.restarts == last.restarts else {}
        metrics = _metrics_of(name, held)
        for text, values in held.series.items():
            base = known.get(text, ())
            if not values or values == base:
                continue
            if not last.sampled:
                base = values  # The first sample is a baseline: when its counts happened is unknown.
            elif not base or has_fallen(held.type, base, values):
                base = (0,) * len(values)
            added: list[Any] = [_nano(new) - _nano(old) for old, new in zip(base, values, strict=True)]
            if held.type == "histogram":
                added = [(*[count // NANO for count in added[:-1]], added[-1])]
            yield from ((metric, text, amount) for metric, amount in zip(metrics, added, strict=True))


def _metrics_of(name: str, held: Held) -> list[Metric]:
    name = _exported_name(name)
    if held.type == "summary":
        return [_metric(name + suffix, "counter", ()) for suffix in ("_count", "_sum")]
    return [_metric(name, held.type, held.buckets)]


def _nano(value: float) -> int:
    """Each raw value is rounded, not each difference, so that rounding errors never add up."""
    return int(value) * NANO + round((value - int(value)) * NANO)


SAMPLE = Kind(
    group="kubefold",
    name="Sample",
    plural="samples",
    versions=("v1",),
    fields=(EVERY,),  # The watcher makes samples itself, of the series that were asked for.
    view=Sample,
    facts=Followed,
    read=_read,
    gauges=_gauges,
    counts=_counts,
)


class Sampled(System):
    """Its families are whatever the log holds, so a worker needs no configuration for them."""

    def adopt(self, stored: Declaration) -> Metric | None:
        metric = _metric(stored.name, stored.type, stored.buckets)
        return metric if continues(metric, stored) else None


def system() -> System:
    return Sampled(
        name="sampled",
        table="sampled_totals",
        kinds=(SAMPLE,),
        metrics=(SUCCESS, LAST_SAMPLE, RESETS, *_PRESET_METRICS.values()),
        joins=(Join(_LIVE, _unexpired),),
    )
