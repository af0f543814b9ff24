"""The OpenAPI description, made from the routes' own types."""

from collections.abc import Sequence
from typing import Any

import msgspec

from streams.page.api import Output, Route, Status
from streams.page.parameters import TIMES
from streams.page.protocol import ROOT, Error, Page, Paging

_JSON = "application/json"
_TIME = {
    "type": "string",
    "description": "A time in RFC 3339, or in milliseconds since the Unix epoch.",
    "examples": ["2026-03-01T12:00:00Z"],
}
_REFUSALS = (
    "400: a bad parameter. 401: no token, or one that is not accepted. 403: only for the operator. "
    "404: nothing of that name that the caller may see. 410: `continue` has expired. "
    "422: past the limit of time, memory or size. 429: too many questions at once. "
    "503: something that the answer needs is down."
)


def describe(routes: Sequence[Route]) -> dict[str, Any]:
    types = [Error, Page, Status, *(route.answer for route in routes)]
    (error, page, status, *answers), schemas = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )

    def operation(summary: str, tag: str, parameters: list[Any], content: dict[str, Any]) -> dict[str, Any]:
        responses = {
            "200": {"description": summary, "content": content},
            "default": {"description": _REFUSALS, "content": {_JSON: {"schema": error}}},
        }
        return {"get": {"summary": summary, "tags": [tag], "parameters": parameters, "responses": responses}}

    paths = {f"{ROOT}/status": operation(Status.__doc__ or "", "everyone", [], {_JSON: {"schema": status}})}
    for route, answer in zip(routes, answers, strict=True):
        parameters = _parameters(route.question)
        if "rows" in route.answer.__struct_fields__:
            parameters += _parameters(Paging)
            answer = {"allOf": [answer, {"type": "object", "properties": {"page": page}, "required": ["page"]}]}
        content = {_JSON: {"schema": answer}}
        if route.csv:
            parameters += _parameters(Output)
            content["text/csv"] = {"schema": {"type": "string"}}
        paths[ROOT + route.path] = operation(
            route.summary, "everyone" if route.kinds else "operator", parameters, content
        )
    return {
        "openapi": "3.1.0",
        "info": {"title": "kubefold", "version": "1"},
        "paths": paths,
        "security": [{"token": []}],
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _parameters(question: type[msgspec.Struct]) -> list[dict[str, Any]]:
    described = msgspec.json.schema(question)["$defs"][question.__name__]
    return [
        {
            "name": name,
            "in": "query",
            "required": name in described["required"],
            "schema": _TIME if name in TIMES else each,
        }
        for name, each in described["properties"].items()
    ]
