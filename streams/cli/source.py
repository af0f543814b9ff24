"""Where a command reads the log from: files, Kafka, or an archive and then Kafka."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streams.cli import options
from streams.cli.progress import progress
from streams.cli.times import TIME
from streams.errors import UserError
from streams.files.convert import Converter
from streams.files.log import files_in, read_records
from streams.files.redactor import Redactor
from streams.fold.collector import collect_rarely
from streams.fold.state import State
from streams.history.field_coverage import late_metrics
from streams.kafka.connection import Connection
from streams.pages import pages
from streams.rules import Rules
from streams.sequence.records import Record

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FILE = click.Path(exists=True, allow_dash=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path)

as_of = click.option(
    "--as-of", type=TIME, help="When kubectl's output in FILES was taken, so that running work is charged up to then."
)


def file_records(
    files: tuple[Path, ...], rules: Rules, cluster: str, as_of: int | None = None, *, redacted: bool = False
) -> Iterator[Record]:
    redactor = Redactor(rules.systems)
    store = redactor.record if redacted else redactor.for_folding if rules.config.resources else None
    converter = Converter(rules.systems, cluster, store)
    found = [file for path in files for file in files_in(path)]
    size = sum(file.stat().st_size for file in found) if all(file.is_file() for file in found) else None
    with progress(size, "reading", "bytes") as advance:
        yield from read_records(files, converter, advance, as_of)


def kafka_records(connection: Connection) -> Iterator[Record]:
    from streams.kafka.events import KafkaLog

    with KafkaLog(connection) as log, progress(log.size(), "reading") as advance:
        yield from log.records(advance=advance)


def warn_of_late_metrics(state: State) -> None:
    for sentence in late_metrics(state):
        logging.getLogger(__name__).warning(sentence)


@dataclass(frozen=True)
class Log:
    files: tuple[Path, ...]
    connection: Connection | None
    cluster: str
    rules: Rules
    as_of: int | None = None

    def records(self) -> Iterator[Record]:
        """Bodies from files are redacted only as far as metrics could show. Standard input can be read only once."""
        collect_rarely()
        if self.files:
            # Reading and folding each go faster in a run, while their code is in the processor's cache.
            for run in pages(file_records(self.files, self.rules, self.cluster, self.as_of), 256):
                yield from run
        if self.connection:
            yield from kafka_records(self.connection)

    def database(
        self, since: int | None = None, until: int | None = None, *, changes: bool = False
    ) -> AbstractContextManager["DuckDBPyConnection"]:
        """The tables, with at least the rows that touch the window."""
        from streams.tables.temporary import database

        return database(self.records(), changes=changes)


def _log(files: tuple[Path, ...], connection: Connection, cluster: str, rules: Rules, as_of: int | None) -> Log:
    def typed(option: str) -> bool:
        return click.get_current_context().get_parameter_source(option) is click.core.ParameterSource.COMMANDLINE

    if not (files or connection.broker):
        raise UserError("name the log to read: files, - for standard input, or --broker")
    if not files and typed("cluster"):
        raise UserError("--cluster names the cluster of objects in files; records in Kafka carry their own")
    if not files and typed("as_of"):
        raise UserError("--as-of says when files were taken; to ask about a past moment, use --at or --to")
    # KUBEFOLD_BROKER in the environment must not add a live cluster's numbers to those of a file.
    return Log(files, connection if typed("broker") or not files else None, cluster, rules, as_of)


log = options.bundle(
    "log",
    _log,
    click.argument("files", nargs=-1, type=FILE),
    options.kafka(required=False),
    options.cluster,
    options.rules,
    as_of,
)
