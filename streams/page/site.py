"""The whole site: the page's files, the API's routes and their description."""

import re
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from aiohttp import web

from streams.page.access import Access
from streams.page.api import HEADERS, Api, Route, Status, endpoint, json_response
from streams.page.openapi import describe
from streams.systems.kueue import WORKLOAD
from streams.web.server import guards_itself

_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".LICENSE": "text/plain"}


def site(access: Access, *, live: Sequence[Route] = (), past: Sequence[Route] = ()) -> list[web.RouteDef]:
    api, routes = Api(access), [*live, *past]

    async def status(request: web.Request) -> web.Response:
        if (user := await access.tenant(request)) and access.tenants:
            scope = await access.tenants.scope(user, [WORKLOAD], None)
            return json_response(Status(user.name, [grant.namespace for grant in scope.grants], False, bool(past)))
        return json_response(Status(None, None, bool(live), bool(past)))

    async def description(request: web.Request) -> web.Response:
        """It holds no data, so a client can read it before it has a token."""
        return json_response(describe(routes))

    return [
        *_files(access),
        *endpoint("/status", status),
        *endpoint("/openapi.json", description),
        *(each for route in routes for each in api.serve(route)),
    ]


def _files(access: Access) -> list[web.RouteDef]:
    """They hold no data, and anyone may have them: the page itself explains how to sign in."""
    index = (_STATIC / "index.html").read_bytes()
    (import_map,) = re.findall(rb'<script type="importmap">(.*?)</script>', index)
    policy = (
        f"default-src 'none'; script-src 'self' 'sha256-{b64encode(sha256(import_map).digest()).decode()}'; "
        "style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'none'; base-uri 'none'; "
        "frame-ancestors 'none'"
    )
    headers = HEADERS | {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
    files = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _TYPES}

    async def page(request: web.Request) -> web.Response:
        response = web.Response(body=index, content_type="text/html", charset="utf-8", headers=headers)
        # Where there is one token for all, a script that lacks it is told so. A browser draws the page all the same.
        if not (access.tenants or access.is_operator(request)):
            response.set_status(401)
            response.headers["WWW-Authenticate"] = 'Bearer realm="kubefold"'
        return response

    async def static(request: web.Request) -> web.Response:
        path = files.get(request.match_info["name"])
        if not path:
            raise web.HTTPNotFound()
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8", headers=headers)

    return [web.get("/", guards_itself(page)), web.get("/static/{name:.+}", guards_itself(static))]
