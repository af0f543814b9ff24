"""`kubefold demo`."""

import logging
import shlex
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from streams.cli import options, page, serving
from streams.cli.archiving import Wishes, wishes
from streams.cli.logs import same_logging
from streams.errors import UserError

if TYPE_CHECKING:
    from streams.exposition.tables import Export
    from streams.kafka.connection import Connection
    from streams.rules import Rules
    from streams.web.server import Endpoint

log = logging.getLogger(__name__)


def _no_port_for_a_feed(command: Callable[..., None]) -> Callable[..., None]:
    """It must come before the web options, which bind the port."""

    @wraps(command)
    def run(**values: Any) -> None:
        if values["feed_only"]:
            if not values["broker"]:
                raise UserError("--feed-only needs --broker: name the Kafka that your workers read")
            values["listen"] = None
        command(**values)

    return run


@click.command()
@serving.interruptible()
@_no_port_for_a_feed
@options.logs
@options.kafka(required=False)
@serving.web()
@options.rules
@options.export
@wishes
@page.prices
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    show_default="a temporary folder",
    help="For the log of the private Kafka, and the store.",
)
@click.option("--feed-only", is_flag=True, help="Only publish to --broker, for workers that run elsewhere.")
def demo(
    connection: "Connection",
    endpoint: "Endpoint | None",
    rules: "Rules",
    export: "Export",
    archiving: Wishes,
    prices: str | None,
    data_dir: Path | None,
    feed_only: bool,
) -> None:
    """Run everything on a simulated cluster, named "demo", until Ctrl-C.

    It starts with two weeks of history, and prints the page's URL once the metrics are ready.
    Without --broker it runs a private Kafka, which the first run installs into the user's cache.
    """
    from streams.local.simulation.publisher import PRICES, DemoPublisher
    from streams.local.together import private_kafka_unless_named, run_together
    from streams.web.server import process_registry
    from streams.worker.worker import Worker

    with ExitStack() as stack:
        if not (data_dir or feed_only):
            data_dir = Path(stack.enter_context(TemporaryDirectory(prefix="kubefold-demo-")))
        connection, jobs = stack.enter_context(private_kafka_unless_named(connection, data_dir or Path()))
        feed = DemoPublisher(connection, rules.systems)
        log.info("publishing the simulated past")
        feed.publish_past()
        jobs.append(feed.run)
        if feed_only:
            log.info("publishing simulated activity as it happens")
        else:
            assert endpoint
            worker, registry = Worker(connection, lambda: rules, export, same_logging()), process_registry()
            readiness, store, past = [worker.follower.not_ready], None, []
            if archiver := archiving.archiver(connection, data_dir or Path()):
                store = archiver.orders.store
                registry.register(archiver)
                readiness.append(archiver.not_ready)
                jobs.append(partial(archiver.run, rules))
                past = page.past(store, lambda: rules, prices or PRICES.read_text(), archiving.settings.interval)
            jobs.append(partial(worker.run, endpoint, registry, page.beside(worker, endpoint, export, past)))
            jobs.append(partial(_announce, readiness, _welcome(endpoint.url, connection, store)))
        run_together(jobs, serving.stop_on_signals())


def _announce(readiness: list[Callable[[], str | None]], text: str, stop: threading.Event) -> None:
    while any(not_ready() for not_ready in readiness):
        if stop.wait(0.1):
            return
    click.echo(text)
    stop.wait()


def _welcome(url: str, connection: "Connection", store: str | None) -> str:
    prefix = connection.layout.prefix
    kafka = ["--broker", connection.broker, *(["--topic-prefix", prefix] if prefix != "kubefold" else [])]
    source = shlex.join(["--store", store] if store else kafka)
    # After `make demo`, the command is in a virtual environment that is not on the PATH.
    program = "kubefold" if shutil.which("kubefold") else shlex.quote(str(Path(sys.executable).with_name("kubefold")))
    return (
        f"{url}/\n\n"
        "Open that page, or try these in another terminal. Ctrl-C stops the demo.\n"
        f"  curl {url}/metrics\n"
        f"  {program} usage {source} --from 1h --by cluster_queue\n"
        f"  {program} explain 'kueue_admitted_active_workloads{{cluster_queue=\"vision\"}}' {source}"
    )
