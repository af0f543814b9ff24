"""The log in files: whatever kubectl prints, and exports."""

import codecs
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from streams.errors import UserError
from streams.files.convert import Converter
from streams.files.documents import MAX_DOCUMENT_BYTES, Fault, Unfinished, json_documents
from streams.sequence import codec
from streams.sequence.records import Record

log = logging.getLogger(__name__)

STANDARD_STREAM = Path("-")
_BUFFER_BYTES = 256 << 10
_GzipDataError: Any = isal_zlib.error  # Its stubs declare an instance.


def read_records(
    paths: Iterable[Path], converter: Converter, advance: Callable[[int], object] = int
) -> Iterator[Record]:
    """File after file. `advance` is told how many bytes were read."""
    for path in paths:
        name = "standard input" if path == STANDARD_STREAM else path
        try:
            with _lines(path, advance) as lines:
                yield from _records(lines, converter)
        except Unfinished as cut:
            log.warning("%s, line %d: %s", name, cut.line, cut)
        except Fault as fault:
            raise UserError(f"{name}, line {fault.line}: {fault}") from None
        except (EOFError, igzip.BadGzipFile, _GzipDataError) as error:
            raise UserError(f"{name}: the gzip data is damaged or incomplete ({error})") from None
        except UnicodeError as error:
            raise UserError(f"{name}: the text cannot be decoded ({error}): save the file as UTF-8") from None
        while converter.watch_errors:
            message, _ = converter.watch_errors.popitem()
            log.warning("%s: the API server broke off the watch with %s, so changes may be missing", name, message)
    if unfolded := converter.unfolded:
        counts = ", ".join(f"{count} {kind}" for kind, count in unfolded.most_common(20))
        log.warning("skipped %d objects of kinds that no metric reads: %s", unfolded.total(), counts)


def _records(lines: Iterator[bytes], converter: Converter) -> Iterator[Record]:
    blank, first = 0, b""
    for first in lines:
        if not first.isspace():
            break
        blank += 1
    if not first.strip():
        raise Unfinished(1, "the file is empty")
    lines = chain((b"\n" for _ in range(blank)), [first], lines)
    if first.lstrip().startswith((b"{", b"[")):
        return json_documents(lines, converter.read)
    from streams.files.yaml_documents import yaml_documents

    return yaml_documents(lines, converter.read)


class _Counting(io.RawIOBase):
    def __init__(self, file: Any, advance: Callable[[int], object]) -> None:
        self._file, self._advance = file, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        self._advance(size)
        return size


@contextmanager
def _lines(path: Path, advance: Callable[[int], object]) -> Iterator[Iterator[bytes]]:
    """In UTF-8. Windows PowerShell redirects output as UTF-16."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD_STREAM else stack.enter_context(path.open("rb"))
        stream: Any = io.BufferedReader(_Counting(file, advance), _BUFFER_BYTES)
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(igzip.IGzipFile(fileobj=stream), _BUFFER_BYTES)  # type: ignore[no-untyped-call]
        encoding = json.detect_encoding(stream.peek(4)[:4])
        if encoding == "utf-8-sig":
            stream.read(len(codecs.BOM_UTF8))
        if encoding.startswith("utf-8"):
            yield iter(partial(stream.readline, MAX_DOCUMENT_BYTES + 1), b"")
        else:
            text = io.TextIOWrapper(stream, encoding)
            yield map(str.encode, iter(partial(text.readline, MAX_DOCUMENT_BYTES + 1), ""))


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
            file = stack.enter_context(io.BufferedWriter(compressed, _BUFFER_BYTES))
        yield file


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        file = unfinished.open("wb", _BUFFER_BYTES)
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
