"""The fold as a Quix Streams application: `python -m benchmarks.peers.quix BROKER TOPIC`.

It has the defaults: RocksDB state with a changelog topic, orjson, and at-least-once checkpoints every five seconds.
"""

import sys

from quixstreams import Application

from benchmarks.peers import fold


def update(record, state):
    if fold.is_workload(record):
        before = state.get(record["name"])
        after, increments = fold.step(before, record)
        if after is None:
            state.delete(record["name"])
        elif after != before:
            state.set(record["name"], after)
        for series, amount in increments:
            state.set(series, state.get(series, 0) + amount)
    elif fold.is_mark(record):
        state.set(fold.MARK, record["time"])


if __name__ == "__main__":
    broker, topic = sys.argv[1:]
    app = Application(broker_address=broker, consumer_group=topic, auto_offset_reset="earliest", loglevel="WARNING")
    app.dataframe(app.topic(topic, value_deserializer="json")).update(update, stateful=True)
    app.run()
