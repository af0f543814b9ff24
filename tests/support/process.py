"""Ports, waiting, and running kubefold as a user does.

def test_worker_serves(kubefold, kafka):
    assert kubefold.run("replay", "-", input="").returncode == 0
    port = free_port()
    worker = kubefold.start("worker", "--broker", kafka.address, "--listen", f"127.0.0.1:{port}")
    eventually(lambda: "kueue_" in scrape(f"http://127.0.0.1:{port}/metrics"))
    assert worker.stop() == 0
"""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import urllib3

from streams.local.children import end, spawn
from streams.tls import client_context

ROOT = Path(__file__).parents[2]

_port_claims = []


def free_port():
    """A loopback port that stays this process's own, even while its server is down.

    It lies below the range that the kernel gives to outgoing connections, and other test runs
    respect the claim, which is a name in Linux's abstract socket namespace.
    """
    for port in random.SystemRandom().sample(range(20000, 32000), 200):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0kubefold-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port
    raise RuntimeError("no free port between 20000 and 32000")


def eventually(check, timeout=60, interval=0.1):
    """Call `check` until it holds, and return its result.

    It does not hold while it fails an assertion, raises OSError (a server is not up yet) or returns
    something false. A function that only asserts returns None, so None holds; but not from a lambda,
    which cannot assert, and where None means that something was not found.
    """
    __tracebackhide__ = True
    none_holds = getattr(check, "__name__", "") != "<lambda>"
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = check()
            assert result or (result is None and none_holds), f"still {result!r} after {timeout} s"
            return result
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)


def scrape(url, headers=None, ca=None, timeout=30):
    """The body of a 200 answer, as text. Anything else fails in a way that `eventually` retries."""
    with urllib3.PoolManager(ssl_context=ca and client_context(ca), retries=False, timeout=timeout) as http:
        try:
            response = http.request("GET", url, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(f"{url}: {error}") from None
    assert response.status == 200, f"{url} answered {response.status}: {response.data[:300]!r}"
    return response.data.decode()


class Process:
    """A background process with a process group and a log file of its own. It dies with the test run."""

    def __init__(self, command, log_file, env=None):
        self.command = [str(part) for part in command]
        self.log_file = Path(log_file)
        self._child = spawn(self.command, self.log_file, env)
        self.pid = self._child.pid

    @property
    def returncode(self):
        """None while it runs."""
        return self._child.poll()

    def log(self):
        """Standard output and standard error so far."""
        return self.log_file.read_text(errors="replace")

    def signal(self, number):
        """Signal the whole group, as a terminal does."""
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def pause(self):
        self.signal(signal.SIGSTOP)

    def resume(self):
        self.signal(signal.SIGCONT)

    def wait(self, timeout=60):
        return self._child.wait(timeout)

    def kill(self):
        self.signal(signal.SIGKILL)
        return self.wait()

    def stop(self, timeout=60):
        """Send SIGTERM and return the exit status, which is -9 if it had to be killed after `timeout`."""
        self.resume()
        end(self._child, timeout)
        return self.returncode


class Server:
    """A command that can be killed and started again. `ready` returns something true once it serves."""

    def __init__(self, command, log_file, ready):
        self.command = command
        self.log_file = log_file
        self.process = None
        self._ready = ready

    def start(self):
        """Start it unless it runs, and wait until it is ready."""
        if not self.process or self.process.returncode is not None:
            self.process = Process(self.command, self.log_file)
        try:
            eventually(self._check_ready, timeout=180)
        except BaseException as error:
            self.kill()
            error.add_note(f"{self.log_file} ends:\n{self.process.log()[-4000:]}")
            raise
        return self

    def kill(self):
        if self.process:
            self.process.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def _check_ready(self):
        if self.process.returncode is not None:
            raise RuntimeError(f"{self.command[0]} exited with status {self.process.returncode}")
        assert self._ready()


class Kubefold:
    """Runs this checkout's command line. `env` is added to the environment.

    The user's own kubeconfig, data directory and KUBEFOLD_ settings are out of its sight.
    """

    def __init__(self, directory, python=sys.executable):
        self.python = python
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.processes = []
        self.env = {}  # for every command

    def run(self, *args, input=None, env=None, timeout=180, text=None, cwd=None):
        """Run to the end. Output is text, unless `input` is bytes or `text` is False."""
        if text is None:
            text = not isinstance(input, bytes)
        return subprocess.run(
            self._command(args),
            input=input or ("" if text else b""),
            env=self._environment(env),
            cwd=cwd,
            timeout=timeout,
            capture_output=True,
            encoding="utf-8" if text else None,
        )

    def start(self, *args, env=None):
        log_file = self.directory / f"{len(self.processes)}-{args[0]}.log"
        self.processes.append(Process(self._command(args), log_file, self._environment(env)))
        return self.processes[-1]

    def logs(self):
        """The end of every background process's log."""
        return "\n".join(
            f"$ kubefold {' '.join(each.command[3:])}  (exit {each.returncode})\n{each.log()[-6000:]}"
            for each in self.processes
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()

    def _command(self, args):
        return [self.python, "-m", "streams", *map(str, args)]

    def _environment(self, env):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("KUBEFOLD_", "KUBERNETES_"))}
        private = {
            "PYTHONPATH": ROOT,
            "PYTHONUNBUFFERED": 1,
            "KUBECONFIG": self.directory / "no-kubeconfig",
            "XDG_DATA_HOME": self.directory / "data",
            "XDG_STATE_HOME": self.directory / "state",
        }
        return {name: str(value) for name, value in (inherited | private | self.env | (env or {})).items()}
