"""The archiver that `run` and `demo` start."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from streams.archive.settings import Settings
from streams.cli import options
from streams.cli.logs import same_logging
from streams.cli.trim import require_workers_config
from streams.errors import UserError

if TYPE_CHECKING:
    from streams.kafka.connection import Connection
    from streams.local.archiver import ArchiverProcess


class Wishes(NamedTuple):
    store: str | None
    is_on: bool
    settings: Settings

    def archiver(self, connection: "Connection", data_dir: Path) -> "ArchiverProcess | None":
        from streams.local.archiver import ArchiverProcess, Orders

        url = self.store or str(data_dir.absolute() / "store")
        orders = Orders(connection, url, self.settings, require_workers_config, same_logging())
        return ArchiverProcess(orders) if self.is_on else None


def _wishes(store: str | None, no_store: bool, archiving: Settings) -> Wishes:
    if no_store and (archiving.keep_in_kafka or archiving.keep):
        raise UserError("--keep-in-kafka and --keep are the archiver's work, so they cannot go with --no-store")
    if store and not no_store:
        from streams.store.location import location_of

        location_of(store)  # A bad URL is said before Kafka is installed.
    return Wishes(store, not no_store, archiving)


wishes = options.bundle(
    "archiving",
    _wishes,
    options.store(help="Where the past is kept: a folder, or s3://BUCKET/PREFIX.  [default: store/ in --data-dir]"),
    click.option("--no-store", is_flag=True, help="Run no archiver: the past is then only in Kafka."),
    options.archiving,
)
