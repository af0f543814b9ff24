"""The fold as a Faust app: `python -m benchmarks.peers.faust_agents tutorial|tuned BROKER TOPIC`.

Both keep facts and totals in changelog-backed memory tables, and write a row only if it changes.
"""

import asyncio
import sys
from collections import Counter

import faust
import orjson
import uvloop
from faust.streams import _current_event

from benchmarks.peers import fold


def tutorial(broker, topic):
    """As in Faust's quick start: default settings, the JSON codec, one event at a time."""
    app, objects, totals = _app(broker, topic)

    @app.agent(app.topic(topic, key_type=bytes, key_serializer="raw"))
    async def workloads(records):
        async for record in records:
            if fold.is_workload(record):
                before = objects.get(record["name"])
                after, increments = fold.step(before, record)
                _store(objects, record["name"], after)
                for series, amount in increments:
                    totals[series] += amount
            elif fold.is_mark(record):
                totals[fold.MARK] = record["time"]

    return app


def tuned(broker, topic):
    """With uvloop, Cython, raw values, no sensors, a lingering producer, and one write a key for 5,000 events."""
    asyncio.set_event_loop(uvloop.new_event_loop())
    app, objects, totals = _app(
        broker, topic, cython_optimizations=True, producer_linger=0.05, stream_buffer_maxsize=20_000
    )
    app.sensors.add = lambda sensor: None  # No setting turns Faust's own Monitor off.

    @app.agent(app.topic(topic, key_type=bytes, value_type=bytes, key_serializer="raw", value_serializer="raw"))
    async def workloads(stream):
        async for events in stream.take_events(5000, within=0.5):
            changed, added, mark = {}, Counter(), None
            for event in events:
                record = orjson.loads(event.value)
                if fold.is_workload(record):
                    name = record["name"]
                    changed[name], increments = fold.step(changed.get(name) or objects.get(name), record)
                    for series, amount in increments:
                        added[series] += amount
                elif fold.is_mark(record):
                    mark = record["time"]
            # A table takes its partition from the current event, which `take_events` does not set.
            _current_event.set(lambda last=events[-1]: last)
            for name, after in changed.items():
                _store(objects, name, after)
            for series, amount in added.items():
                totals[series] += amount
            if mark:
                totals[fold.MARK] = mark

    return app


def _app(broker, topic, **settings):
    app = faust.App(topic, broker=f"kafka://{broker}", topic_partitions=1, web_enabled=False, **settings)
    return app, app.Table("objects"), app.Table("totals", default=int)


def _store(objects, name, facts):
    if facts is None:
        objects.pop(name, None)
    elif facts != objects.get(name):
        objects[name] = facts


if __name__ == "__main__":
    style, *where = sys.argv[1:]
    app = {"tutorial": tutorial, "tuned": tuned}[style](*where)
    faust.Worker(app, loglevel="error", loop=app.loop).execute_from_commandline()
