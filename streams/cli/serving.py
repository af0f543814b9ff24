"""What the long-running commands share: the web options, and stopping on a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streams.cli.options import EXISTING_FILE, Address, Decorator, bundle, token_in
from streams.errors import UserError

if TYPE_CHECKING:
    from streams.web.server import Endpoint

DEFAULT_LISTEN = "127.0.0.1:6066"


def _endpoint(
    listen: tuple[str, int] | None,
    web_cert_file: Path | None,
    web_key_file: Path | None,
    web_token_file: Path | None,
) -> "Endpoint | None":
    if listen is None:
        return None
    from streams.web.server import open_endpoint

    if web_key_file and not web_cert_file:
        raise UserError("--web-key-file needs --web-cert-file")
    return open_endpoint(listen, web_cert_file, web_key_file, token_in(web_token_file))


def web(default: str | None = DEFAULT_LISTEN) -> Decorator:
    """Gives `endpoint`, already bound; None if there is no default and no --listen."""
    return bundle(
        "endpoint",
        _endpoint,
        click.option("--listen", default=default, type=Address(), help="Address to serve HTTP on."),
        click.option("--web-cert-file", type=EXISTING_FILE, help="Serve HTTPS with this PEM certificate."),
        click.option("--web-key-file", type=EXISTING_FILE, help="Its private key."),
        click.option(
            "--web-token-file", type=EXISTING_FILE, help="Require this bearer token, but for /healthz and /readyz."
        ),
    )


@contextmanager
def interruptible() -> Iterator[None]:
    """Until `stop_on_signals` takes over, SIGINT and SIGTERM unwind whatever has been started, and exit 0."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def stop_on_signals() -> threading.Event:
    """The first SIGINT or SIGTERM sets the event. A second Ctrl-C ends the process at once."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        # A handler runs in the main thread, which may be holding the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop
