"""A store's files in a bucket. Credentials and the endpoint come from the cloud's usual environment variables."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import from_url

from streams.errors import UserError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SCHEMES = ("s3", "gs", "az")
# By default obstore tries for three minutes, in which a user would see nothing. The archiver tries again by itself.
_SETTINGS: dict[str, Any] = {
    "client_options": {"allow_http": True, "timeout": timedelta(seconds=30)},
    "retry_config": {"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
}


class Bucket:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._scheme, _, rest = self._url.partition("://")
        if self._scheme not in _SCHEMES or not re.fullmatch(r"[\w.-]+(/[\w.=-]+)*", rest, re.ASCII):
            raise UserError(
                "a store is a folder, or s3://BUCKET/PREFIX, gs://... or az://... with only letters, digits and "
                ". _ - = in its name; credentials and the endpoint go in the environment"
            )
        try:
            self._store = from_url(self._url, **_SETTINGS)
        except BaseError as error:
            raise UserError(f"cannot open the store {url}: {_cause(error)}") from None

    def create(self, path: str, source: Path) -> None:
        with _as_os_errors():
            self._store.put(path, source, mode="create")

    def read(self, path: str) -> Iterator[bytes]:
        with _as_os_errors():
            yield from map(bytes, self._store.get(path).stream(1 << 20))

    def size(self, path: str) -> int:
        with _as_os_errors():
            return self._store.head(path)["size"]

    def list(self, folder: str) -> dict[str, float]:
        with _as_os_errors():
            return {each["path"]: each["last_modified"].timestamp() for each in self._store.list(folder).collect()}

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError), _as_os_errors():
            self._store.delete(path)

    def address(self, path: str) -> str:
        return f"{self._url}/{path}"

    def register(self, db: "DuckDBPyConnection") -> None:
        """DuckDB's own support for buckets is an extension, which it would download."""
        from obstore.fsspec import FsspecStore

        db.register_filesystem(FsspecStore(self._scheme, skip_instance_cache=True, **_SETTINGS))  # type: ignore[call-overload]


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except AlreadyExistsError as error:
        raise FileExistsError(_cause(error)) from None
    except FileNotFoundError as error:
        raise FileNotFoundError(_cause(error)) from None
    except BaseError as error:
        raise OSError(_cause(error)) from None


def _cause(error: Exception) -> str:
    """obstore tells of each layer and each try, and then adds a dump of Rust's structures."""
    text = " ".join(str(error).partition("\n\n")[0].split())
    if answer := re.search(r"<Code>(.*?)</Code>.*?<Message>(.*?)</Message>", text):
        return f"{answer[1]}: {answer[2]}"
    return re.sub(r"Generic \w+ error: | in [\d.]+\w?s\b|, after \d+ retries.*?(?= - )", "", text)
