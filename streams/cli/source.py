"""Where a command reads the log from: files or a store, Kafka, or one of the first two and then Kafka."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streams.batches import batches
from streams.cli import options
from streams.cli.options import is_typed
from streams.cli.progress import progress
from streams.cli.times import TIME
from streams.errors import UserError
from streams.files.convert import Converter
from streams.files.dumps import Dumps
from streams.files.log import files_in, read_records
from streams.files.redactor import Redactor
from streams.fold.collector import collect_rarely
from streams.fold.state import State
from streams.history.field_coverage import late_metrics
from streams.kafka.connection import Connection
from streams.rules import Rules
from streams.sequence.changes import Change, Gap
from streams.sequence.partitions import places_of
from streams.sequence.records import Record
from streams.sequence.sequencer import changes

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from streams.archive.reading import StoreSource
    from streams.page.client import Client

NOW = 2**53 - 1
"""Later than any record."""
FILE = click.Path(exists=True, allow_dash=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path)

as_of = click.option(
    "--as-of", type=TIME, help="When kubectl's output in FILES was taken, so that running work is charged up to then."
)


def file_records(
    files: tuple[Path, ...],
    rules: Rules,
    cluster: str,
    as_of: int | None = None,
    *,
    redacted: bool = False,
    in_custom: Iterable[str] = (),
    dumps: Dumps | None = None,
) -> Iterator[Record]:
    """`in_custom` names the kinds that the log which is added to has in `custom`, and `dumps` has its objects."""
    redactor = Redactor(rules.systems)
    store = redactor.record if redacted else redactor.for_folding if rules.config.resources else None
    converter = Converter(rules.systems, cluster, store)
    converter.dumps = dumps or converter.dumps
    for kind_id in in_custom:
        converter.also_to_custom(kind_id)
    found = [file for path in files for file in files_in(path)]
    size = sum(file.stat().st_size for file in found) if all(file.is_file() for file in found) else None
    with progress(size, "reading", "bytes") as advance:
        yield from read_records(files, converter, advance, as_of)


def _kafka_records(connection: Connection, cluster: str | None) -> Iterator[Record]:
    from streams.kafka.events import KafkaLog

    with KafkaLog(connection) as log:
        spans = {place: log.spans[place] for place in places_of(connection.layout.tables, cluster)}
        with progress(sum(end - start for start, end in spans.values()), "reading") as advance:
            records = log.records({place: span.end for place, span in spans.items()}, advance)
            yield from records if cluster is None else _of_cluster(records, cluster)


def _of_cluster(records: Iterator[Record], cluster: str) -> Iterator[Record]:
    record = None
    for record in filter(lambda each: each.cluster == cluster, records):
        yield record
    if record is None:
        raise UserError(f"the log has no cluster {cluster!r}: `kubefold status` lists them")


def warn_of_late_metrics(state: State) -> None:
    for sentence in late_metrics(state):
        logging.getLogger(__name__).warning(sentence)


@dataclass(frozen=True)
class Log:
    files: tuple[Path, ...]
    connection: Connection | None
    cluster: str  # the name for objects in files
    rules: Rules
    as_of: int | None = None
    store: str | None = None
    only_cluster: str | None = None  # in Kafka or a store
    server: "Client | None" = None  # If there is one, the question goes to it, and nothing is read here.

    def records(
        self,
        *,
        state_from: int | None = None,
        until: int | None = None,
        redacted: bool = False,
        every_system: bool = False,
    ) -> Iterator[Record]:
        """Standard input can be read only once. Bodies from files are by default redacted only where metrics read.

        A store may give a snapshot for the time before `state_from`, and leave out what came after `until`.
        It leaves out the records of plug-ins that are not installed, unless asked for `every_system`.
        """
        collect_rarely()
        if self.store:
            yield from self._stored().records(state_from, until, every_system=every_system)
            return
        if self.files:
            # Reading and folding each go faster in a run, while their code is in the processor's cache.
            for run in batches(file_records(self.files, self.rules, self.cluster, self.as_of, redacted=redacted), 256):
                yield from run
        if self.connection:
            yield from _kafka_records(self.connection, self.only_cluster)

    def changes(self, name: str) -> Iterator[Change | Gap]:
        """At least those of the objects of one name."""
        return self._stored().changes_of(name) if self.store else changes(self.records())

    def database(
        self,
        since: int | None = None,
        until: int | None = None,
        *,
        changes: bool = False,
        state_at: int | None = None,
        check_all: bool = False,
    ) -> AbstractContextManager["DuckDBPyConnection"]:
        """The tables, with at least the rows that touch the window. `changes` may be empty unless it is asked for.

        With `state_at`, that table has at least each object's latest row at that time.
        """
        collect_rarely()
        if self.store:
            return self._stored().database(since, until, state_at, check_all=check_all)
        from streams.tables.temporary import database

        has_objects = changes or state_at is not None
        return database(self.records(redacted=has_objects), changes=has_objects)

    def _stored(self) -> "StoreSource":
        from streams.archive.reading import StoreSource
        from streams.store.store import Store

        assert self.store
        return StoreSource(Store(self.store), self.connection, self.only_cluster, self.rules)


def open_log(
    files: tuple[Path, ...], store: str | None, connection: Connection, cluster: str, rules: Rules, as_of: int | None
) -> Log:
    kafka = connection if connection.broker else None
    # KUBEFOLD_BROKER or KUBEFOLD_STORE in the environment must not add its numbers to those of a log that was named.
    if files or is_typed("store") or is_typed("broker"):
        kafka, store = kafka if is_typed("broker") else None, store if is_typed("store") else None
    if not (files or store or kafka):
        raise UserError("name the log to read: files, - for standard input, --store or --broker")
    if files and store:
        raise UserError("name files or a --store, not both: `kubefold archive FILE --store URL` adds a file to a store")
    if not files and is_typed("as_of"):
        raise UserError("--as-of says when files were taken; to ask about a past moment, use --at or --to")
    return Log(files, kafka, cluster, rules, as_of, store, cluster if is_typed("cluster") and not files else None)


def _log_or_server(
    files: tuple[Path, ...],
    store: str | None,
    connection: Connection,
    cluster: str,
    rules: Rules,
    as_of: int | None,
    server: str | None,
    token_file: Path | None,
    server_ca_file: Path | None,
) -> Log:
    has_log = files or is_typed("store") or is_typed("broker")
    if is_typed("server") and (has_log or is_typed("as_of")):
        raise UserError("--server reads its own store: leave out files, --store, --broker and --as-of")
    if has_log or not server:
        return open_log(files, store, connection, cluster, rules, as_of)
    from streams.page.client import Client

    client = Client(server, options.token_in(token_file), server_ca_file)
    return Log((), None, cluster, rules, only_cluster=cluster if is_typed("cluster") else None, server=client)


_LOG_OPTIONS = (
    click.argument("files", nargs=-1, type=FILE),
    options.store(),
    options.kafka(required=False),
    click.option(
        "--cluster",
        default="",
        type=options.CLUSTER_NAME,
        help="In Kafka or a store, read only this cluster. With files, the name of their objects' cluster.",
    ),
    options.rules,
    as_of,
)
log = options.bundle("log", open_log, *_LOG_OPTIONS)
log_or_server = options.bundle(
    "log",
    _log_or_server,
    *_LOG_OPTIONS,
    click.option("--server", metavar="URL", help="Ask the API of `archive`, `run` or `demo`, in place of a log."),
    click.option("--token-file", type=options.EXISTING_FILE, help="A bearer token for --server."),
    click.option("--server-ca-file", type=options.EXISTING_FILE, help="PEM certificates to trust for --server."),
)
