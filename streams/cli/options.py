"""Options that several commands share. Each decorator turns a group of them into one argument."""

import re
import signal
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import platformdirs

from streams.archive.settings import Settings as ArchiveSettings
from streams.cli.logs import configure_logging
from streams.cli.times import DURATION
from streams.errors import BAD_PATTERN, UserError

if TYPE_CHECKING:
    from streams.config.reloading import Reloader
    from streams.exposition.tables import Export
    from streams.kafka.connection import Connection

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def bundle(argument: str | None, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Add `options` to a command, which gets `build(**their_values)` as `argument`, or not at all."""
    names = build.__code__.co_varnames[: build.__code__.co_argcount]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def run(**values: Any) -> Any:
            built = build(*[values.pop(name) for name in names])
            return command(**values, **({argument: built} if argument else {}))

        decorated: Callable[..., Any] = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def is_typed(option: str) -> bool:
    """Whether it is on the command line, rather than in the environment or left out."""
    return click.get_current_context().get_parameter_source(option) is click.core.ParameterSource.COMMANDLINE


def token_in(file: Path | None) -> str | None:
    token = file.read_text("utf-8-sig", "replace").strip() if file else None
    if token == "":
        raise UserError(f"{file} is empty: put the bearer token in it")
    return token


class Matching(click.ParamType):
    """Text that must match a pattern."""

    def __init__(self, name: str, pattern: str, expected: str) -> None:
        self.name, self._pattern, self._expected = name, pattern, expected

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not re.fullmatch(self._pattern, value, re.ASCII):
            self.fail(f"{value!r} is not {self._expected}", param, ctx)
        return value


class Address(click.ParamType):
    name = "host:port"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, int]:
        host, _, port = str(value).rpartition(":")
        if not port.isdecimal() or int(port) > 65535:
            self.fail(f"{value!r} is not HOST:PORT", param, ctx)
        return host.strip("[]") or "127.0.0.1", int(port)


def comma_separated(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """The callback for a repeatable option that also takes lists. A comma in braces belongs to a pattern."""
    return tuple(item.strip() for value in values for item in re.split(r",(?![^{]*\})", value) if item.strip())


def files_in_folders(ctx: click.Context, param: click.Parameter, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    return _files_in(paths)


def _files_in(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    from streams.files.log import files_in

    return tuple(file for path in paths for file in sorted(files_in(path)))


def _connection(
    broker: str | None,
    topic_prefix: str,
    kafka_tls: bool,
    kafka_ca_file: Path | None,
    kafka_cert_file: Path | None,
    kafka_key_file: Path | None,
    kafka_sasl_mechanism: str | None,
    kafka_username: str | None,
    kafka_password_file: Path | None,
    kafka_password: str | None,
    kafka_oauth_token_file: Path | None,
    kafka_oauth_token_url: str | None,
    kafka_oauth_scope: str | None,
    kafka_oauth_ca_file: Path | None,
    kafka_oauth_extension: tuple[str, ...],
) -> "Connection":
    from streams.kafka.connection import Connection
    from streams.kafka.layout import Layout

    source = click.get_current_context().get_parameter_source("kafka_password")
    if source is click.core.ParameterSource.COMMANDLINE:
        raise UserError("others can read a command line: use --kafka-password-file or KUBEFOLD_KAFKA_PASSWORD")
    password = (
        kafka_password_file.read_text("utf-8-sig", "replace").rstrip("\r\n") if kafka_password_file else kafka_password
    )
    oauth = None
    if kafka_sasl_mechanism == "OAUTHBEARER" or kafka_oauth_token_file or kafka_oauth_token_url:
        from streams.kafka.oauth import OAuth

        if kafka_sasl_mechanism != "OAUTHBEARER" or bool(kafka_oauth_token_file) == bool(kafka_oauth_token_url):
            raise UserError(
                "OAuth needs --kafka-sasl-mechanism OAUTHBEARER, "
                "and either --kafka-oauth-token-file or --kafka-oauth-token-url"
            )
        oauth = OAuth(
            token_file=kafka_oauth_token_file,
            token_url=kafka_oauth_token_url,
            client_id=kafka_username or "",
            client_secret=password or "",
            scope=kafka_oauth_scope,
            ca_file=kafka_oauth_ca_file,
            extensions=tuple(each.partition("=")[::2] for each in kafka_oauth_extension),
        )
    if not kafka_oauth_token_file and len({bool(kafka_sasl_mechanism), bool(kafka_username), bool(password)}) > 1:
        raise UserError(
            "SASL needs all of --kafka-sasl-mechanism, --kafka-username, "
            "and --kafka-password-file or KUBEFOLD_KAFKA_PASSWORD"
        )
    return Connection(
        (broker or "").replace("kafka://", ""),
        Layout(topic_prefix),
        kafka_tls,
        kafka_ca_file,
        kafka_cert_file,
        kafka_key_file,
        kafka_sasl_mechanism,
        kafka_username,
        password,
        oauth,
    )


topic_prefix = click.option(
    "--topic-prefix",
    default="kubefold",
    type=Matching("name", r"[\w.-]{1,150}", "a topic name: use letters, digits, '.', '_' and '-'"),
    help="Start of every topic's name, so that deployments can share a Kafka.",
)


def kafka(*, required: bool = True) -> Decorator:
    """Gives `connection`. Where it is not required, `connection.broker` may be empty."""
    server = r"(kafka://)?([\w.-]+|\[[\w:.]+\]):([1-5]?\d{1,4}|6[0-5]\d{3})"
    token_url = r"(https://[^/@\s]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/\S*)?"
    return bundle(
        "connection",
        _connection,
        click.option(
            "--broker",
            required=required,
            type=Matching("host:port", f"{server}(,{server})*", "HOST:PORT, or several with commas"),
            help="Kafka's bootstrap servers.",
        ),
        topic_prefix,
        click.option("--kafka-tls", is_flag=True, help="Use TLS. Implied by a CA or certificate file."),
        click.option("--kafka-ca-file", type=EXISTING_FILE, help="PEM certificates to trust, if not the system's."),
        click.option("--kafka-cert-file", type=EXISTING_FILE, help="Client certificate for mutual TLS."),
        click.option("--kafka-key-file", type=EXISTING_FILE, help="Its private key."),
        click.option(
            "--kafka-sasl-mechanism",
            type=click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"], case_sensitive=False),
            help="Log in with SASL.",
        ),
        click.option("--kafka-username", help="SASL user, or the OAuth client's id."),
        click.option("--kafka-password-file", type=EXISTING_FILE, help="Or set KUBEFOLD_KAFKA_PASSWORD."),
        click.option("--kafka-password", hidden=True),
        click.option("--kafka-oauth-token-file", type=EXISTING_FILE, help="A token, read for each connection."),
        click.option(
            "--kafka-oauth-token-url",
            type=Matching("url", token_url, "an https:// URL, or an http:// one on this machine"),
            help="Where to get tokens, with the user and password as client credentials.",
        ),
        click.option("--kafka-oauth-scope", help="The scope to ask for there."),
        click.option("--kafka-oauth-ca-file", type=EXISTING_FILE, help="Its CA, if not one of the system's."),
        click.option(
            "--kafka-oauth-extension",
            multiple=True,
            type=Matching("key=value", r"[a-zA-Z]+=[!-~]+", "KEY=VALUE, such as logicalCluster=lkc-1"),
            help="A SASL extension to send with the token. Repeatable.",
        ),
    )


def _reloader(
    config: tuple[Path, ...], preset: tuple[str, ...], local_queue_metrics: bool, kueue_label: tuple[str, ...]
) -> "Reloader":
    from streams.config.loading import load_config
    from streams.config.presets import preset_files
    from streams.config.reloading import Files, Reloader
    from streams.rules import Rules

    pipes = {path: path.read_bytes() for path in config if not (path.is_file() or path.is_dir())}  # These read once.

    def read() -> Files:
        return {str(path): pipes[path] if path in pipes else path.read_bytes() for path in _files_in(config)}

    def build(files: Files) -> Rules:
        return Rules(
            local_queue_metrics, load_config({**preset_files(preset), **files}), tuple(sorted(set(kueue_label)))
        )

    return Reloader(read, build)


_rule_options = bundle(
    "reloader",
    _reloader,
    click.option(
        "--config",
        multiple=True,
        type=FILE_OR_FOLDER,
        help="Custom metrics and sampling targets; takes kube-state-metrics' format. Repeatable.",
    ),
    click.option(
        "--preset",
        multiple=True,
        callback=comma_separated,
        metavar="NAME",
        help="A ready-made configuration; `kubefold config preset` lists them. Repeatable.",
    ),
    click.option("--local-queue-metrics", is_flag=True, help="Also fold Kueue's per-LocalQueue families."),
    click.option(
        "--kueue-label",
        multiple=True,
        callback=comma_separated,
        metavar="KEY",
        help="Put this label of Workloads and queues on Kueue's series, as custom_KEY. Repeatable.",
    ),
)


def rules(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives `rules`."""
    return _rule_options(bundle("rules", lambda reloader: reloader.rules)(command))


def reloading(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options of `rules`, for a command that follows its --config. Gives `reloader`, which SIGHUP pokes."""

    def on_sighup(reloader: "Reloader") -> "Reloader":
        signal.signal(signal.SIGHUP, lambda *_: reloader.request())
        return reloader

    return _rule_options(bundle("reloader", on_sighup)(command))


def _export(
    prefix: str, metric_allowlist: tuple[str, ...], metric_denylist: tuple[str, ...], series_limit: int
) -> "Export":
    from streams.exposition.tables import Export, name_pattern

    for pattern in (*metric_allowlist, *metric_denylist):
        try:
            name_pattern(pattern)
        except BAD_PATTERN as error:
            raise UserError(f"{pattern!r} in a metric list is not a regular expression: {error}") from None
    return Export(prefix, metric_allowlist, metric_denylist, series_limit)


export = bundle(
    "export",
    _export,
    click.option(
        "--prefix",
        default="",
        type=Matching("text", r"([a-zA-Z_]\w*)?", "the start of a metric name, such as kubefold_"),
        help="Put this before the controllers' own metric names, if you also scrape the controllers.",
    ),
    click.option(
        "--metric-allowlist",
        multiple=True,
        callback=comma_separated,
        metavar="PATTERNS",
        help="Serve only these families: names or regular expressions.",
    ),
    click.option(
        "--metric-denylist", multiple=True, callback=comma_separated, metavar="PATTERNS", help="Never serve these."
    ),
    click.option(
        "--series-limit",
        default=1_000_000,
        type=click.IntRange(1),
        help="Withhold, and flag, a family with more series than this.",
    ),
)

logs = bundle(
    None,
    configure_logging,
    click.option("--log-format", default="text", type=click.Choice(["text", "json"]), help="Of standard error."),
    click.option("--log-level", default="info", type=click.Choice(["debug", "info", "warning", "error"])),
)

data_dir = click.option(
    "--data-dir",
    default=lambda: platformdirs.user_data_path("kubefold"),
    show_default="the user's data folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="For the log of the private Kafka and, under `run`, the store. A worker keeps nothing on disk.",
)

CLUSTER_NAME = Matching("name", r"[\w.:/@-]{0,200}", "a cluster name: use letters, digits and . : / @ _ -")
cluster = click.option(
    "--cluster", default="", type=CLUSTER_NAME, help="Name of the cluster. It becomes the label `cluster`."
)


def store(*, required: bool = False, help: str = "The store: a folder, or s3://BUCKET/PREFIX.") -> Decorator:
    return click.option("--store", required=required, type=Matching("url", r"(?s).+", "a folder or a URL"), help=help)


archiving = bundle(
    "archiving",
    lambda archive_interval, keep_in_kafka, keep: ArchiveSettings(archive_interval, keep_in_kafka, keep),
    click.option("--archive-interval", default="30s", type=DURATION, help="Time between writes to the store."),
    click.option(
        "--keep-in-kafka",
        type=DURATION,
        show_default="everything",
        help="Remove older records from Kafka, once the store has them. For example 7d.",
    ),
    click.option(
        "--keep",
        type=DURATION,
        show_default="everything",
        help="Remove an older past from the store. For example 400d.",
    ),
)
