import asyncio
from contextlib import suppress

import pytest

from streams.worker.tasks import until_one_ends


def test_a_task_that_swallows_its_cancellation_is_cancelled_again():
    async def deaf():
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(5)
        await asyncio.sleep(5)

    async def failing():
        raise ConnectionError

    with pytest.raises(ConnectionError):
        asyncio.run(asyncio.wait_for(until_one_ends(deaf(), failing(), patience=0.01), 2))
