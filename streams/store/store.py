"""A store as a sequence of manifests: reading the newest, adding the next, and deleting what none needs."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec
from crc32c import crc32c

from streams.errors import UserError
from streams.sequence import codec
from streams.store.location import PARTIAL, location_of
from streams.store.manifest import (
    MANIFESTS,
    OPEN_SUFFIX,
    RECORDS,
    SNAPSHOTS,
    TABLES,
    File,
    Manifest,
    manifest_path,
    number_of,
)

GRACE_SECONDS = 86_400
"""How long a reader or a backup can go on using the files of a manifest that has been replaced."""
OPEN_GRACE_SECONDS = 3600
"""The same for the files of open rows. Each commit may replace them all, so a day's worth could outgrow the store."""


class StoreUnavailable(UserError):
    """The disk or the bucket has failed, and may recover."""


class Overtaken(UserError):
    """Another writer has added a manifest."""


class DamagedFile(UserError):
    def __init__(self, url: str, path: str, what: str) -> None:
        self.can_be_made_again = path.startswith((SNAPSHOTS, TABLES))
        remake = "`kubefold archive --store URL --remake` makes it again from the records"
        remedy = remake if self.can_be_made_again else "restore it from a backup"
        super().__init__(f"{url.rstrip('/')}/{path} {what}; {remedy}")


class Store:
    def __init__(self, url: str) -> None:
        self.url = url
        self.location = location_of(url)
        self._sound: set[str] = set()  # the files whose checksums were right

    def newest(self) -> Manifest:
        manifest = self.newest_or_empty()
        if not manifest.number:
            raise UserError(f"there is no store at {self.url}: check --store, or make one with `kubefold archive`")
        return manifest

    def newest_or_empty(self) -> Manifest:
        if number := self.newest_number():
            return self._manifest(number)
        # A writer that began anew would take these files for garbage.
        if max(self._numbered(RECORDS).values(), default=0) > 1 and not self.newest_number():
            raise UserError(f"the store {self.url} has records but no {MANIFESTS}/: restore that folder from a backup")
        return Manifest(v=1)

    def newest_number(self) -> int:
        return max(self._numbered(MANIFESTS).values(), default=0)

    def commit(self, manifest: Manifest, new_files: Mapping[str, Path]) -> None:
        """Make `manifest` the newest. Readers see all of it or none, at whichever step this is stopped."""
        with self._explaining("write to"), NamedTemporaryFile() as local:
            text = msgspec.json.encode(manifest)
            local.write(text)
            local.flush()
            # 1. The files. No manifest names them yet.
            try:
                for path, source in new_files.items():
                    with suppress(FileExistsError):  # The name is random, so this was our own first try.
                        self.location.create(path, source)
            except OSError:
                self._withdraw(new_files)  # Or each try would leave a full disk fuller.
                raise
            # 2. The manifest, only if its number is free. A request that was repeated finds its own first try.
            path = manifest_path(manifest.number)
            try:
                self.location.create(path, Path(local.name))
            except FileExistsError:
                if b"".join(self.location.read(path)) != text:
                    self._withdraw(new_files)
                    raise self._overtaken() from None
            except OSError as error:
                # After any other failure the manifest may have arrived, and then it needs the files.
                if error.errno in (errno.ENOSPC, errno.EDQUOT) and self.newest_number() < manifest.number:
                    self._withdraw(new_files)
                raise
            if manifest.number == 1:
                self._require_exclusive_writes(path, Path(local.name))
        self._sound = {file.path for file in manifest.files()} & self._sound.union(new_files)

    def confirm(self, manifest: Manifest) -> None:
        """A number is also free once its manifest has been deleted, which a writer that stalled for a day can meet."""
        if self.newest_number() != manifest.number:
            raise self._overtaken()

    def check(self, file: File, *, whole: bool = True) -> None:
        """Refuse a file that is missing or has the wrong size or, if it is to be read `whole`, the wrong checksum."""
        if file.path in self._sound:
            return
        with self._explaining("read"):
            try:
                if whole:
                    size = checksum = 0
                    for piece in self.location.read(file.path):
                        size, checksum = size + len(piece), crc32c(piece, checksum)
                else:
                    size, checksum = self.location.size(file.path), file.crc32c
            except FileNotFoundError:
                raise DamagedFile(self.url, file.path, "is missing") from None
        if size != file.bytes:
            raise DamagedFile(self.url, file.path, f"is damaged: it has {size:,} bytes, not {file.bytes:,}")
        if checksum != file.crc32c:
            raise DamagedFile(self.url, file.path, "is damaged: its checksum is wrong")
        if whole:
            self._sound.add(file.path)

    def collect_garbage(self, now: float) -> int:
        """Delete what no recent manifest names, and say how many files that was. `now` is in seconds."""
        with self._explaining("tidy"):
            manifests = self.location.list(MANIFESTS)
            files = manifests | self.location.list(RECORDS) | self.location.list(SNAPSHOTS) | self.location.list(TABLES)
            open_files = {path: time for path, time in files.items() if path.endswith(OPEN_SUFFIX)}
            garbage = self._unneeded(files, manifests, now - GRACE_SECONDS)
            garbage |= self._unneeded(open_files, manifests, now - OPEN_GRACE_SECONDS)
            for path in sorted(garbage):
                self.location.delete(path)
        return len(garbage)

    def _unneeded(self, files: Mapping[str, float], manifests: Mapping[str, float], cutoff: float) -> set[str]:
        """Of files with their times, those that nobody needs who has opened the store since `cutoff`."""
        oldest = max((number_of(path) or 0 for path, time in manifests.items() if time < cutoff), default=0)
        needed = {manifest_path(oldest), *(file.path for file in self._manifest(oldest).files())} if oldest else set()
        # A manifest names only new files and those of the one before it, so none of these can come back.
        outlived = {path for path in files.keys() - needed if 0 < (number_of(path) or 0) <= oldest}
        return {path for path, time in files.items() if time < cutoff and (path in outlived or path.endswith(PARTIAL))}

    def _numbered(self, folder: str) -> dict[str, int]:
        with self._explaining("read"):
            return {path: number for path in self.location.list(folder) if (number := number_of(path))}

    def _manifest(self, number: int) -> Manifest:
        path = manifest_path(number)
        with self._explaining("read"):
            text = b"".join(self.location.read(path))
        try:
            manifest = codec.decode_as(text, Manifest)
        except codec.NewerFormat:
            raise UserError(f"the store {self.url} has a newer format than this kubefold reads: upgrade") from None
        except ValueError as error:
            raise DamagedFile(self.url, path, f"is damaged: {error}") from None
        if manifest.number != number or not all(number_of(file.path) for file in manifest.files()):
            raise DamagedFile(
                self.url, path, "is damaged: it has another number, or names a file that is not the store's"
            )
        return manifest

    def _require_exclusive_writes(self, path: str, source: Path) -> None:
        with suppress(FileExistsError):
            self.location.create(path, source)
            self.location.delete(path)
            raise UserError(
                f"the server of {self.url} ignores If-None-Match, so two archivers could overwrite each other's work: "
                "upgrade it, or use a folder"
            )

    def _withdraw(self, paths: Mapping[str, Path]) -> None:
        with suppress(OSError):
            for path in paths:
                self.location.delete(path)

    def _overtaken(self) -> Overtaken:
        return Overtaken(f"another `kubefold archive` is writing to {self.url}: stop it, and try again")

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreUnavailable(f"cannot {action} the store {self.url}: {error.strerror or error}") from None
