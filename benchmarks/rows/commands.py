"""Every other command, as a user runs it: elapsed time, start-up included."""

import orjson

from benchmarks import meter
from benchmarks.cluster import CONFIG
from benchmarks.equality import compared, require_equal
from benchmarks.peers import plain
from benchmarks.report import Result
from benchmarks.rows.files import end_of, export_file
from tests.support.folding import series
from tests.support.process import eventually


def start_up(rig):
    """Start-up"""
    for command in ["--help"], ["worker", "--help"], ["metrics"], ["topics"], ["replay", "/dev/null"]:
        yield Result(f"`{' '.join(command)}`", rig.command(*command, times=3).seconds, "s")
    yield Result("`config check`", rig.command("config", "check", CONFIG, times=3).seconds, "s")


def commands(rig):
    """Other commands: elapsed time, start-up included"""
    for size in rig.sizes:
        log = rig.log(size)
        for what, seconds in _timings(rig, log, export_file(rig, size)):
            yield Result(f"{what}, {len(log.listed) + len(log.backlog):,} records", seconds, "s")


def _timings(rig, log, path):
    scrape, archive = rig.directory / "scrape.txt", rig.directory / f"{rig.unique('archive')}.jsonl.gz"
    workload = next(filter(plain.is_workload, map(orjson.loads, log.backlog)))["name"].partition("/")[2]

    def timed(command, *args):
        return f"`{command}`", rig.command(command, *args).seconds

    with rig.deployment() as deployment:
        kafka = deployment.options
        yield timed("publish", path, *kafka)
        yield timed("export", *kafka)
        yield "`replay --broker`", rig.command("replay", *kafka).seconds
        rig.output.replace(scrape)
        require_equal("replay --broker", compared(series(scrape.read_text())), log.expected)

        worker = deployment.worker()
        eventually(lambda: worker.metrics() == scrape.read_text(), timeout=300, interval=1)
        yield "/metrics", min(meter.timed_get(f"{worker.url}/metrics")[0] for _ in range(3))
        yield timed("verify", *kafka)
        worker.process.stop()

        yield timed("status", *kafka)
        yield timed("rebuild", *kafka)
        yield timed("trim", *kafka, "--before", end_of(log), "--archive", archive)
    yield timed("usage", path)
    yield timed("explain", next(name for name in log.expected if name.startswith(plain.ADMISSIONS)), path)
    yield timed("history", f"workload/{workload}", path)
    yield timed("check", scrape)
    yield timed("diff", "--values", scrape, scrape)
