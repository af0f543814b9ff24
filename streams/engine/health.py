"""The metrics that say how far the others can be trusted. They too follow from the log alone."""

from streams.api.metrics import Counter, Reading, Row
from streams.sequence.records import Source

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
    "Time from which the log holds this field of a configured kind. Metrics that read it start then.",
    (*_SOURCE, "field"),
    scale=1000,
)
INVALID = Counter(
    "kubefold_invalid_objects_total",
    "Object versions with a wrongly typed field or an unparsable value. That field is read as absent.",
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

METRICS = (CURRENT, WATCHED, UNWATCHED, GAPS, KNOWN_SINCE, INVALID, MALFORMED, WITHHELD)


def source_rows(system: str, source: Source) -> list[Row]:
    if not source.reported:
        return []
    labels = (system, source.resource, source.scope)
    rows: list[Row] = [(WATCHED, labels, int(source.state == "watching")), (GAPS, labels, source.gaps)]
    if source.current:
        rows.append((CURRENT, labels, source.current))
    if source.state != "watching":
        rows.append((UNWATCHED, (*labels, source.state), 1))
    return rows + [(KNOWN_SINCE, (*labels, field), since) for field, since in source.kept.items()]
