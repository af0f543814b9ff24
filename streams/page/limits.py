"""Bounds on the questions that are answered at once, and on the time and memory of each."""

import asyncio
import logging
import multiprocessing.util
import resource
import signal
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from time import monotonic
from traceback import format_exc

import msgspec

from streams.errors import UserError
from streams.page.protocol import Refusal

log = logging.getLogger(__name__)

MAX_ANSWER_BYTES = 64 << 20
_LONGEST_SOCKET_FOLDER = 70  # A socket's whole path may have only 107 bytes.
_ASK_FOR_LESS = "ask about a shorter time, one namespace, or fewer groups"


@dataclass(frozen=True)
class Limits:
    running: int = 2
    waiting: int = 16  # One view asks about five questions.
    seconds: float = 30  # with the wait for a turn
    memory: int = 1 << 30  # of each question


class Turns:
    def __init__(self, limits: Limits) -> None:
        self._limits, self._running, self._present = limits, asyncio.Semaphore(limits.running), 0

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        if self._present >= self._limits.running + self._limits.waiting:
            raise Refusal(429, "too many questions are being answered: try again in a moment")
        self._present += 1
        try:
            async with asyncio.timeout(self._limits.seconds), self._running:
                yield
        except TimeoutError:
            raise Refusal(422, f"there was no answer within {self._limits.seconds:g} s: {_ASK_FOR_LESS}") from None
        finally:
            self._present -= 1


class Children:
    """Answers each question in a process of its own, which can be killed, and whose memory is capped.

    The processes are forked from one that has imported `modules` and done nothing else, so they start at once.
    """

    def __init__(self, limits: Limits, modules: Sequence[str]) -> None:
        self._limits, self._turns = limits, Turns(limits)
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(list(modules))
        if len(usual := tempfile.gettempdir()) > _LONGEST_SOCKET_FOLDER:
            tempfile.tempdir = "/tmp"
            multiprocessing.util.get_temp_dir()  # It is made once, and the fork server's socket goes there.
            tempfile.tempdir = usual

    async def answer(self, question: Callable[[], object]) -> bytes:
        """What `question` returns, as JSON. It is pickled."""
        deadline = monotonic() + self._limits.seconds
        async with self._turns.take():
            answer = await asyncio.to_thread(self._run, question, deadline)
        if isinstance(answer, bytes):
            return answer
        if isinstance(answer, str):
            # The cause could name what the caller may not see.
            log.error("a question failed: %s", answer)
            raise Refusal(500, "the question failed: the server's log says why")
        raise answer

    def _run(self, question: Callable[[], object], deadline: float) -> bytes | str | Refusal:
        ours, theirs = self._context.Pipe(duplex=False)
        # A child that is killed cannot remove its own temporary files.
        with tempfile.TemporaryDirectory(prefix="kubefold-question-") as scratch, ours:
            child = self._context.Process(target=_answer, args=(question, self._limits, scratch, theirs), daemon=True)
            with theirs:
                child.start()
            try:
                if not ours.poll(deadline - monotonic()):
                    raise TimeoutError
                answer: bytes | str | Refusal = ours.recv()
                return answer
            except EOFError:
                return Refusal(422, f"the question was killed, most likely for lack of memory: {_ASK_FOR_LESS}")
            finally:
                child.kill()
                child.join()


def _answer(question: Callable[[], object], limits: Limits, scratch: str, pipe: Connection) -> None:
    """In the child. It sends the answer, a refusal, or the traceback of a fault."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_DATA, (limits.memory, limits.memory))
    signal.alarm(int(limits.seconds) + 5)  # in case the server is gone
    tempfile.tempdir = scratch
    answer: bytes | str | Refusal
    try:
        answer = msgspec.json.encode(question())
        if len(answer) > MAX_ANSWER_BYTES:
            answer = Refusal(422, f"the answer is over {MAX_ANSWER_BYTES >> 20} MiB: {_ASK_FOR_LESS}")
    except MemoryError:
        answer = Refusal(422, f"the question needs more than {limits.memory >> 20} MiB of memory: {_ASK_FOR_LESS}")
    except UserError as error:
        answer = Refusal(400, str(error))
    except Refusal as refusal:
        answer = refusal
    except Exception:
        answer = format_exc()
    pipe.send(answer)
