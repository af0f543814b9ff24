import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.local.children import end, spawn
from tests.support import eventually


def test_a_child_outlives_the_thread_that_asked_for_it(tmp_path):
    log = tmp_path / "log"

    def start():
        child = spawn(["sh", "-c", "echo up; exec sleep 60"], log)
        eventually(log.read_text)
        return child

    with ThreadPoolExecutor() as pool:
        child = pool.submit(start).result()
    with pytest.raises(subprocess.TimeoutExpired):
        child.wait(0.5)
    end(child, grace=30)
    assert child.returncode == -signal.SIGTERM


def test_a_child_that_ignores_sigterm_is_killed(tmp_path):
    child = spawn(["sh", "-c", "trap '' TERM; echo up; exec sleep 60"], tmp_path / "log")
    eventually((tmp_path / "log").read_text)
    end(child, grace=0.1)
    assert child.returncode == -signal.SIGKILL
