"""Where a store's files are. A folder is here, and a bucket in `bucket`."""

import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from uuid import uuid4

from streams.errors import UserError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

PARTIAL = ".partial"


class Location(Protocol):
    """Paths are relative. Failures are OSErrors."""

    def create(self, path: str, source: Path) -> None:
        """Returns once the copy is whole and durable. Raises FileExistsError if the name is taken."""

    def read(self, path: str) -> Iterator[bytes]: ...

    def size(self, path: str) -> int: ...

    def list(self, folder: str) -> dict[str, float]:
        """Every path in it, at any depth, with its modification time in seconds."""

    def delete(self, path: str) -> None: ...

    def address(self, path: str) -> str:
        """What DuckDB is to open."""

    def register(self, db: "DuckDBPyConnection") -> None:
        """Let DuckDB open such addresses."""


def location_of(url: str) -> Location:
    if "://" not in url:
        return Folder(Path(url))
    if url.startswith("file://"):
        from urllib.parse import unquote, urlsplit

        parts = urlsplit(url)
        if parts.netloc not in ("", "localhost"):
            raise UserError(f"{url} names a host: write file:///PATH, or just the path")
        return Folder(Path(unquote(parts.path)))
    from streams.store.bucket import Bucket

    return Bucket(url)


class Folder:
    """obstore's own folder never calls fsync, and Kafka is trimmed on the word that files are on disk."""

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()

    def create(self, path: str, source: Path) -> None:
        target = self._root / path
        _make_folder(self._root, 0o700)  # It holds every team's objects.
        _make_folder(target.parent)
        partial = target.with_name(f".{uuid4().hex}{PARTIAL}")
        try:
            shutil.copyfile(source, partial)
            _sync(partial)
            os.link(partial, target)  # Unlike a rename, this fails if the name is taken.
        finally:
            partial.unlink(missing_ok=True)
        _sync(target.parent)

    def read(self, path: str) -> Iterator[bytes]:
        with (self._root / path).open("rb") as file:
            while piece := file.read(1 << 20):
                yield piece

    def size(self, path: str) -> int:
        return (self._root / path).stat().st_size

    def list(self, folder: str) -> dict[str, float]:
        found: dict[str, float] = {}
        try:
            entries = list(os.scandir(self._root / folder))
        except FileNotFoundError:
            return found
        for entry in entries:
            path = f"{folder}/{entry.name}"
            try:
                found.update(self.list(path) if entry.is_dir() else {path: entry.stat().st_mtime})
            except FileNotFoundError:
                continue  # A writer has just removed it.
        return found

    def delete(self, path: str) -> None:
        (self._root / path).unlink(missing_ok=True)

    def address(self, path: str) -> str:
        return glob.escape(str(self._root / path))  # DuckDB takes every name for a pattern.

    def register(self, db: "DuckDBPyConnection") -> None:
        pass


def _make_folder(folder: Path, mode: int = 0o777) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        _sync(folder.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
