"""Events in, answers out. Times are seconds after START, as in folding.py.

with tables([added(job), deleted(job, at=60)]) as db:
    ask(db, usage, UsageQuestion, by=["namespace"], until=30).rows

`tables` also builds the rows with a builder that is saved and restored after every record, and asserts that they are
the same, so every test of a question proves that too.
"""

from collections import Counter

import msgspec

from streams.rules import Rules
from streams.sequence.sequencer import Sequencer
from streams.tables.builder import Builder
from streams.tables.temporary import database, rows_of
from tests.support.folding import START, to_records

RULES = Rules()


def ms(at):
    return None if at is None else START + round(at * 1000)


def namespace(name, labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "uid": name, "labels": labels}}


def records_of(events, cluster=""):
    return list(to_records(events, RULES, cluster))


def rows(events, row_type):
    records = records_of(events)
    _assert_resumes(records)
    return [row for row in rows_of(records, changes=True) if type(row) is row_type]


def tables(events, *, resumed=True):
    """`resumed=False` is for long logs."""
    records = records_of(events)
    if resumed:
        _assert_resumes(records)
    return database(records)


def ask(db, answer, question, since=None, until=None, **options):
    """By way of JSON, as through a server."""
    asked = msgspec.convert({"since": ms(since), "until": ms(until), **options}, question)
    found = answer(db, asked)
    return msgspec.json.decode(msgspec.json.encode(found), type=type(found))


def _assert_resumes(records):
    sequencers, saved, found = {}, {}, []
    for record in records:
        key = record.cluster, record.system
        sequencer = sequencers.setdefault(key, Sequencer(*key))
        builder = Builder.restore(saved[key]) if key in saved else Builder(*key, changes=False)
        for change in sequencer.apply(record):
            builder.add(change)
        builder.advance(record, sequencer.now, sequencer.sources)
        found += builder.take()
        list(builder.open_rows())
        saved[key] = builder.save()
    found += [row for each in saved.values() for row in Builder.restore(each).open_rows()]
    assert Counter(map(repr, found)) == Counter(map(repr, rows_of(list(records)))), "resuming changes the rows"
