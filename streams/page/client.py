"""Asking another kubefold's API, as `--server` does, and as the archiver asks a worker."""

import re
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
from msgspec import Raw, Struct

from streams.errors import UserError
from streams.history.text import printable
from streams.page.parameters import unparse
from streams.page.protocol import MAX_PAGE_ROWS, ROOT, Error, Page, Refusal
from streams.proxies import pool_through, proxy_of_environment
from streams.tls import client_context

A = TypeVar("A")

_LONGEST_QUERY = 4000


@dataclass(frozen=True)
class Client:
    url: str
    token: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    timeout: float = 60

    def __post_init__(self) -> None:
        try:
            address = urllib3.util.parse_url(self.url)
        except ValueError:
            address = urllib3.util.Url()
        # The URL is not quoted, since it may hold a password.
        if address.scheme not in ("http", "https") or not address.host or address.auth or address.query:
            raise UserError("a server's address is like https://kubefold.example.com, with no password or query in it")
        if self.token and not re.fullmatch("[ -~]+", self.token):
            raise UserError("the token file must hold one token, on one line")

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            return client_context(self.ca_file)
        except OSError as error:
            raise UserError(f"cannot load the certificates in {self.ca_file} ({error}): they must be PEM") from None

    def answer(self, path: str, question: Struct, answer: type[A]) -> A:
        """For a command, to which any refusal is the user's to mend."""
        try:
            return msgspec.json.decode(self.ask(path, question), type=answer)
        except Refusal as refusal:
            hint = ": give the operator's, or one of the cluster's, with --token-file" if refusal.status == 401 else ""
            raise UserError(printable(refusal.message) + hint) from None
        except msgspec.ValidationError as error:
            raise UserError(f"{self.url} gave an answer that this release cannot read ({error})") from None

    def ask(self, path: str, question: Struct) -> bytes:
        """The whole answer as JSON, with the rows of all its pages."""
        parameters = unparse(question)
        with pool_through(proxy_of_environment(self.url), ssl_context=self._tls) as pool:
            try:
                fields = last = self._request(pool, path, parameters)
                if "page" in fields:
                    rows = msgspec.json.decode(fields["rows"], type=list[Raw])
                    while resume := msgspec.json.decode(last["page"], type=Page).resume:
                        more = [*parameters, ("continue", resume), ("page_size", str(MAX_PAGE_ROWS))]
                        last = self._request(pool, path, more)
                        rows += msgspec.json.decode(last["rows"], type=list[Raw])
                    del fields["page"]
                    fields["rows"] = rows
            except (ValueError, KeyError):
                raise Refusal(503, f"{self.url} does not answer as kubefold's API does") from None
        return msgspec.json.encode(fields)

    def _request(self, pool: urllib3.PoolManager, path: str, parameters: list[tuple[str, str]]) -> dict[str, Any]:
        url, query = self.url.rstrip("/") + ROOT + path, urlencode(parameters, errors="replace")
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        method, body = "GET", None
        if len(query) > _LONGEST_QUERY:
            method, body, query = "POST", query, ""
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        try:
            # A redirect could take the token elsewhere.
            response = pool.request(
                method, f"{url}?{query}", body, headers=headers, timeout=self.timeout, retries=False, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            raise Refusal(503, f"{self.url} does not answer ({error.__cause__ or error})") from None
        if response.status == 200:
            return msgspec.json.decode(response.data, type=dict[str, Raw])
        try:
            raise Refusal(response.status, msgspec.json.decode(response.data, type=Error).error)
        except ValueError:
            hint = ": name the address of `kubefold archive`, `run` or `demo`" if response.status in (401, 404) else ""
            raise Refusal(503, f"{self.url} answered HTTP {response.status} for {ROOT}{path}{hint}") from None
