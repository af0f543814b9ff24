"""`kubefold watch`."""

import re
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from streams.cli import options, serving
from streams.errors import UserError
from streams.watch.settings import Settings

if TYPE_CHECKING:
    from streams.config.reloading import Reloader
    from streams.kafka.connection import Connection
    from streams.web.server import Endpoint


class Size(click.ParamType):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"([1-9]\d{0,5}) ?([kmg])i?b?", str(value).lower(), re.ASCII)
        if not match:
            self.fail(f"{value!r} is not a size, such as 512KiB, 256MiB or 1GiB", param, ctx)
        return int(match[1]) << {"k": 10, "m": 20, "g": 30}[match[2]]


def _settings(
    kubeconfig: str | None,
    context: str | None,
    cluster: str,
    systems: tuple[str, ...],
    namespaces: tuple[str, ...],
    buffer_size: int,
    rebind: bool,
) -> Settings:
    for namespace in namespaces:
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", namespace):
            raise UserError(f"{namespace!r} is not the name of a namespace: --namespaces takes names, with commas")
    return Settings(kubeconfig, context, cluster, systems, tuple(sorted(set(namespaces))), buffer_size, rebind)


watching = options.bundle(
    "settings",
    _settings,
    click.option(
        "--kubeconfig",
        metavar="FILE",
        help="By default $KUBECONFIG, then ~/.kube/config, then the Pod's service account.",
    ),
    click.option("--context", metavar="NAME", help="By default the kubeconfig's current one."),
    options.cluster,
    click.option(
        "--systems",
        multiple=True,
        callback=options.comma_separated,
        metavar="NAMES",
        help="Some of katib, capsule, kueue, nfd and scheduler, or all. By default all but the scheduler, which "
        "needs every Pod. What --config declares is always watched.",
    ),
    click.option(
        "--namespaces",
        multiple=True,
        callback=options.comma_separated,
        metavar="NAMES",
        help="Watch only these. Kinds that have no namespace are still watched.",
    ),
    click.option(
        "--buffer-size", default="256MiB", type=Size(), help="How many changes to keep in memory while Kafka is down."
    ),
    click.option(
        "--rebind",
        is_flag=True,
        help="Let this cluster take over a name that the log has for another. The other's objects count as deleted.",
    ),
)


@click.command()
@options.kafka()
@watching
@options.reloading
@serving.web(default=None)
@options.logs
def watch(connection: "Connection", settings: Settings, reloader: "Reloader", endpoint: "Endpoint | None") -> None:
    """Publish a cluster's changes to the topics, until Ctrl-C or SIGTERM.

    It resumes where it stopped, and two at once count nothing twice. With --listen it serves
    /telemetry, /healthz and /readyz. A changed --config, or SIGHUP, takes effect without a restart.
    """
    from streams.local.together import run_together
    from streams.watch.reloaded import ReloadedWatcher

    watcher = ReloadedWatcher(connection, reloader, settings)
    server: Any = nullcontext()
    if endpoint:
        from streams.web.server import process_registry, serving_in_background

        server = serving_in_background(endpoint, process_registry(watcher, reloader), watcher.unready_reason)
    with server:
        run_together([watcher.run, reloader.run], serving.stop_on_signals())
