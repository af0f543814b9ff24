"""A fold as a Quix Streams application: `python -m benchmarks.peers.quix same|plain BROKER TOPIC`.

It has the defaults: RocksDB state with a changelog topic, orjson, and at-least-once checkpoints every five seconds.
"""

import sys

from quixstreams import Application

from benchmarks.peers import MARK, plain, same


def update_same(value, state):
    record = same.decode(value)
    if same.is_workload(record):
        before = same.load(state.get(record.name))
        after, increments = same.step(before, record)
        if after != before:
            _store(state, record.name, same.dump(after), increments)
    elif same.is_mark(record):
        state.set(MARK, record.time)


def update_plain(record, state):
    if plain.is_workload(record):
        before = state.get(record["name"])
        after, increments = plain.step(before, record)
        if after != before:
            _store(state, record["name"], after, increments)
    elif record["type"] == "HEARTBEAT" and not record.get("sources"):
        state.set(MARK, record["time"])


def _store(state, name, facts, increments):
    if facts is None:
        state.delete(name)
    else:
        state.set(name, facts)
    for key, amount in increments:
        state.set(key, state.get(key, 0) + amount)


if __name__ == "__main__":
    fold, broker, topic = sys.argv[1:]
    update, deserializer = {"same": (update_same, "bytes"), "plain": (update_plain, "json")}[fold]
    app = Application(broker_address=broker, consumer_group=topic, auto_offset_reset="earliest", loglevel="WARNING")
    app.dataframe(app.topic(topic, value_deserializer=deserializer)).update(update, stateful=True)
    app.run()
