"""`kubefold run`."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streams.cli import options, page, serving
from streams.cli.archiving import Wishes, wishes
from streams.cli.logs import same_logging
from streams.cli.watch import watching

if TYPE_CHECKING:
    from streams.config.reloading import Reloader
    from streams.exposition.tables import Export
    from streams.kafka.connection import Connection
    from streams.watch.settings import Settings
    from streams.web.server import Endpoint

_FIRST_LISTS_SECONDS = 10


@click.command()
@serving.interruptible()
@options.logs
@options.kafka(required=False)
@watching
@serving.web()
@options.reloading
@options.export
@wishes
@page.prices
@options.data_dir
def run(
    connection: "Connection",
    settings: "Settings",
    endpoint: "Endpoint",
    reloader: "Reloader",
    export: "Export",
    archiving: Wishes,
    prices: str | None,
    data_dir: Path,
) -> None:
    """Watch a cluster and serve its metrics, until Ctrl-C or SIGTERM.

    Without --broker it runs a private Kafka, whose log is kept in --data-dir. The first such run
    installs Java and Kafka into the user's cache. The past goes to a store, by default in --data-dir too.
    """
    from prometheus_client import CollectorRegistry

    from streams.local.together import private_kafka_unless_named, run_together
    from streams.watch.reloaded import ReloadedWatcher
    from streams.watch.watcher import Watcher
    from streams.web.server import process_registry
    from streams.worker.worker import Worker

    if not connection.broker:
        # A bad kubeconfig is said before Kafka is installed.
        Watcher(connection, reloader.rules, settings, CollectorRegistry())
    with private_kafka_unless_named(connection, data_dir) as (connection, jobs):
        watcher = ReloadedWatcher(connection, reloader, settings)
        registry = process_registry(watcher, reloader)
        worker = Worker(connection, lambda: reloader.rules, export, same_logging())
        past = []
        if archiver := archiving.archiver(connection, data_dir):
            registry.register(archiver)
            jobs.append(reloader.restarting(archiver.run))
            past = page.past(archiver.orders.store, lambda: reloader.rules, prices, archiving.settings.interval)

        def work(stop: threading.Event) -> None:
            # A worker is ready once it has folded what the log held at its start. Let that include the first lists.
            for _ in range(_FIRST_LISTS_SECONDS * 10):
                if not watcher.unready_reason() or stop.wait(0.1):
                    break
            worker.run(endpoint, registry, page.beside(worker, endpoint, export, past), stop)

        run_together([*jobs, watcher.run, work, reloader.run], serving.stop_on_signals())
