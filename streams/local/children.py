"""Child processes that never outlive their parent."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path

# Runs in the child and then becomes the command. `preexec_fn` could deadlock a parent that has threads.
_DIE_WITH_PARENT = """
import ctypes, os, signal, sys
PR_SET_PDEATHSIG = 1
if sys.platform == "linux":
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
if os.getppid() == int(sys.argv[1]):
    os.execvp(sys.argv[2], sys.argv[2:])
"""


def spawn(command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """Start `command`, appending its output to `log`. On Linux it dies with this process, even by kill -9.

    The child has a session of its own, so Ctrl-C reaches only the parent, which stops things in order.
    """
    started: Future[subprocess.Popen[bytes]] = Future()

    def start_and_outlive() -> None:
        try:
            with log.open("ab") as output:
                child = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _DIE_WITH_PARENT, str(os.getpid()), *command],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=env,
                    start_new_session=True,
                )
        except Exception as error:
            started.set_exception(error)
        else:
            started.set_result(child)
            child.wait()

    # Linux sends the signal when the *thread* that forked ends, and the caller's may end at any time.
    threading.Thread(target=start_and_outlive, name=f"parent of {Path(command[0]).name}", daemon=True).start()
    return started.result()


def end(child: subprocess.Popen[bytes], grace: float) -> None:
    """Send SIGTERM, and SIGKILL after `grace` seconds or a further Ctrl-C. Returns once the child is gone."""
    try:
        child.send_signal(signal.SIGTERM)
        child.wait(grace)
    except subprocess.TimeoutExpired:
        pass
    finally:
        child.kill()
        child.wait()
