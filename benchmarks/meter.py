"""CPU time and memory, measured from outside and in the same way for every contender."""

import socket
import subprocess
import sys
from time import perf_counter
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

# A child starts with its parent's peak memory, so a small parent stands between it and the harness.
_MEASURE = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    seconds: float
    cpu: float
    peak_bytes: float


def run(command, output, env=None, times=1):
    """The run that took least CPU. Standard output goes to the file `output`."""
    runs = []
    for _ in range(times):
        with output.open("wb") as file:
            wrapped = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
            done = subprocess.run(wrapped, stdout=file, stderr=subprocess.PIPE, text=True, env=env, timeout=7200)
        assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stderr}"
        runs.append(Run(*map(float, done.stderr.splitlines()[-1].split())))
    return min(runs, key=lambda each: each.cpu)


def cpu(pid):
    """Seconds used so far by a process and its children, those that have ended included."""
    return sum(sum(each.cpu_times()[:4]) for each in _family(pid))


def resident(pid):
    """Bytes, of a process and its children."""
    return sum(each.memory_info().rss for each in _family(pid))


def _family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def timed_get(url):
    """Seconds until the last byte, and the body. HTTP/1.0 has no chunks, so the client's share is next to nothing."""
    parts, pieces = urlsplit(url), []
    began = perf_counter()
    with socket.create_connection((parts.hostname, parts.port), timeout=120) as connection:
        connection.sendall(f"GET {parts.path} HTTP/1.0\r\n\r\n".encode())
        while piece := connection.recv(1 << 20):
            pieces.append(piece)
    seconds = perf_counter() - began
    head, _, body = b"".join(pieces).partition(b"\r\n\r\n")
    assert b" 200 " in head[:16], f"{url} answered {head[:100]!r}"
    return seconds, body
