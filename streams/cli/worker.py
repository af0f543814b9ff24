"""`kubefold worker`."""

from functools import partial
from typing import TYPE_CHECKING

import click

from streams.cli import options, page, serving
from streams.cli.logs import same_logging

if TYPE_CHECKING:
    from streams.config.reloading import Reloader
    from streams.exposition.tables import Export
    from streams.kafka.connection import Connection
    from streams.web.server import Endpoint


@click.command()
@options.logs
@options.kafka()
@serving.web()
@options.reloading
@options.export
@options.data_dir
def worker(
    connection: "Connection", endpoint: "Endpoint", reloader: "Reloader", export: "Export", data_dir: object
) -> None:
    """Fold the topics into tables, and serve them at /metrics.

    Run as many as you like, all with the same --config: they share the work, and each serves the whole answer.
    A changed --config, or SIGHUP, takes effect without a restart.
    """
    from streams.local.together import run_together
    from streams.web.server import process_registry
    from streams.worker.worker import Worker

    stop, registry = serving.stop_on_signals(), process_registry(reloader)
    folding = Worker(connection, lambda: reloader.rules, export, same_logging())
    run_together([partial(folding.run, endpoint, registry, page.beside(folding, endpoint, export)), reloader.run], stop)
