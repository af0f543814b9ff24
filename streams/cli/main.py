"""The `kubefold` command."""

import atexit
import gc
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from streams.cli.logs import configure_logging
from streams.errors import UserError

# name: (module in streams.cli, summary). A command's module is imported only when it runs, so start-up is quick.
COMMANDS = {
    "run": ("run", "Watch a cluster and serve its metrics, with a private Kafka if none is named."),
    "demo": ("demo", "Run everything on simulated activity; no cluster is needed."),
    "watch": ("watch", "Publish a cluster's changes to the topics."),
    "worker": ("worker", "Fold the topics into tables and serve them as metrics."),
    "archive": ("archive", "Follow the log into a store, or add files to one."),
    "broker": ("broker", "Run a private single-node Apache Kafka."),
    "publish": ("transfer", "Put files on the topics."),
    "export": ("transfer", "Write the log to a file."),
    "replay": ("replay", "Print the metrics that the log gives, now or at a past time."),
    "backfill": ("backfill", "Write past metrics as OpenMetrics, for Prometheus to load."),
    "usage": ("usage", "Report resource-hours and their cost, by queue, team and period."),
    "waits": ("jobs", "Report how long jobs waited to be admitted."),
    "jobs": ("jobs", "List each attempt of each job, with its outcome."),
    "why": ("why", "Tell one job's story: its waits, its preemptions and its hours."),
    "explain": ("explain", "Show the objects or events behind a series."),
    "history": ("explain", "Show one object's changes in order."),
    "get": ("get", "Print objects as they stood at a past time."),
    "sql": ("sql", "Run a query on the tables of the past."),
    "status": ("status", "Show how current each source is, the lag and the log's size."),
    "verify": ("rebuild", "Compare the live tables with a fresh replay, or check a store."),
    "rebuild": ("rebuild", "Recompute the tables from the topics."),
    "trim": ("trim", "Replace old records by a snapshot and an archive file."),
    "retire": ("retire", "End the series and alerts of a cluster that is gone."),
    "topics": ("topics", "Print the topics and ACLs that kubefold needs."),
    "check": ("scrapes", "Check a scrape against a catalogue of known metrics."),
    "diff": ("scrapes", "Compare two scrapes."),
    "metrics": ("metrics", "List the metrics that kubefold exports."),
    "config": ("config", "Check a configuration file, or print the RBAC that it needs."),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        gc.disable()  # Imports leave no garbage, and looking for it would take a tenth of a quick command's time.
        command: click.Command = getattr(import_module(f"streams.cli.{COMMANDS[cmd_name][0]}"), cmd_name)
        gc.freeze()
        gc.enable()
        _read_environment(command)
        _refuse_other_encodings(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


def _read_environment(command: click.Command) -> None:
    """`--data-dir` is KUBEFOLD_DATA_DIR for every command. Click's own scheme would add the command's name."""
    for option in command.params:
        if isinstance(option, click.Option):
            option.envvar = "KUBEFOLD_" + max(option.opts, key=len).lstrip("-").upper().replace("-", "_")
    for subcommand in getattr(command, "commands", {}).values():
        _read_environment(subcommand)


class _Utf8(click.types.StringParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = super().convert(value, param, ctx)
        try:
            text.encode()
        except UnicodeEncodeError:  # The text is not repeated, since it may be a password.
            self.fail("the text is not UTF-8", param, ctx)
        return text


def _refuse_other_encodings(command: click.Command) -> None:
    """For every option and argument that is text. A file's name may hold any bytes."""
    for param in command.params:
        if param.type is click.STRING:
            param.type = _Utf8()
    for subcommand in getattr(command, "commands", {}).values():
        _refuse_other_encodings(subcommand)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="kubefold")
def kubefold() -> None:
    """Exact, replayable Prometheus metrics from Kubernetes watch events.

    Every option is also an environment variable: --topic-prefix is KUBEFOLD_TOPIC_PREFIX.
    Exit status: 0 success, 1 findings, 2 bad input or set-up.
    """


def main() -> None:
    atexit.register(gc.freeze)  # The last collection would only free what the exit frees anyway.
    configure_logging("text", "info")
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # `nohup` has it ignored.
        signal.signal(signal.SIGHUP, _hang_up)
    try:
        kubefold(prog_name="kubefold")
    except UserError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory: allow more, or give less at a time, such as a list in several files")


def _hang_up(number: int, frame: object) -> None:
    """The commands that reload their configuration replace this handler."""
    logging.getLogger(__name__).warning("stopping, because of SIGHUP")
    signal.raise_signal(signal.SIGTERM)


def _fail(message: str) -> None:
    click.echo(f"kubefold: {message}".replace(os.linesep, " "), err=True)
    sys.exit(2)
