"""Commands that fold a file. Start-up, as measured on an empty file, is taken off."""

import sys
from datetime import UTC, datetime
from functools import cache

import orjson

from benchmarks import meter
from benchmarks.equality import compared, recount, require_equal
from benchmarks.logs import SMALL, SMALL_AND_LONG, kueue_activity
from benchmarks.peers.plain import ADMISSIONS
from benchmarks.report import Result
from tests.support.folding import series

_PARSE = "import orjson, sys\nfor line in open(sys.argv[1], 'rb', 1 << 18): orjson.loads(line)"


@cache
def export_file(rig, size):
    path, log = rig.directory / f"{rig.unique('export')}.jsonl", rig.log(size)
    with path.open("wb") as file:
        file.writelines(each + b"\n" for each in log.listed + log.backlog)
    return path


@cache
def watch_file(rig, size):
    """What `kubectl get --watch` would write, and the series that it must give."""
    live, later = kueue_activity(size, rig.seed)
    events, path = live + later[: size.events], rig.directory / f"{rig.unique('watch')}.jsonl"
    with path.open("wb") as file:
        file.writelines(event.line for event in events)
    return path, recount(map(_as_record, events))


def end_of(log):
    return datetime.fromtimestamp(orjson.loads(log.backlog[-1])["time"] // 1000 + 1, UTC).isoformat()


def replay(rig):
    """`replay FILE`, all built-in metrics: CPU per line"""
    for size in rig.sizes:
        yield _against_parsing(rig, f"{size}, from `kubectl get --watch`", *watch_file(rig, size))
        yield _against_parsing(rig, f"{size}, from `export`", export_file(rig, size), rig.log(size).expected)


def _as_record(event):
    obj = event.object
    return {"type": event.type, "kind": f"/{obj['kind']}", "name": obj["metadata"]["uid"], "object": obj}


def _against_parsing(rig, what, path, expected):
    ours = _cpu(rig, "replay", path)
    require_equal("replay", compared(series(rig.output.read_text())), expected)
    whole, empty = (
        meter.run([sys.executable, "-c", _PARSE, each], rig.output, times=3).cpu for each in (path, "/dev/null")
    )
    with path.open("rb") as file:
        lines = sum(1 for _ in file)
    return Result(what, 1e6 * ours / lines, "µs", "orjson.loads", 1e6 * (whole - empty) / lines)


def _cpu(rig, command, path, *options):
    """A short run is noisy, and cheap to repeat."""
    start_up = _start_up(rig)
    return rig.command(command, path, *options, times=3 if path.stat().st_size < 100 << 20 else 1).cpu - start_up


@cache
def _start_up(rig):
    return rig.command("replay", "/dev/null", times=3).cpu


def past(rig):
    """`replay --at` and `backfill`, against a plain replay

    With one family and a step of a minute, there is next to no output. The cost of output follows from the rest.
    """
    one_family = "--metric-allowlist", ADMISSIONS
    for size in rig.sizes:
        path, log = export_file(rig, size), rig.log(size)
        plain = _cpu(rig, "replay", path)
        at = _cpu(rig, "replay", path, "--at", end_of(log))
        require_equal("replay --at", compared(series(rig.output.read_text())), log.expected)
        yield Result(f"{size}: `--at`, CPU", at, "s", "replay", plain, 1.5)

        quiet = _cpu(rig, "backfill", path, *one_family)
        last_moment, samples = _last_samples(rig.output)
        rig.command("replay", path, "--at", last_moment, *one_family)
        require_equal("backfill", samples, series(rig.output.read_text()))
        yield Result(f"{size}: `backfill` of one family, CPU", quiet, "s", "replay", plain, 1.5)

        everything = _cpu(rig, "backfill", path)
        with rig.output.open("rb") as file:
            lines = sum(1 for _ in file)
        yield Result(f"{size}: `backfill` of all {lines:,} samples, CPU", everything, "s", "replay", plain)

    for command, *options in ("replay", "--at", end_of(rig.log(SMALL_AND_LONG))), ("backfill",):
        short, long = (
            rig.command(command, export_file(rig, size), *options).peak_bytes / 2**20
            for size in (SMALL, SMALL_AND_LONG)
        )
        what = f"`{' '.join([command, *options[:1]])}`, peak memory at {SMALL_AND_LONG.events:,} events"
        yield Result(what, long, "MiB", f"{SMALL.events:,} events", short, 1.3)


def _last_samples(path):
    samples = [line.rsplit(" ", 2) for line in path.read_text().splitlines() if not line.startswith("#")]
    last = max(float(time) for _, _, time in samples)
    values = {name: float(value) for name, value, time in samples if float(time) == last}
    return datetime.fromtimestamp(last, UTC).isoformat(), values
