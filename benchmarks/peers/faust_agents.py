"""The fold as a Faust app: `python -m benchmarks.peers.faust_agents tutorial|tuned BROKER TOPIC`.

Both keep facts and totals in changelog-backed memory tables, and write a row only if it changes.
"""

import asyncio
import sys
from collections import Counter

import faust
import uvloop
from faust.streams import _current_event

from benchmarks.peers import MARK, same


def tutorial(broker, topic):
    """As in Faust's quick start: default settings, and one event at a time."""
    app, records, objects, totals = _app(broker, topic)

    @app.agent(records)
    async def workloads(stream):
        async for value in stream:
            record = same.decode(value)
            if same.is_workload(record):
                before = same.load(objects.get(record.name))
                after, increments = same.step(before, record)
                if after != before:
                    _store(objects, record.name, after)
                for key, amount in increments:
                    totals[key] += amount
            elif same.is_mark(record):
                totals[MARK] = record.time

    return app


def tuned(broker, topic):
    """With uvloop, Cython, no sensors, a lingering producer, and one write a key for 5,000 events."""
    asyncio.set_event_loop(uvloop.new_event_loop())
    settings = {"cython_optimizations": True, "producer_linger": 0.05, "stream_buffer_maxsize": 20_000}
    app, records, objects, totals = _app(broker, topic, **settings)
    app.sensors.add = lambda sensor: None  # No setting turns Faust's own Monitor off.

    @app.agent(records)
    async def workloads(stream):
        async for events in stream.take_events(5000, within=0.5):
            changed, added, mark = {}, Counter(), None
            for event in events:
                record = same.decode(event.value)
                if same.is_workload(record):
                    before = changed.get(record.name) or same.load(objects.get(record.name))
                    after, increments = same.step(before, record)
                    if after != before:
                        changed[record.name] = after
                    for key, amount in increments:
                        added[key] += amount
                elif same.is_mark(record):
                    mark = record.time
            # A table takes its partition from the current event, which `take_events` does not set.
            _current_event.set(lambda last=events[-1]: last)
            for name, after in changed.items():
                _store(objects, name, after)
            for key, amount in added.items():
                if amount:
                    totals[key] += amount
            if mark is not None:
                totals[MARK] = mark

    return app


def _app(broker, topic, **settings):
    app = faust.App(topic, broker=f"kafka://{broker}", topic_partitions=1, web_enabled=False, **settings)
    records = app.topic(topic, key_type=bytes, value_type=bytes, key_serializer="raw", value_serializer="raw")
    return app, records, app.Table("objects"), app.Table("totals", default=int)


def _store(objects, name, facts):
    if facts is None:
        objects.pop(name, None)
    else:
        objects[name] = same.dump(facts)


if __name__ == "__main__":
    style, *where = sys.argv[1:]
    app = {"tutorial": tutorial, "tuned": tuned}[style](*where)
    faust.Worker(app, loglevel="error", loop=app.loop).execute_from_commandline()
