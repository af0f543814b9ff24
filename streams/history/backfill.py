"""Past metrics as OpenMetrics. The samples at each step are those of `replay --at` that time."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from streams.api.metrics import Labels
from streams.api.system import System
from streams.engine import health
from streams.errors import UserError
from streams.exposition.section import Section
from streams.exposition.series import Amount, Family, Form, Pairs, Patch, patches
from streams.exposition.tables import Export, Table, families
from streams.fold.shard import Shard
from streams.fold.state import shard_changes
from streams.history.coverage import Coverage
from streams.history.field_coverage import late_metrics
from streams.history.samples import Guest, Samples
from streams.history.timeline import before_snapshot, before_start, timestamp
from streams.sequence.log_time import LogTime
from streams.sequence.records import Malformed, Record
from streams.tables.coverage import PATIENCE_MS
from streams.tables.groups import FOREVER

_Key = tuple[Family, Guest, str]  # of a section
_OpenSpans = dict[Labels, tuple[Form, Amount, int]]
"""Each series' value, and the step from which it has held."""


@dataclass(frozen=True)
class Steps:
    """`since` and each `step` after it, up to and including `until`. None is the log's own start, or end."""

    since: int | None
    until: int | None
    step: int

    def first_from(self, time: int) -> int:
        origin = self.since or 0
        return origin + max(0, -((origin - time) // self.step)) * self.step


class _Sampler:
    """One shard's series, and the next step at which they are due."""

    def __init__(self, shard: Shard, due: int) -> None:
        self.shard, self.due = shard, due
        self.table, self.time = Table(), LogTime()
        self.sampled_until = due
        self.spans: dict[_Key, _OpenSpans] = {}  # for each section that is served


class Backfill:
    def __init__(
        self, systems: Mapping[str, System], steps: Steps, labels: Pairs, export: Export, samples: Samples
    ) -> None:
        self._steps, self._labels, self._export, self._samples = steps, labels, export, samples
        self._coverage = Coverage(systems)
        self._samplers: dict[tuple[str, str], _Sampler] = {}
        self._withheld: set[str] = set()

    def run(self, records: Iterable[Record], now: int) -> list[str]:
        """Returns warnings about what the samples rest on."""
        coverage, since = self._coverage, self._steps.since
        coverage.fold(self._paced(records))
        start, end = coverage.start, coverage.end
        if not start:
            raise UserError("the log is empty, so it has no past")
        if since is not None:
            if since < (snapshot := max((coverage.starts[shard] for shard in coverage.trimmed), default=0)):
                raise before_snapshot(since, snapshot)
            if since < start:
                raise before_start(since, start)
        wanted = end if self._steps.until is None else self._steps.until
        until = min(wanted, max(now, end))
        if self._steps.first_from(start) > until:
            raise UserError(f"no step falls within the log, which runs from {timestamp(start)} to {timestamp(end)}")
        for sampler in self._samplers.values():
            self._sample(sampler, until + 1)
            self._end_sections(sampler)
        warnings = [f"{hole}; samples there repeat the last known values" for hole in coverage.holes(since or 0, until)]
        watched = any(shard.sequencer.sources for shard in coverage.starts)
        if until > end + PATIENCE_MS * watched:
            warnings.append(f"the log ends at {timestamp(end)}; later samples repeat its last values")
        if until < wanted:
            warnings.append(f"samples stop at {timestamp(until)}: later ones would make Prometheus refuse live scrapes")
        warnings += late_metrics(coverage.state)
        return warnings + [
            f"{name} is left out at steps where it is over --series-limit" for name in sorted(self._withheld)
        ]

    def _paced(self, records: Iterable[Record]) -> Iterator[Record]:
        """Each shard is sampled as its own time passes a step, since the log is not merged by time."""
        samplers = self._samplers
        for record in records:
            if type(record) is not Malformed and record.time:
                key = record.system, record.cluster
                sampler = samplers.get(key)
                if sampler is None:
                    shard = self._coverage.state.shard(*key)
                    sampler = samplers[key] = _Sampler(shard, self._steps.first_from(record.time))
                if sampler.time.advance(record) and record.time > sampler.due:
                    self._sample(sampler, record.time)
            yield record

    def _sample(self, sampler: _Sampler, before: int) -> None:
        last = FOREVER if self._steps.until is None else self._steps.until
        times = range(sampler.due, min(before, last + 1), self._steps.step)
        sampler.due = self._steps.first_from(before) if before <= last else FOREVER
        if not times:
            return
        changes = list(patches(shard_changes(sampler.shard), self._labels))
        sampler.table.apply(changes)
        served: dict[_Key, Section] = {}
        for family, sections in families([sampler.table], self._export):
            if family.name == health.WITHHELD.name:
                self._withheld.update(series.labels["family"] for series in sections[0].series())
            else:
                served |= {(family, section.guest, section.key): section for section in sections}
        self._end_sections(sampler, but=served)
        for patch in changes:
            if (held := sampler.spans.get((patch.family, patch.guest, patch.section))) is not None:
                self._end_changed(patch, held, times[0])
        for key in served.keys() - sampler.spans.keys():
            current = served[key].journal.current()
            sampler.spans[key] = {labels: (form, amount, times[0]) for labels, (form, amount) in current.items()}
        sampler.sampled_until = times[-1] + times.step
        if sampler.shard.system.name == "custom":
            for kind in sampler.shard.sequencer.objects:
                self._samples.displace((sampler.shard.cluster, kind), times[0])

    def _end_changed(self, patch: Patch, held: _OpenSpans, now: int) -> None:
        """Hand over the series that have another value now, or are gone."""
        ended = []
        for labels, amount in patch.series:
            if span := held.get(labels):
                if span[:2] == (patch.form, amount):
                    continue
                form, was, since = held.pop(labels)
                ended.append((form, labels, was, since, now))
            if amount is not None:
                held[labels] = patch.form, amount, now
        self._samples.add(patch.family, patch.guest, ended)

    def _end_sections(self, sampler: _Sampler, but: Collection[_Key] = ()) -> None:
        for key in sampler.spans.keys() - but:
            spans, until = sampler.spans.pop(key).items(), sampler.sampled_until
            self._samples.add(
                *key[:2], [(form, labels, amount, since, until) for labels, (form, amount, since) in spans]
            )
