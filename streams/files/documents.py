"""A file's lines as JSON documents, however they are laid out."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

from streams.sequence.codec import MAX_NESTING

MAX_DOCUMENT_BYTES = 1 << 30  # a list is one document
TOO_DEEP = f"nested deeper than {MAX_NESTING} levels"

_split = msgspec.json.Decoder(msgspec.Raw).decode_lines
_OPENS_A_LIST = re.compile(rb'\s*\[|(?:(?!"name").){0,4096}?"items"\s*:', re.DOTALL)
T = TypeVar("T")


class NotKubernetes(ValueError):
    """A document is about something else."""


class Fault(Exception):
    """Something is wrong at a line of a file."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(cause)
        self.line, self.foreign = line, isinstance(cause, NotKubernetes)


class Unfinished(Fault):
    """The file stops early, but what it has so far is sound."""


class CutShort(Unfinished):
    """The file ends inside its last event, as it does when kubectl is interrupted."""

    def __init__(self, line: int) -> None:
        super().__init__(line, "the last event is cut short, and is left out")


class BadItem(ValueError):
    """Something is wrong with one item of a list."""

    def __init__(self, index: int, body: bytes, cause: object) -> None:
        super().__init__(f"item {index + 1}: {cause}")
        self.index, self.body = index, body


def too_large(line: int) -> Fault:
    return Fault(line, f"a document is over the limit of {MAX_DOCUMENT_BYTES >> 30} GiB: list fewer objects at a time")


def json_documents(lines: Iterable[bytes], read: Callable[[bytes], T]) -> Iterator[T]:
    """What `read` makes of each document. It must raise msgspec's DecodeError for text that is not one document."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if len(line) > MAX_DOCUMENT_BYTES:
            raise too_large(number)
        try:
            made = read(line)
        except ValueError as error:
            if type(error) not in (msgspec.DecodeError, UnicodeDecodeError):
                raise _located(error, number, line) from None
        else:
            yield made
            continue
        for start, text in _gather(number, line, numbered):
            try:
                yield read(text)
            except ValueError as error:
                raise _located(error, start, text) from None


def _located(error: ValueError, start: int, text: bytes) -> Fault:
    if isinstance(error, UnicodeDecodeError):
        return Fault(start + text.count(b"\n", 0, error.start), "the text is not UTF-8: save the file as UTF-8")
    offset = text.find(error.body[-4096:]) if isinstance(error, BadItem) else 0
    return Fault(start + text.count(b"\n", 0, max(offset, 0)), error)


def _gather(start: int, first: bytes, rest: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """For a line that holds part of a document, or several: each whole document, with its first line."""
    text = bytearray(first)
    indent = first[: len(first) - len(first.lstrip())]
    inner = (indent + b" ", indent + b"\t")
    found, wasted = _parse(start, text), 0
    if found is None:
        for _, line in rest:
            text += line
            if len(text) > MAX_DOCUMENT_BYTES:
                raise too_large(start)
            # In JSON without indentation any line may be the last: the limit on `wasted` keeps the cost linear.
            if not line.startswith(inner) and line.rstrip().endswith((b"}", b"]")) and wasted < 4 * len(text):
                if (found := _parse(start, text)) is not None:
                    break
                wasted += len(text)
        else:
            found = _parse(start, text)
    if found is None:
        one_event = first.strip() == b"{" or b"\n" not in text.rstrip()
        if one_event and first.lstrip().startswith(b"{") and not _OPENS_A_LIST.match(text):
            raise CutShort(start)
        raise Fault(start, "the JSON that starts here never ends: the file is incomplete")
    offset = 0
    while found:
        document = found.pop()
        begin = text.find(document[:1], offset)
        start += text.count(b"\n", offset, begin)
        offset = begin + len(document)
        if not found:
            text.clear()  # A big list need not be in memory twice.
        yield start, document
        start += document.count(b"\n")


def _parse(start: int, text: bytearray) -> list[bytes] | None:
    """The documents in reverse order, or None if the text stops inside one."""
    end = len(text)
    while end and text[end - 1] in b" \t\r\n":
        end -= 1
    try:
        with memoryview(text) as view, view[:end] as trimmed:
            return [bytes(document) for document in reversed(_split(trimmed))]
    except RecursionError:
        raise Fault(start, TOO_DEEP) from None
    except msgspec.DecodeError as error:
        place = re.search(r"(?:JSON is malformed: )?(.*) \(byte (\d+)\)", str(error))
        if place is None:
            return None
        offset = int(place[2])
        if text.startswith(b"\n{", offset - 1):
            raise Fault(start, "the JSON that starts here is cut short, and more follows it") from None
        raise Fault(start + text.count(b"\n", 0, max(offset - 1, 0)), f"not valid JSON: {place[1]}") from None
