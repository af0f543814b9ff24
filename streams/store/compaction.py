"""Merging small files, since the number of files decides how long a question takes."""

from streams.store.columns import FileFormat
from streams.store.contents import Contents
from streams.store.manifest import File

FULL_TEXT_BYTES = 96 << 20
"""A file that holds this much is never merged again. It bounds the memory that a merge takes."""
_GROWTH = 4


def appended(contents: Contents, form: FileFormat, files: list[File], new: list[File]) -> list[File]:
    """`files` and then `new`, with the last few merged if it is time. Rows keep their order."""
    start = first_to_merge([file.text_bytes for file in files + new]) if new else None
    if start is None:
        return files + new
    return files[:start] + contents.rewrite(form, files[start:] + new)


def first_to_merge(sizes: list[int]) -> int | None:
    """A file is merged once those after it hold four times as much, or all of them together fill a file.

    So a row is written again only when its file grows fivefold, and each order of size has about four files.
    """
    start, later = None, sizes[-1]
    for index in reversed(range(len(sizes) - 1)):
        if sizes[index] >= FULL_TEXT_BYTES:
            break
        if sizes[index] * _GROWTH <= later or sizes[index] + later >= FULL_TEXT_BYTES:
            start = index
        later += sizes[index]
    return start
