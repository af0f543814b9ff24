"""An agent, given batches in orders that Faust cannot be made to give on demand."""

import asyncio
from unittest.mock import AsyncMock

from kafka import KafkaProducer

from streams.kafka.events import KafkaLog
from streams.kafka.workers import Generation
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.sequence.records import Added
from streams.worker.agent import SystemAgent
from streams.worker.app import new_app
from streams.worker.faust_internals import Batch
from streams.worker.supervisor import Orders
from tests.support.katib import experiment
from tests.support.process import eventually
from tests.support.streams import ScriptedWatcher

KATIB = place_of("katib", "")


def offsets_after(pipeline, *batches):
    """The offset that the fold has reached after each batch, and after it has then stalled short of offset 4."""

    async def deliver():
        generation, failures, reached = Generation("rules", "log", 0), [], []
        app = new_app(pipeline.connection, generation)
        app.seek = AsyncMock()
        agent = SystemAgent(app, Orders(pipeline.connection, Rules(), generation, print), "katib", failures.append)
        await agent._restore({KATIB.partition})

        async def stream():
            for batch in batches:
                yield Batch(batch, 0)
                reached.extend(agent.resume_offsets().values())

        await agent._fold(stream())
        await agent._revive(KATIB.partition, reached[-1], 4)
        assert not failures
        return [*reached, *agent.resume_offsets().values()]

    return asyncio.run(deliver())


def test_an_agent_steps_over_a_transactions_marker_but_never_over_a_dropped_batch(pipeline):
    def log_size():
        with KafkaLog(pipeline.connection, ["katib"]) as log:
            return log.size()

    watcher = ScriptedWatcher()
    pipeline.write()
    producer = KafkaProducer(bootstrap_servers=pipeline.connection.broker, transactional_id=pipeline.layout.prefix)
    producer.init_transactions()
    for rv in 1, 2:
        producer.begin_transaction()
        record = codec.encode(watcher.event(Added, rv, experiment()))
        producer.send(pipeline.layout.events("katib"), record, partition=KATIB.partition)
        producer.commit_transaction()
    producer.close()
    eventually(lambda: log_size() == 4)  # A marker is written after its commit has been acknowledged.
    with KafkaLog(pipeline.connection) as log:
        first, second = ([message] for batch in log.messages(KATIB, 0) for message in batch)

    assert offsets_after(pipeline, second, second, first, second, second) == [0, 0, 1, 1, 3, 4]
    assert offsets_after(pipeline, first) == [1, 1]
