"""Putting the page together for the commands that serve it."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streams.cli.options import EXISTING_FILE, bundle, token_in
from streams.errors import UserError

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

    from streams.exposition.tables import Export
    from streams.page.api import Route
    from streams.rules import Rules
    from streams.web.server import Endpoint
    from streams.worker.worker import Worker


def read_prices(prices: Path | None) -> str | None:
    if prices is None:
        return None
    from streams.history.prices import text_of
    from streams.history.usage import UsageQuestion

    text = text_of(prices)
    UsageQuestion(prices=text).check()
    return text


prices = bundle(
    "prices", read_prices, click.option("--prices", type=EXISTING_FILE, help="The page's price list, as for `usage`.")
)


def past(store: str, rules: Callable[[], "Rules"], prices: str | None, interval: int) -> list["Route"]:
    from streams.page.past import Past, past_routes

    return past_routes(lambda: Past(store, rules(), prices, interval))


def beside(
    worker: "Worker", endpoint: "Endpoint", export: "Export", of_store: Sequence["Route"] = ()
) -> list["RouteDef"]:
    """On a worker's own port."""
    from streams.page.access import Access
    from streams.page.live import live_routes
    from streams.page.site import site

    return site(Access(endpoint.token), live=live_routes(lambda: worker.follower, export), past=of_store)


@dataclass(frozen=True)
class Front:
    """The archiver's options for the page."""

    auth: str | None
    kubeconfig: str | None
    context: str | None
    proxy_token: str | None
    worker_url: str | None
    worker_ca_file: Path | None

    def on(self, endpoint: "Endpoint", cluster: str, of_store: list["Route"]) -> tuple["Endpoint", list["RouteDef"]]:
        from streams.page.access import Access, Tenants
        from streams.page.client import Client
        from streams.page.live import forwarded_routes
        from streams.page.site import site

        worker = self.worker_url and Client(self.worker_url, endpoint.token, self.worker_ca_file, timeout=10)
        tenants = None
        if self.auth:
            from streams.page.reviews import Reviews
            from streams.watch.credentials import Credentials

            if self.proxy_token and self.proxy_token == endpoint.token:
                raise UserError(
                    "the proxy's token is the operator's, so all its users would see everything: make another"
                )
            tenants = Tenants(cluster, Reviews(Credentials(self.kubeconfig, self.context)), self.proxy_token)
            # Without an operator's token, nobody is the operator.
            endpoint = replace(endpoint, token=endpoint.token or secrets.token_hex())
        live = forwarded_routes(worker) if worker else []
        return endpoint, site(Access(endpoint.token, tenants), live=live, past=of_store)


def _front(
    auth: str | None,
    kubeconfig: str | None,
    context: str | None,
    auth_proxy_token_file: Path | None,
    worker_url: str | None,
    worker_ca_file: Path | None,
) -> Front:
    if auth_proxy_token_file and not auth:
        raise UserError("--auth-proxy-token-file needs --auth kubernetes, since the cluster decides what a user sees")
    return Front(auth, kubeconfig, context, token_in(auth_proxy_token_file), worker_url, worker_ca_file)


front = bundle(
    "front",
    _front,
    click.option(
        "--auth",
        type=click.Choice(["kubernetes"]),
        help="Also take the tokens of the cluster that --cluster names, each with its rights there.",
    ),
    click.option("--kubeconfig", metavar="FILE", help="For --auth. By default the usual one, or the Pod's account."),
    click.option("--context", metavar="NAME", help="By default the kubeconfig's current one."),
    click.option(
        "--auth-proxy-token-file",
        type=EXISTING_FILE,
        help="Believe X-Forwarded-User and X-Forwarded-Groups from a proxy that sends this token.",
    ),
    click.option("--worker-url", metavar="URL", help="A worker, for the page's present and raw tables."),
    click.option("--worker-ca-file", type=EXISTING_FILE, help="PEM certificates to trust for it, if not the system's."),
)
