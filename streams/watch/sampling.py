"""Scrapes one target again and again, and logs each attempt with the target's raw numbers."""

import fnmatch
import logging
import re
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import fields
from itertools import pairwise
from math import inf

import msgspec
from msgspec.structs import replace

from streams.api.labels import label_pairs
from streams.exposition.parse import Scrape, ScrapedFamily, parse
from streams.sequence import codec
from streams.sequence.records import FORMAT, Modified, Record
from streams.systems.sampled import SAMPLE
from streams.systems.sampled.presets import NFD_BUILD_INFO
from streams.systems.sampled.sample import LARGEST, FamilyType, Sample, SampledFamily, SampledSeries, counts_of
from streams.systems.sampled.targets import Target
from streams.watch.endpoint import Access, ScrapeFailed, fetch

TIMEOUT_SECONDS = 10
MAX_SCRAPE_BYTES = 64 << 20

_TYPES: dict[str, FamilyType] = {"counter": "counter", "histogram": "histogram", "summary": "summary"}

log = logging.getLogger(__name__)


def sample(
    target: Target, cluster: str, emit: Callable[[Record], None], stop: threading.Event, now: Callable[[], int]
) -> None:
    """Sample until `stop` is set. The last record says so, which ends the target's gauges."""
    blank = Sample(target=target.name, sampler=uuid.uuid4().hex, interval=round(target.seconds * 1000))
    rv, trouble = 0, ""
    while True:
        stopping = stop.is_set()
        due = time.monotonic() + target.seconds
        attempt = replace(blank, started=now())
        rv = max(rv + 1, attempt.started * 1000)
        taken, body = _finished(replace(attempt, outcome="stopped"), now()) if stopping else _take(target, attempt, now)
        emit(
            Modified(
                v=FORMAT,
                cluster=cluster,
                system="sampled",
                time=taken.finished,
                kind=SAMPLE.id,
                name=target.name,
                rv=rv,
                object=body,
            )
        )
        if stopping:
            return
        reported, trouble = trouble, taken.error or ("" if taken.families else "it serves none of the listed families")
        if trouble != reported:
            log.log(logging.WARNING if trouble else logging.INFO, "sampling %s: %s", target.name, trouble or "works")
        stop.wait(due - time.monotonic())


def _take(target: Target, attempt: Sample, now: Callable[[], int]) -> tuple[Sample, msgspec.Raw]:
    access = Access(**{field.name: getattr(target, field.name) for field in fields(Access)})
    try:
        scrape = parse(fetch(target.url, access, timeout=TIMEOUT_SECONDS, limit=MAX_SCRAPE_BYTES))
        if faults := [fault for fault in scrape.faults if fault.rule == "syntax"]:
            # The line itself stays out of the log: an error page could repeat the request's token.
            raise ScrapeFailed(f"line {faults[0].line} is not Prometheus text; `kubefold check` shows why")
        return _finished(with_numbers(attempt, scrape, target.patterns), now())
    except (ScrapeFailed, ValueError) as error:
        return _finished(replace(attempt, error=str(error)), now())


def _finished(taken: Sample, now: int) -> tuple[Sample, msgspec.Raw]:
    taken = replace(taken, finished=max(taken.started, now))
    return taken, codec.encode_object(msgspec.to_builtins(taken))


def with_numbers(attempt: Sample, scrape: Scrape, patterns: tuple[str, ...]) -> Sample:
    wanted = re.compile("|".join(map(fnmatch.translate, patterns))).match
    families = [
        sampled
        for name, family in scrape.families.items()
        if wanted(name) or (family.type == "summary" and wanted(f"{name}_count"))
        if (sampled := _family(family)).series
    ]
    return replace(attempt, outcome="ok", process_start=_process_start(scrape), families=tuple(families))


def _process_start(scrape: Scrape) -> float:
    family = scrape.families.get("process_start_time_seconds") or scrape.families.get(NFD_BUILD_INFO.name)
    return max((value for value in family.samples.values() if 0 < value < LARGEST), default=0) if family else 0


def _family(family: ScrapedFamily) -> SampledFamily:
    """Leaves out series that cannot be added up: NaN, infinite or negative counts, and torn histograms."""
    untyped_counter = family.type in ("untyped", "unknown") and family.name.endswith("_total")
    kind = _TYPES.get(family.type, "counter" if untyped_counter else "gauge")
    buckets = tuple(bound for bound in family.buckets() if bound > -inf) if kind == "histogram" else ()
    series = [
        SampledSeries({name: value for name, value in label_pairs(labels).items() if name[:2] != "__"}, values)
        for labels, values in _values(family, buckets)
        if all(abs(value) <= LARGEST for value in values) and min(counts_of(kind, values), default=0) >= 0
    ]
    return SampledFamily(family.name, kind, buckets, tuple(series))


def _values(family: ScrapedFamily, buckets: tuple[float, ...]) -> Iterator[tuple[str, tuple[float, ...]]]:
    parts: dict[str, dict[float | str, float]] = defaultdict(dict)
    for (name, labels, bound), value in family.samples.items():
        parts[labels][name.removeprefix(family.name) if bound is None else bound] = value
    for labels, part in parts.items():
        if family.type == "histogram":
            if all(bound in part for bound in buckets) and inf in part:
                totals = [0, *[part[bound] for bound in buckets], part[inf]]
                yield labels, (*[upper - lower for lower, upper in pairwise(totals)], part.get("_sum", 0))
        elif family.type == "summary":
            if "_count" in part:
                yield labels, (part["_count"], part.get("_sum", 0))
        elif "" in part:
            yield labels, (part[""],)
