"""`kubefold archive`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click
from aiohttp.web import RouteDef

from streams.archive import importing
from streams.archive.follower import Archiver, Saver, catch_up
from streams.archive.settings import Settings
from streams.archive.trimmer import Trimmer
from streams.cli import options, page, serving, source
from streams.cli.progress import progress
from streams.cli.trim import require_workers_config
from streams.config.reloading import Reloader
from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.local.together import run_together
from streams.rules import Rules
from streams.sequence.records import Record
from streams.store.contents import opened
from streams.store.draft import Draft
from streams.store.store import Store
from streams.web.server import Endpoint, process_registry, serving_in_background

log = logging.getLogger(__name__)


def _follows(files: tuple[Path, ...], broker: str | None, remake: bool) -> bool:
    """KUBEFOLD_BROKER in the environment must not turn a command that ends into one that runs for ever."""
    return bool(broker) and (options.is_typed("broker") or not (files or remake))


def _no_port_unless_it_stays(command: Callable[..., None]) -> Callable[..., None]:
    """In the archiver's container, KUBEFOLD_LISTEN names a port that is taken. The web options bind it."""

    @wraps(command)
    def run(**values: Any) -> None:
        if values["once"] or not _follows(values["files"], values["broker"], values["remake"]):
            values["listen"] = None
        command(**values)

    return run


@click.command()
@_no_port_unless_it_stays
@click.argument("files", nargs=-1, type=source.FILE)
@options.logs
@options.store(required=True)
@options.kafka(required=False)
@options.archiving
@click.option("--once", is_flag=True, help="Exit when the store has all that Kafka had at the start.")
@click.option("--new-log", is_flag=True, help="With --once: follow these topics from now on, as after a lost Kafka.")
@click.option("--remake", is_flag=True, help="Only make the tables and snapshots again from the records.")
@serving.web(default=None)
@page.front
@page.prices
@options.cluster
@source.as_of
@options.reloading
def archive(
    files: tuple[Path, ...],
    store: str,
    connection: Connection,
    archiving: Settings,
    once: bool,
    new_log: bool,
    remake: bool,
    endpoint: Endpoint | None,
    front: page.Front,
    prices: str | None,
    cluster: str,
    as_of: int | None,
    reloader: Reloader,
) -> None:
    """Follow the log in Kafka into a store, or add FILES to it. Give it the workers' --config.

    FILES hold kubectl's output, exports or the archives of `trim`. What the store has already is passed over.
    """
    rules = reloader.rules
    follows = _follows(files, connection.broker, remake)
    if archiving.keep_in_kafka and not follows and options.is_typed("keep_in_kafka"):
        raise UserError("--keep-in-kafka needs --broker")
    if new_log and not (follows and once):
        raise UserError("--new-log needs --broker and --once: left on, it would take any log for the store's own")
    routes: list[RouteDef] = []
    if endpoint:
        endpoint, routes = front.on(
            endpoint, cluster, page.past(store, lambda: reloader.rules, prices, archiving.interval)
        )
    elif front.auth and options.is_typed("auth"):
        raise UserError("--auth is for the page: it needs --listen")
    if not (files or follows):
        Store(store).newest()  # With nothing to add, it only brings an existing store up to this release's rules.
    if files or remake or once or not follows:
        records = partial(source.file_records, files, rules, cluster, as_of, redacted=True) if files else None
        kafka = connection if follows and once else None
        try:
            _update(Store(store), rules, archiving, records, kafka, remake=remake, new_log=new_log)
        except importing.EarlierThanStore:
            if not all(path.is_file() or path.is_dir() for path in files):
                raise UserError(
                    "these records are older than the store's and must be read twice: name a file"
                ) from None
            log.info("the files are older than the store's records, so all of it is written again")
            _update(Store(store), rules, archiving, records, kafka, new_log=new_log, earlier=True)
    if follows and once and archiving.keep_in_kafka:
        removed = Trimmer(connection, store, archiving.keep_in_kafka, require_workers_config).trim(rules)
        log.info("removed %d records from Kafka, which the store has", removed)
    if follows and not once:
        _follow(connection, store, reloader, archiving, endpoint, routes)


def _update(
    store: Store,
    rules: Rules,
    archiving: Settings,
    records: Callable[..., Iterator[Record]] | None,
    connection: Connection | None,
    *,
    remake: bool = False,
    new_log: bool = False,
    earlier: bool = False,
) -> None:
    with opened(store, store.newest_or_empty()) as contents:
        manifest, saver = contents.manifest, Saver(contents, archiving.keep)
        before = sum(file.rows for file in manifest.records)
        if records and earlier:
            draft = importing.prepend(contents, rules, records())
        else:
            with progress(None, "reading the store") as advance:
                draft = Draft(contents, rules, remake=remake, advance=advance)
            if records:
                importing.append(draft, records(dumps=importing.as_dumps(draft)))
        if new_log:
            manifest.topic_ids = {}
            for partition in manifest.partitions.values():
                partition.position = None
        if connection:
            with progress(None, "archiving") as advance:
                catch_up(draft, connection, advance, saver.commit)
        draft.finish()
        saver.commit()
        total = sum(file.rows for file in manifest.records)
        saver.tidy(draft, rules)
    log.info("archived %d new records; %s has %d", total - before, store.url, total)


def _follow(
    connection: Connection,
    url: str,
    reloader: Reloader,
    archiving: Settings,
    endpoint: Endpoint | None,
    routes: list[RouteDef],
) -> None:
    registry = process_registry(reloader)
    archiver = Archiver(connection, url, archiving, require_workers_config, registry)
    with serving_in_background(endpoint, registry, archiver.not_ready, routes) if endpoint else nullcontext():
        run_together([reloader.restarting(archiver.run), reloader.run], serving.stop_on_signals())
