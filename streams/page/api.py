"""What every route under /api/v1 shares: who may ask, the parameters, paging and errors."""

import secrets
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web
from msgspec import Meta, Raw, Struct

from streams.api.system import AnyKind
from streams.errors import UserError
from streams.page.access import Access, Scope
from streams.page.expiring import Expiring
from streams.page.limits import MAX_ANSWER_BYTES
from streams.page.parameters import parse
from streams.page.protocol import ROOT, Error, Page, Paging, Refusal
from streams.web.server import guards_itself

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGING_SECONDS = 60


@dataclass(frozen=True)
class Route:
    """One question. The server and the OpenAPI description are both made from this."""

    path: str
    summary: str
    question: type[Struct]  # Its fields are the query parameters.
    answer: type[Struct]  # Its field `rows`, if it has one, is paged.
    ask: Callable[[Any, Scope | None], Awaitable[bytes]]  # Gives the answer as JSON. The operator has no scope.
    # The kinds that the question reads, for a tenant's rights to be reviewed. Without it, only the operator may ask.
    kinds: Callable[[Any], Iterable[AnyKind]] | None = None
    csv: Callable[[Any], str] | None = None  # Writes the whole answer, for `format=csv`.


class Output(Struct, frozen=True):
    format: Literal["json", "csv"] = "json"


class Status(Struct):
    """Who the caller is, and what this address can show them."""

    user: Annotated[str | None, Meta(description="Null for the operator, who sees all.")]
    namespaces: Annotated[list[str] | None, Meta(description="Those in which the user may list Workloads.")]
    live: Annotated[bool, Meta(description="The routes under /live answer.")]
    past: Annotated[bool, Meta(description="There is a store.")]


class Api:
    def __init__(self, access: Access) -> None:
        self._access = access
        # All pages are cut from one answer, so that no row is missed or repeated as the log grows.
        self._paged: Expiring[tuple[dict[str, Raw], list[Raw]]] = Expiring(_PAGING_SECONDS, 2 * MAX_ANSWER_BYTES)

    def serve(self, route: Route) -> list[web.RouteDef]:
        return endpoint(route.path, lambda request: self._answer(route, request))

    async def _answer(self, route: Route, request: web.Request) -> web.Response:
        user = await self._access.tenant(request)
        if user and not route.kinds:
            raise Refusal(403, "only the operator's token may see this")
        # As in Prometheus' API, parameters that are too long for a URL can be posted as a form.
        posted = parse_qsl((await request.read()).decode(errors="replace"), keep_blank_values=True)
        given, general = [*request.query.items(), *posted], ("page_size", "continue", "format")
        paging = parse(Paging, [pair for pair in given if pair[0] in general[:2]])
        output = parse(Output, [pair for pair in given if pair[0] == "format"])
        question = parse(route.question, [pair for pair in given if pair[0] not in general])
        scope = None
        if user:
            assert self._access.tenants and route.kinds
            scope = await self._access.tenants.scope(user, route.kinds(question), getattr(question, "namespace", None))
        if output.format == "csv":
            if not route.csv:
                raise UserError("this route has no CSV")
            text = route.csv(msgspec.json.decode(await route.ask(question, scope), type=route.answer))
            return web.Response(text=text, content_type="text/csv", headers=HEADERS)
        if "rows" not in route.answer.__struct_fields__:
            return json_response(Raw(await route.ask(question, scope)))
        return json_response(await self._page(route, question, scope, paging))

    async def _page(self, route: Route, question: Struct, scope: Scope | None, paging: Paging) -> Mapping[str, object]:
        name, _, offset = paging.resume.partition(".") if paging.resume else (secrets.token_hex(8), "", "0")
        # The scope is part of the key, so a page is given only to one who may see the same, and still may.
        key, size = (name, route.path, scope), 0
        if not paging.resume:
            encoded = await route.ask(question, scope)
            fields = msgspec.json.decode(encoded, type=dict[str, Raw])
            rows = msgspec.json.decode(fields["rows"], type=list[Raw])
            size = len(encoded) + 64 * len(rows)
        elif (kept := self._paged.get(key)) and offset.isdecimal() and len(offset) < 10:
            fields, rows = kept
        else:
            raise Refusal(410, "the rest of this answer is no longer kept: ask again from its first page")
        end = int(offset) + paging.page_size
        if size and end < len(rows):
            self._paged.put(key, (fields, rows), size)
        page = Page(len(rows), f"{name}.{end}" if end < len(rows) else None)
        return fields | {"rows": rows[int(offset) : end], "page": page}


def endpoint(path: str, answer: Callable[[web.Request], Awaitable[web.Response]]) -> list[web.RouteDef]:
    """Turns refusals into JSON. `answer` must check who is asking."""

    async def handle(request: web.Request) -> web.Response:
        try:
            return await answer(request)
        except UserError as error:
            return json_response(Error(str(error)), 400)
        except Refusal as refusal:
            response = json_response(Error(refusal.message), refusal.status)
            if refusal.status == 401:
                response.headers["WWW-Authenticate"] = 'Bearer realm="kubefold"'
            elif refusal.status in (429, 503):
                response.headers["Retry-After"] = "1"
            return response

    return [web.get(ROOT + path, guards_itself(handle), allow_head=False), web.post(ROOT + path, handle)]


def json_response(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json", headers=HEADERS)
