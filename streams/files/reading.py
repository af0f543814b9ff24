"""Reading one file: whatever kubectl prints, or an export."""

import codecs
import io
import json
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib

from streams.errors import UserError
from streams.files.convert import Converter
from streams.files.documents import MAX_DOCUMENT_BYTES, Fault, NotKubernetes, Unfinished, json_documents
from streams.sequence.records import Record

log = logging.getLogger(__name__)

STANDARD_STREAM = Path("-")
BUFFER_BYTES = 256 << 10
_GzipDataError: Any = isal_zlib.error  # Its stubs declare an instance.


class Foreign(UserError):
    """The file does not begin with anything of Kubernetes or kubefold."""


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


def read_documents(
    path: Path, converter: Converter, advance: Callable[[int], object] = int, *, warn: bool = True
) -> Iterator[Sequence[Record]]:
    """The records of each document that has any. `advance` is told how many bytes were read."""
    name, begun = name_of(path), False
    try:
        with _lines(path, advance) as lines:
            for records in _documents(lines, converter):
                begun = True
                if records:
                    yield records
                while converter.watch_errors:
                    message = converter.watch_errors.pop()
                    if warn:
                        log.warning(
                            "%s: the API server broke off the watch with %s, so changes may be missing", name, message
                        )
    except Unfinished as cut:
        if warn:
            log.warning("%s, line %d: %s", name, cut.line, cut)
    except Fault as fault:
        error_type = Foreign if fault.foreign and not begun else UserError
        raise error_type(f"{name}, line {fault.line}: {fault}") from None
    except (EOFError, igzip.BadGzipFile, _GzipDataError) as error:
        raise UserError(f"{name}: the gzip data is damaged or incomplete ({error})") from None
    except UnicodeError as error:
        raise UserError(f"{name}: the text cannot be decoded ({error}): save the file as UTF-8") from None


def _documents(lines: Iterator[bytes], converter: Converter) -> Iterator[Sequence[Record]]:
    blank, first = 0, b""
    for first in lines:
        if not first.isspace():
            break
        blank += 1
    if not first.strip():
        raise Unfinished(1, "the file is empty")
    if first.startswith((b"Name: ", b"Name:\t")):
        cause = "this is the output of `kubectl describe`, which leaves fields out: use `kubectl get -o yaml`"
        raise Fault(blank + 1, NotKubernetes(cause))
    if first.startswith((b"NAME ", b"NAMESPACE ", b"EVENT ")):
        raise Fault(blank + 1, NotKubernetes("this is one of kubectl's tables: use `kubectl get -o yaml`"))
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
        stream: Any = io.BufferedReader(_Counting(file, advance), BUFFER_BYTES)
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(igzip.IGzipFile(fileobj=stream), BUFFER_BYTES)  # type: ignore[no-untyped-call]
        encoding = json.detect_encoding(stream.peek(4)[:4])
        if encoding == "utf-8-sig":
            stream.read(len(codecs.BOM_UTF8))
        if encoding.startswith("utf-8"):
            yield iter(partial(stream.readline, MAX_DOCUMENT_BYTES + 1), b"")
        else:
            text = io.TextIOWrapper(stream, encoding)
            yield map(str.encode, iter(partial(text.readline, MAX_DOCUMENT_BYTES + 1), ""))
