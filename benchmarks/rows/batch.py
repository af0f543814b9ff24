"""Commands that go through a whole log: against the last release, and on one core against all."""

import os
import subprocess
import sys

from benchmarks import meter
from benchmarks.equality import compared, require_equal
from benchmarks.logs import SMALL
from benchmarks.report import Result
from benchmarks.rows.files import watch_file
from tests.support.folding import series
from tests.support.process import ROOT

_RELEASE = "9a88978"


def release(rig):
    """Against release 0.1.0: elapsed time, start-up included

    Each publishes the same output of `kubectl get --watch` to topics of its own, and replays those.
    """
    tree = rig.directory / "release"
    if subprocess.run(["git", "-C", ROOT, "archive", "-o", f"{tree}.tar", _RELEASE, "streams"]).returncode:
        yield Result("`publish`", None, against=f"this clone lacks commit {_RELEASE}")
        return
    tree.mkdir()
    subprocess.run(["tar", "-xf", f"{tree}.tar", "-C", tree], check=True)
    for size in rig.sizes:
        path, expected = watch_file(rig, size)
        ours, theirs = (_publish_and_replay(rig, code, path, expected) for code in (ROOT, tree))
        yield Result(f"{size}: `publish`", ours[0], "s", "0.1.0", theirs[0], 0.5)
        yield Result(f"{size}: `replay --broker`", ours[1], "s", "0.1.0", theirs[1], 0.7)


def _publish_and_replay(rig, code, path, expected):
    def seconds(*args):
        command = [sys.executable, "-P", "-m", "streams", *args, *deployment.options]
        return meter.run(command, rig.output, rig.environment | {"PYTHONPATH": str(code)}).seconds

    with rig.deployment() as deployment:
        seconds("replay")  # It compiles the code.
        both = seconds("publish", path), seconds("replay")
    require_equal(str(code), compared(series(rig.output.read_text())), expected)
    return both


def cores(rig):
    """Eight clusters, on all cores against one: elapsed time"""
    allowed = os.sched_getaffinity(0)

    def timed(*args):
        for chosen in allowed, {min(allowed)}:
            os.sched_setaffinity(0, chosen)  # The command inherits it.
            try:
                yield rig.command(*(str(each).format(len(chosen)) for each in args), *deployment.options).seconds
            finally:
                os.sched_setaffinity(0, allowed)

    def result(command, *args):
        many, one = timed(command, *args)
        return Result(f"`{command}` on {len(allowed)} cores", many, "s", "one core", one, 0.6)

    with rig.deployment() as deployment:
        deployment.append({name: log.listed + log.backlog for name, log in rig.clusters(SMALL, 8).items()})
        yield result("rebuild")
        yield result("archive", "--once", "--store", rig.directory / f"{rig.unique('store')}-on-{{}}")
        deployment.await_served(deployment.worker())
        yield result("verify")
