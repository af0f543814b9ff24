"""How far one target has been followed, and which samples may move that on.

Two watchers' scrapes can reach a target in another order than their timestamps say, and the older
numbers would then look like a reset. So a reset is believed only from a sample that is surely the later.
"""

from msgspec import Struct
from msgspec.structs import replace

from streams.api.labels import from_stored, pack
from streams.systems.sampled.sample import FamilyType, Sample, SampledFamily, counts_of

# A scrape that starts this long after another watcher's has ended is the later one, whatever their clocks' skew.
HANDOVER_MS = 10_000
# Gauges outlast failed scrapes for this many intervals.
PATIENCE = 3


class Held(Struct, frozen=True):
    """A family's last raw values, by packed label set. Empty values: not seen since the process started."""

    type: FamilyType
    buckets: tuple[float, ...]
    series: dict[str, tuple[float, ...]]

    def continues(self, other: "Held") -> bool:
        return (self.type, self.buckets) == (other.type, other.buckets)


class Progress(Struct, frozen=True):
    target: str = ""
    outcome: str = "stopped"
    attempted: int = 0
    interval: int = 0
    # The rest is as of the last good sample.
    sampler: str = ""
    sampled: int = 0
    process_start: float = 0
    restarts: int = 0
    resets: int = 0  # samples that showed a restart, or a series that fell
    families: dict[str, Held] = {}


def recalled(progress: Progress) -> Progress:
    """One from a snapshot. Release 0.1.0 had the label sets in it as text."""
    families = {
        name: replace(held, series={from_stored(labels): values for labels, values in held.series.items()})
        for name, held in progress.families.items()
    }
    return replace(progress, families=families)


def advance(last: Progress, sample: Sample) -> Progress:
    """The progress after a sample: `last` itself, if the sample is passed over."""
    followed = sample.sampler == last.sampler or not last.sampled
    since = sample.started - last.sampled
    attempt = replace(
        last, target=sample.target, outcome=sample.outcome, attempted=sample.finished, interval=sample.interval
    )
    if sample.outcome != "ok":
        if not followed and since < last.interval + HANDOVER_MS:
            return last  # The other watcher still gets through.
        if sample.outcome == "failed" and since < PATIENCE * sample.interval:
            return attempt
        return replace(attempt, families=_totals(last.families))

    seen = {family.name: _held(family, sample.target) for family in sample.families}
    fallen = any(_fell(last.families.get(name), held) for name, held in seen.items())
    shift = abs(sample.process_start - last.process_start) if sample.process_start and last.process_start else 0
    # Linux gives start times from the boot time in whole seconds, which can move by one when the clock is set.
    restarted = shift > 0 and (fallen or abs(shift - 1) > 1e-3)
    # Of one process, numbers that have not fallen are safe to take in any order.
    harmless = sample.process_start and last.process_start and not (restarted or fallen) and _covers(seen, last)
    if not (followed or harmless or since >= HANDOVER_MS):
        return last
    return replace(
        attempt,
        sampler=sample.sampler,
        sampled=max(sample.finished, last.sampled),
        process_start=sample.process_start or last.process_start,
        restarts=last.restarts + restarted,
        resets=last.resets + (restarted or fallen),
        families=_merged(_totals(last.families), seen, restarted),
    )


def has_fallen(kind: FamilyType, before: tuple[float, ...], after: tuple[float, ...]) -> bool:
    return any(new < old for old, new in zip(counts_of(kind, before), after, strict=False))


def _fell(before: Held | None, after: Held) -> bool:
    if before is None or not before.continues(after):
        return False
    return any(has_fallen(after.type, before.series.get(key, ()), values) for key, values in after.series.items())


def _covers(seen: dict[str, Held], last: Progress) -> bool:
    """A sample that lacks a series may be from before that series began."""
    return all(
        name in seen and key in seen[name].series
        for name, held in _totals(last.families).items()
        for key, values in held.series.items()
        if values
    )


def _totals(families: dict[str, Held]) -> dict[str, Held]:
    return {name: held for name, held in families.items() if held.type != "gauge"}


def _merged(totals: dict[str, Held], seen: dict[str, Held], restarted: bool) -> dict[str, Held]:
    """A series that a sample lacks keeps its values, or it would count again from zero when it is back."""
    if restarted:
        totals = {name: replace(held, series=dict.fromkeys(held.series, ())) for name, held in totals.items()}
    for name, held in seen.items():
        before = totals.get(name)
        totals[name] = replace(held, series=before.series | held.series) if before and before.continues(held) else held
    return totals


def _held(family: SampledFamily, target: str) -> Held:
    return Held(family.type, family.buckets, {_packed(each.labels, target): each.values for each in family.series})


def _packed(labels: dict[str, str], target: str) -> str:
    """A label of the series' own that is named `target` gives way, as it would in Prometheus."""
    if "target" in labels:
        spare = "exported_target"
        while spare in labels:
            spare = f"exported_{spare}"
        labels = labels | {spare: labels["target"]}
    return pack(labels | {"target": target})
