"""The process in which the Faust app runs: `python -m streams.worker.folding`, started by the worker.

It is a process of its own so that a scrape never stalls a fold, the probes answer whatever Faust
does, and the answer to any trouble is the same: exit, and resume from the checkpoints.
"""

import asyncio
import logging
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from time import monotonic
from typing import NoReturn

from faust.exceptions import ConsistencyError

from streams.errors import UserError
from streams.fold.collector import collect_rarely
from streams.kafka.admin import MissingTopic
from streams.kafka.connection import KafkaUnavailable, access_denied
from streams.kafka.reader import RecordsDeleted, forbid_topic_creation
from streams.worker.agent import SystemAgent
from streams.worker.app import new_app
from streams.worker.faust_internals import App
from streams.worker.partition import Partition
from streams.worker.pulse import Pulse
from streams.worker.supervisor import Orders

log = logging.getLogger("streams.worker.folding")

# Faust can wait for ever in a rebalance. One that reads no changelog and restores nothing for this long has.
STUCK_SECONDS = 20


def leave(error: BaseException) -> NoReturn:
    """At once, and writing nothing: the state may hold half a batch. Standard output goes to the worker."""
    if not isinstance(error, UserError):
        error = access_denied(error) or error
    if isinstance(error, UserError) and not isinstance(error, KafkaUnavailable | MissingTopic | RecordsDeleted):
        print(error, flush=True)
        os._exit(2)
    expected = isinstance(error, UserError | TimeoutError | ConsistencyError) or "kafka" in type(error).__module__
    # Faust's own words for this speak of RocksDB, which is not in use.
    cause = "a changelog has been deleted" if isinstance(error, ConsistencyError) else repr(error)
    log.warning("folding stops and will resume from its checkpoints: %s", cause, exc_info=None if expected else error)
    os._exit(1)


async def fold(orders: Orders, pulse: Pulse) -> None:
    rules = orders.rules
    if rules.digest != orders.generation.rules:
        raise UserError("kubefold was upgraded while this worker ran: start it again")
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    forbid_topic_creation()
    app = new_app(orders.connection, orders.generation)
    agents = [SystemAgent(app, orders, each, leave) for each in rules.systems]
    app.resume_offsets = lambda: {tp: offset for agent in agents for tp, offset in agent.resume_offsets().items()}

    work = [
        app.start(),
        _watch_over(app, agents),
        pulse.follow_loop(lambda: sum(agent.size for agent in agents)),
        *(agent.publish_forever() for agent in agents),
    ]
    tasks = [asyncio.create_task(each) for each in work]
    for task in tasks:
        task.add_done_callback(lambda done: (error := done.exception()) and leave(error))
    await stopping.wait()
    with suppress(Exception):
        await asyncio.wait_for(asyncio.gather(*(agent.publish(stopping=True) for agent in agents)), 15)
    with suppress(Exception):
        await asyncio.wait_for(app.leave_group(), 2)
    os._exit(0)


async def _watch_over(app: App, agents: list[SystemAgent]) -> None:
    progress, since = None, monotonic()
    while True:
        await asyncio.sleep(1)
        if error := app.crash_reason_of_any():
            raise error
        settled = app.rebalancing_count and not app.rebalancing
        recovered = app.recovery_progress()
        if settled or recovered != progress or any(agent.busy.locked() for agent in agents):
            progress, since = recovered, monotonic()
        elif monotonic() - since > STUCK_SECONDS:
            raise TimeoutError(f"the consumer group made no progress for {STUCK_SECONDS} s")
        for agent in agents:
            await agent.review()


def _exit_with_worker() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    for number in signal.SIGINT, signal.SIGHUP:  # These are for the worker, which tells this process what to do.
        signal.signal(number, signal.SIG_IGN)
    orders: Orders = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_worker, daemon=True).start()
    orders.configure_logging()
    collect_rarely()
    pulse = Pulse(lambda: Partition.being_folded)
    try:
        asyncio.new_event_loop().run_until_complete(fold(orders, pulse))
    except Exception as error:
        leave(error)


if __name__ == "__main__":
    main()
