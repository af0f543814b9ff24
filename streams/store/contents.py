"""The files of one manifest, opened with DuckDB, and the new files that the next manifest will name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from crc32c import crc32c

from streams.store.columns import FileFormat
from streams.store.location import Folder
from streams.store.manifest import File, Manifest, new_path
from streams.store.scratch import scratch_folder
from streams.store.store import Store, StoreUnavailable
from streams.tables.loading import connect

FROM_FILES = "FROM read_parquet($files, hive_partitioning = false)"
_NOT_OF_FILES = duckdb.BinderException, duckdb.CatalogException, duckdb.InterruptException, duckdb.OutOfMemoryException


class Contents:
    """Get one from `opened`. Changes to `manifest`, and files that are written, stay private until `commit`."""

    def __init__(self, store: Store, manifest: Manifest, scratch: Path, db: duckdb.DuckDBPyConnection) -> None:
        self.store, self.manifest, self.scratch, self.db = store, manifest, scratch, db
        self._unsaved: dict[str, Path] = {}
        self._size_checked: set[File] = set()

    def addresses(self, files: Iterable[File], *, whole: bool = True) -> list[str]:
        """What DuckDB is to open, once the files have been checked. Checksums are worth it for files read `whole`."""
        found = []
        for file in files:
            if file.path in self._unsaved:
                found.append(Folder(self.scratch).address(self._unsaved[file.path].name))
                continue
            if whole or file not in self._size_checked:
                self.store.check(file, whole=whole)
                self._size_checked.add(file)
            found.append(self.store.location.address(file.path))
        return found

    def rows(self, query: str, files: Sequence[File], *, whole: bool = True, **parameters: Any) -> Iterator[Any]:
        """A few at a time. The query reads `FROM_FILES`."""
        if files:
            with self.db.cursor() as cursor:
                cursor.execute(query, {**parameters, "files": self.addresses(files, whole=whole)})
                while rows := cursor.fetchmany(256):
                    yield from rows

    def write(
        self, form: FileFormat, query: str, parameters: Mapping[str, Any], text_bytes: int, *, is_open: bool = False
    ) -> list[File]:
        """A new file with the query's rows, or none if there are no rows."""
        path = new_path(form.folder, self.manifest.number + 1, is_open=is_open)
        local = self.scratch / Path(path).name
        options = ", ".join(filter(None, ("FORMAT parquet, PARQUET_VERSION v2, COMPRESSION zstd", form.options)))
        self.db.execute(f"COPY ({query} {form.order}) TO $target ({options})", {**parameters, "target": str(local)})
        address = Folder(self.scratch).address(local.name)
        ((rows, since, until, first, last),) = self.db.execute(
            f"SELECT count(*), {form.bounds} {FROM_FILES}", {"files": address}
        ).fetchall()
        if not rows:
            local.unlink()
            return []
        self._unsaved[path] = local
        data = local.read_bytes()
        return [File(path, len(data), crc32c(data), rows, text_bytes, since, until, first, last, is_open)]

    def write_lines(self, form: FileFormat, lines: Path, *, is_open: bool = False) -> list[File]:
        address = Folder(lines.parent).address(lines.name)
        return self.write(form, form.from_lines, {"path": address}, lines.stat().st_size, is_open=is_open)

    def rewrite(self, form: FileFormat, files: Sequence[File], where: str = "true", **parameters: Any) -> list[File]:
        """One file in place of some, with those of their rows that meet a condition."""
        parameters["files"] = self.addresses(files)
        return self.write(form, f"{FROM_FILES} WHERE {where}", parameters, sum(file.text_bytes for file in files))

    def commit(self) -> None:
        """If this fails, open the store again."""
        new = {file.path: self._unsaved[file.path] for file in self.manifest.files() if file.path in self._unsaved}
        self.manifest.number += 1
        self.store.commit(self.manifest, new)
        self.store.confirm(self.manifest)
        self._size_checked.clear()
        while self._unsaved:
            self._unsaved.popitem()[1].unlink()

    def name_damage(self) -> None:
        """DuckDB does not always say which file it could not read."""
        for file in self._size_checked:
            self.store.check(file)


@contextmanager
def opened(store: Store, manifest: Manifest | None = None) -> Iterator[Contents]:
    """Of the newest manifest, unless one is given."""
    manifest = manifest or store.newest()
    with scratch_folder() as scratch, connect(str(scratch)) as db:
        store.location.register(db)
        contents = Contents(store, manifest, scratch, db)
        try:
            yield contents
        except _NOT_OF_FILES:
            raise
        except duckdb.Error as error:
            contents.name_damage()
            if isinstance(error, duckdb.IOException) or type(error) is duckdb.Error:
                raise StoreUnavailable(f"cannot use the store {store.url}: {str(error).splitlines()[0]}") from None
            raise
