"""The web view of the tables: /metrics."""

from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from isal import isal_zlib
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, choose_encoder, gzip_accepted

from streams.exposition.tables import Export, Table, render
from streams.web.server import refuse_if
from streams.worker.follower import Follower

_OPENMETRICS = "application/openmetrics-text; version=1.0.0; charset=utf-8"
_GZIP_FRAMING = 31
# Scrapers add these to pass caches, or to ask other exporters for this very format. Any other may be meant as a filter.
_HARMLESS_PARAMETERS = frozenset({"_", "cb", "nocache", "t", "ts", "timestamp", "format"})


def routes(follower: Callable[[], Follower], export: Export) -> list[web.RouteDef]:
    def tables() -> list[Table]:
        """All of them, or 503."""
        served = follower().served
        refuse_if(follower().not_ready())
        assert served
        return served.tables()

    async def metrics(request: web.Request) -> web.StreamResponse:
        if unknown := sorted(request.query.keys() - _HARMLESS_PARAMETERS):
            raise web.HTTPBadRequest(
                text=f"/metrics has no parameter {unknown[0][:100]!r}, and always gives every series: choose families "
                "with --metric-allowlist or --metric-denylist, and series with Prometheus' metric_relabel_configs\n"
            )
        openmetrics = "openmetrics" in choose_encoder(request.headers.get("Accept", ""))[1]
        pieces = render(tables(), export, openmetrics=openmetrics)
        content_type = _OPENMETRICS if openmetrics else CONTENT_TYPE_PLAIN_0_0_4
        response = web.StreamResponse(headers={"Content-Type": content_type, "Vary": "Accept, Accept-Encoding"})
        gzip = None
        if gzip_accepted(request.headers.get("Accept-Encoding", "")):
            response.headers["Content-Encoding"] = "gzip"
            gzip = isal_zlib.compressobj(1, wbits=_GZIP_FRAMING)
        with suppress(ConnectionError):
            await response.prepare(request)
            for piece in pieces:
                await response.write(gzip.compress(piece) if gzip else piece)
            await response.write_eof(gzip.flush() if gzip else b"")
        return response

    return [web.get("/metrics", metrics, allow_head=False)]
