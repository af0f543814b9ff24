"""The page at `/`. The server filters and draws it, so a filter finds series that a cap has left out."""

import asyncio
from collections import Counter
from collections.abc import Callable
from time import time

from aiohttp import web

from streams.exposition.tables import Export
from streams.worker.follower import Follower
from streams.worker.page.content import Filter, Scrape
from streams.worker.page.drawing import CONTENT_SECURITY_POLICY, draw, draw_not_ready

_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def route(follower: Callable[[], Follower], export: Export) -> web.RouteDef:
    # Drawing is done in a thread, so that scrapes go on; one page at a time, so that they get their share.
    drawing = asyncio.Lock()

    async def page(request: web.Request) -> web.Response:
        wanted = Filter(request.query.get("filter", ""))
        async with drawing:
            current = follower()
            reason, lag = current.not_ready(), _lag(current)
            if reason:
                status, text = 503, draw_not_ready(reason, lag, wanted)
            else:
                assert current.served
                scrape = Scrape(current.served.tables(), export)
                status, text = 200, await asyncio.to_thread(draw, scrape, lag, wanted, time())
        return web.Response(status=status, text=text, content_type="text/html", headers=_HEADERS)

    return web.get("/", page)


def _lag(follower: Follower) -> Counter[str]:
    """For each system that has a log, the records that are not yet in the tables."""
    lag: Counter[str] = Counter()
    for place, records in follower.lag().items():
        lag[place.system] += records
    return lag
