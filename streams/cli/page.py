"""Putting the page together for the commands that serve it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

    from streams.exposition.tables import Export
    from streams.web.server import Endpoint
    from streams.worker.worker import Worker


def beside(worker: "Worker", endpoint: "Endpoint", export: "Export") -> list["RouteDef"]:
    """On a worker's own port."""
    from streams.page.access import Access
    from streams.page.live import live_routes
    from streams.page.site import site

    return site(Access(endpoint.token), live=live_routes(lambda: worker.follower, export))
