"""Checks what is really in the topics against the files in schemas/."""

from functools import cache

import jsonschema
import orjson

from streams.kafka import chunks
from streams.kafka.connection import Connection
from streams.kafka.layout import Layout
from streams.kafka.reader import Reader
from streams.worker.changelog import Name
from tests.support.process import ROOT


@cache
def _validator(name):
    return jsonschema.Draft202012Validator(orjson.loads(max(ROOT.glob(f"schemas/{name}.v*.json")).read_bytes()))


def assert_fits(name, value):
    _validator(name).validate(orjson.loads(value))


def stored_values(broker, prefix):
    """(schema, JSON) for everything that kubefold has stored, but for a watcher's positions."""
    layout = Layout(prefix)
    with Reader(Connection(broker, layout)) as reader:
        for place in layout.places:
            events = layout.events(place.system), place.partition
            for batch in reader.messages(*events, reader.span(*events)):
                yield from (("record", message.value) for message in batch)
            table = chunks.Values(reader.latest(layout.changelog(place.system), place.partition).items())
            whole = filter(table.is_complete, table.names())
            yield from ((Name.parse(name).role, line) for name in whole for line in table.lines(name))
        snapshots = chunks.Values(reader.latest(layout.snapshots).items())
        yield from (("record", line) for name in snapshots.names() for line in snapshots.lines(name))
        yield from ((f"control-{key.decode()}", value) for key, value in reader.latest(layout.control).items())


def assert_topics_match_schemas(broker, prefix, expected=("record", "totals", "checkpoint", "control-log")):
    values = list(stored_values(broker, prefix))
    assert {name for name, _ in values} == set(expected)
    for name, value in values:
        assert_fits(name, value)
