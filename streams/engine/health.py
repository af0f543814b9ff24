"""The metrics that say how far the others can be trusted. They too follow from the log alone."""

import logging
import traceback
from pathlib import Path

from streams.api.metrics import Counter, Gauge, Metric, Reading, RuleError

_SOURCE = ("system", "resource", "scope")

CURRENT = Reading(
    "kubefold_source_current_timestamp_seconds",
    "Time up to which the numbers from this resource are known to be current.",
    _SOURCE,
    scale=1000,
)
WATCHED = Reading(
    "kubefold_source_watched", "1 if the resource was being watched at the last heartbeat, else 0.", _SOURCE
)
UNWATCHED = Reading(
    "kubefold_source_unwatched_reason",
    "Why the resource is not watched: absent, unsupported, forbidden, unreachable or stopped.",
    (*_SOURCE, "reason"),
)
GAPS = Reading(
    "kubefold_source_gaps_total",
    "Times that the resource had to be listed again, so that changes in between may have been missed.",
    _SOURCE,
    type="counter",
)
KNOWN_SINCE = Reading(
    "kubefold_field_known_since_timestamp_seconds",
    "Time from which the log holds every change of this field of a configured kind. Metrics that read it start then.",
    (*_SOURCE, "field"),
    scale=1000,
)
INVALID = Counter(
    "kubefold_invalid_objects_total",
    "Object versions with an unusable value or a failing expression. It is read as absent, and `status` names it.",
    ("system", "kind"),
)
SET_ASIDE = Counter(
    "kubefold_set_aside_records_total",
    "Records on which a fold raised an exception. They stay in the log, and their object has no series until its next.",
    ("system", "kind"),
)
FAILING = Gauge(
    "kubefold_failing_objects",
    "Live objects whose gauges are missing, since working them out raises an exception. A join has no kind.",
    ("system", "kind"),
)
MALFORMED = Reading(
    "kubefold_malformed_records_total",
    "Records on the topics that could not be read. They stay in the log.",
    ("system", "partition"),
    type="counter",
)
WITHHELD = Reading(
    "kubefold_withheld_series",
    "Series that are not served: a whole family over the series limit, or sampled ones whose name is taken.",
    ("family",),
)
STOPPED = Reading(
    "kubefold_partition_stopped",
    "1 for a partition whose fold cannot go on. None of its series are served; `kubefold status` gives the cause.",
    ("system", "partition"),
)

# It is never served: `exposition.tables.families` reads it, so that a kind that is logged twice counts once.
IN_CUSTOM = Gauge("kubefold_kind_in_custom", "A kind that this cluster's partition of `custom` has.", ("kind",))
# Nor is this one, which has free text in its labels. `status` and `replay` word it.
LATEST_INVALID = Reading(
    "kubefold_latest_invalid_timestamp_seconds",
    "When an object last had a value here that could not be used.",
    ("system", "kind", "metric", "field", "object", "cause"),
    scale=1000,
)

METRICS = (CURRENT, WATCHED, UNWATCHED, GAPS, KNOWN_SINCE, INVALID, SET_ASIDE, FAILING, MALFORMED, WITHHELD, STOPPED)
ALL = frozenset({*METRICS, IN_CUSTOM, LATEST_INVALID})
ACCUMULATING: dict[str, Metric] = {INVALID.name: INVALID, SET_ASIDE.name: SET_ASIDE}

_reported: set[tuple[type, str, int | None]] = set()


def report(error: Exception, subject: str = "an object") -> None:
    """Log a system's failure once for each line that raises, since the same may happen at every event."""
    if isinstance(error, RuleError):
        raise error
    frame = traceback.extract_tb(error.__traceback__)[-1]
    if (place := (type(error), frame.filename, frame.lineno)) not in _reported:
        _reported.add(place)
        where = f"{Path(frame.filename).name}:{frame.lineno}"
        logging.getLogger(__name__).warning("%s is set aside, since folding it raised %r at %s", subject, error, where)
