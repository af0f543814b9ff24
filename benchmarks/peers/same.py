"""kubefold's own fold of Kueue's Workloads, for a framework that keeps JSON values under text keys.

A peer decodes each record once, and stores a Workload's facts or a sum only when it changes. It passes over the
other kinds, so it counts nothing by cohort, and it leaves the tallies that kubefold joins with the queues as they are.
"""

from bisect import bisect_left

import msgspec
import orjson

from streams.api.labels import label_text
from streams.api.metrics import Histogram, Route
from streams.api.system import Context
from streams.sequence import records
from streams.systems.kueue import WORKLOAD, families

decode = msgspec.json.Decoder(records.AnyRecord).decode
_CONTEXT = Context(lambda tally, group: {})


def is_workload(record):
    return isinstance(record, records.ObjectRecord) and record.kind == WORKLOAD.id


def is_mark(record):
    return type(record) is records.Heartbeat and not record.sources


def load(stored):
    return stored and msgspec.convert(stored, WORKLOAD.facts)


dump = msgspec.to_builtins


def step(before, record):
    """The Workload's new facts, or None if it is gone, and what to add to which key."""
    after = WORKLOAD.read(WORKLOAD.decode(record.object), _CONTEXT)
    counted = WORKLOAD.counts(before, after, _CONTEXT) if after != before and type(record) is not records.Listed else ()
    if type(record) is records.Deleted:
        after = None
    if after == before:
        return after, ()
    increments, was, now = [], _rows(before), _rows(after)
    for target, labels, amount in counted:
        if isinstance(target, Route):
            continue
        key = _key(target, labels)
        if isinstance(target, Histogram):
            increments += [(f"{key} {bisect_left(target.buckets, amount)}", 1), (f"{key} sum", amount)]
        else:
            increments.append((key, amount))
    increments += [(_key(row[0], row[1]), -row[2]) for row in was if row not in now]
    increments += [(_key(row[0], row[1]), row[2]) for row in now if row not in was]
    return after, increments


def _rows(facts):
    return [*WORKLOAD.holdings(facts), *WORKLOAD.gauges(facts)] if facts else []


def _key(target, labels):
    return f"{target.name} {orjson.dumps(labels).decode()}"


def series(totals):
    """Stored sums under the names that they have in a scrape, but for a histogram's buckets."""
    found, metrics = {}, {metric.name: metric for metric in families.ALL}
    for key, value in totals.items():
        name, _, rest = key.partition(" ")
        if metric := metrics.get(name):
            labels, _, part = rest.partition(" ")
            text = label_text([*zip(metric.labels, orjson.loads(labels), strict=True), *metric.constant])
            suffix = "_sum" if part == "sum" else "_count" if part else ""
            found[f"{name}{suffix}{{{text}}}"] = found.get(f"{name}{suffix}{{{text}}}", 0) + value
    return found
