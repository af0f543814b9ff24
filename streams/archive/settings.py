"""What the user has chosen. It is apart from the archiver, so that a process can name it without loading DuckDB."""

from typing import NamedTuple


class Settings(NamedTuple):
    """In milliseconds."""

    interval: int
    keep_in_kafka: int | None = None
    keep: int | None = None
