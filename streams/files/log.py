"""The log in files: whatever kubectl prints, and exports."""

import io
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from isal import igzip

from streams.clock import now_ms
from streams.errors import UserError
from streams.files import ordering
from streams.files.convert import Converter, Exported
from streams.files.dates import Dates
from streams.files.dumps import Dumps
from streams.files.reading import BUFFER_BYTES, STANDARD_STREAM, Foreign, read_documents
from streams.files.spool import Spool
from streams.sequence import codec
from streams.sequence.records import FORMAT, Heartbeat, Record

log = logging.getLogger(__name__)

SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")
_MAX_OPEN_FILES = 100  # Some systems allow a process only 256.


def files_in(path: Path) -> list[Path]:
    """A file itself, or the JSON and YAML files at any depth of a folder. Hidden ones are left out."""
    if path == STANDARD_STREAM or not path.is_dir():
        return [path]
    files = [
        each
        for each in path.rglob("*")
        if each.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and not any(part.startswith(".") for part in each.relative_to(path).parts)
        and each.is_file()
    ]
    if not files:
        raise UserError(f"{path}: the folder has no file whose name ends in {', '.join(SUFFIXES)}")
    return files


def read_records(
    paths: Sequence[Path], converter: Converter, advance: Callable[[int], object] = int, as_of: int | None = None
) -> Iterator[Record]:
    """The records of files and folders, in one order however they are named.

    `advance` is told how many bytes were read. With `as_of`, kubectl's output ends in a heartbeat at that time for
    each of its systems. Unlike a watcher's heartbeats, these name no sources.
    """
    dates = Dates(now_ms(), as_of)
    files = sorted({file for path in paths for file in files_in(path)})
    exports: list[ordering.Export] = []
    outputs: list[Iterator[Record]] = []
    foreign: list[Foreign] = []
    with Spool() as spool:
        for path in files:
            documents = read_documents(path, converter, advance)
            try:
                first = next(documents, ())
            except Foreign as error:
                if path in paths or len(foreign) + 1 == len(files):
                    raise
                foreign.append(error)
                continue
            if type(first) is not Exported:
                documents = _starting_with(first, documents)
                records = dates.in_watch(ordering.lists_sorted(documents, dates, spool, converter.dumps))
                if len(outputs) >= _MAX_OPEN_FILES:
                    records = spool.hold(records)()
                # Taking the first record moves a list to the spool, before the next file is opened.
                outputs.append(chain(list(islice(records, 1)), records))
            elif len(files) > 1 and path != STANDARD_STREAM and path.is_file():
                exports.append(_export_in(path, converter, advance))
            else:
                records = chain(first, chain.from_iterable(documents))
                read = spool.hold(records) if len(files) > 1 else partial(iter, records)
                exports.append(ordering.Export(read, read))
        output = ordering.merged_by_time(outputs)
        output = dates.at_end(output if as_of is None else _ending_at(as_of, output))
        yield from _around(_with_absences(output, converter.dumps), ordering.exports_in_order(exports))
    for warning in dates.warnings():
        log.warning("%s", warning)
    if foreign:
        log.warning("skipped %d files that hold no Kubernetes objects, such as %s", len(foreign), foreign[0])
    if unfolded := converter.unfolded:
        counts = ", ".join(f"{count} {kind}" for kind, count in unfolded.most_common(20))
        log.warning("skipped %d objects of kinds that no metric reads: %s", unfolded.total(), counts)


def _starting_with(first: Sequence[Record], rest: Iterator[Sequence[Record]]) -> Iterator[Sequence[Record]]:
    """Unlike `chain`, this lets go of `first` when it ends, and that may be a large list."""
    yield first
    yield from rest


def _export_in(path: Path, converter: Converter, advance: Callable[[int], object]) -> ordering.Export:
    return ordering.Export(
        read=lambda: chain.from_iterable(read_documents(path, converter, advance)),
        scan=lambda: chain.from_iterable(read_documents(path, converter.plain(), warn=False)),
    )


def _with_absences(records: Iterable[Record], dumps: Dumps) -> Iterator[Record]:
    clock = 0
    for record in records:
        if record.time > clock:
            clock = record.time
        yield record
    for absence in dumps.absences():
        # A dump's newest date may have turned out to be wrong.
        absence.time, absence.since = min(absence.time, clock), min(absence.since, clock)
        yield absence


def _ending_at(time: int, records: Iterable[Record]) -> Iterator[Record]:
    shards = set()
    for record in records:
        shards.add((record.system, record.cluster))
        yield record
    if not shards:
        raise UserError("--as-of says when kubectl's output was taken, and the files hold none")
    for system, cluster in sorted(shards):
        yield Heartbeat(v=FORMAT, cluster=cluster, system=system, time=time)


def _around(output: Iterator[Record], exported: Iterator[Record]) -> Iterator[Record]:
    """Exports stay in one piece: an object from kubectl among a watcher's events could make a change count twice."""
    if first := next(exported, None):
        for record in output:
            if record.time >= first.time:
                output = chain([record], output)
                break
            yield record
        yield first
        yield from exported
    yield from output


def write_records(path: Path, records: Iterable[Record]) -> int:
    """As JSON Lines, by way of `writing`. Returns how many there were."""
    count = 0
    with writing(path) as file:
        for record in records:
            file.write(record_line(record))
            count += 1
    return count


def record_line(record: Record) -> bytes:
    # A body is kept as it was written, which may be on several lines.
    return codec.encode(record).replace(b"\n", b"") + b"\n"


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes its name only when it is whole and on disk. It is compressed if that ends in .gz."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with ExitStack() as stack:
        is_device = path.exists() and not path.is_file()
        file: Any = stack.enter_context(path.open("wb") if is_device else _replacing(path.resolve()))
        if path.suffix == ".gz":
            compressed = igzip.IGzipFile("", "wb", fileobj=file, mtime=0)  # type: ignore[no-untyped-call]
            file = stack.enter_context(io.BufferedWriter(compressed, BUFFER_BYTES))
        yield file


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        file = unfinished.open("wb", BUFFER_BYTES)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            if path.exists():
                unfinished.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
