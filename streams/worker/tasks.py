"""Running tasks that are all meant to last."""

import asyncio
from collections.abc import Coroutine
from typing import Any


async def until_one_ends(*work: Coroutine[Any, Any, object], patience: float | None = None) -> None:
    """Then cancel the rest, and raise its error if it had one.

    A TaskGroup would go on without a task that aiokafka has ended by leaking a CancelledError. Python 3.11's
    `wait_for` can also swallow one, so with `patience` a task is cancelled again each time that it outlasts it.
    """
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        ended = asyncio.gather(*tasks, return_exceptions=True)
        while not ended.done():
            for task in tasks:
                task.cancel()
            await asyncio.wait([ended], timeout=patience)
    for task in done:
        if not task.cancelled():
            task.result()
