"""A process with a pulse, and the worker's end of it."""

import asyncio
import signal
import sys
from subprocess import PIPE

import pytest

from streams.worker import pulse

CHILD = """
import asyncio, os, signal, time
from streams.worker import pulse

async def main():
    pulse.PATIENCE_SECONDS = 1
    task = asyncio.create_task(pulse.Pulse(lambda: "katib/4").follow_loop(lambda: {size}))
    await asyncio.sleep(0.2)
    {work}

asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("size", "work", "ending"),
    [
        (0, "while True: pass", (pulse.HUNG, "katib/4")),
        (0, "os.kill(os.getpid(), signal.SIGSTOP)", (-signal.SIGKILL, "")),
        (10**6, "time.sleep(1.5); os._exit(0)", (0, "")),
    ],
    ids=["an endless loop", "frozen", "busy with a large state"],
)
def test_a_process_is_ended_only_if_it_hangs(size, work, ending, monkeypatch):
    monkeypatch.setattr(pulse, "PATIENCE_SECONDS", 2 if "SIGSTOP" in work else 60)

    async def run():
        script = CHILD.format(size=size, work=work)
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", script, stdout=PIPE)
        words = await pulse.last_words(process)
        return await process.wait(), words

    assert asyncio.run(run()) == ending
