"""Tokens for SASL OAUTHBEARER: from a file, or from a token endpoint for client credentials."""

import asyncio
import re
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote_plus, urlencode

import aiokafka.abc
import kafka.net.sasl.oauth
import msgspec
import urllib3

from streams.proxies import pool_through, proxy_of_environment
from streams.tls import client_context

_TIMEOUT_SECONDS = 5
_USED_FOR = 0.8  # of a token's life, so that none expires on its way to the broker
_TOKEN = re.compile(r"[!-~]+")

_fetching = threading.Lock()
_fetched: dict["OAuth", tuple[str, float]] = {}  # a token, and until when it is used; shared by all of Kafka's clients


class TokenUnavailable(ConnectionError):
    """Kafka's clients take this for a connection that failed, and try again."""


class TokenRefused(TokenUnavailable):
    """Waiting will not help."""


class _Grant(msgspec.Struct):
    access_token: str = ""
    expires_in: float = 60
    error: str = ""


@dataclass(frozen=True)
class OAuth:
    token_file: Path | None = None
    token_url: str | None = None
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    scope: str | None = None
    ca_file: Path | None = None  # of the token endpoint
    extensions: tuple[tuple[str, str], ...] = ()

    def token(self) -> str:
        """Called for each connection to a broker, so a file that is rotated in place is followed."""
        if self.token_file:
            return self._read(self.token_file)
        with _fetching:
            if time.time() >= _fetched.get(self, ("", 0))[1]:
                asked, grant = time.time(), self._fetch(self.token_url or "")
                _fetched[self] = grant.access_token, asked + _USED_FOR * grant.expires_in
            return _fetched[self][0]

    def _read(self, file: Path) -> str:
        try:
            token = file.read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise TokenUnavailable(f"cannot read the token file {file}: {error.strerror}") from None
        if not _TOKEN.fullmatch(token):
            raise (TokenRefused if token else TokenUnavailable)(f"the token file {file} must hold one token")
        return token

    def _fetch(self, url: str) -> _Grant:
        headers = urllib3.make_headers(basic_auth=f"{quote_plus(self.client_id)}:{quote_plus(self.client_secret)}")
        headers |= {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        form = urlencode({"grant_type": "client_credentials"} | ({"scope": self.scope} if self.scope else {}))
        try:
            with pool_through(proxy_of_environment(url), ssl_context=client_context(self.ca_file)) as http:
                # With no retries no redirect is followed, which could take the secret elsewhere.
                answer = http.request("POST", url, body=form, headers=headers, timeout=_TIMEOUT_SECONDS, retries=False)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise TokenRefused(f"{url} cannot be trusted: give its CA as --kafka-oauth-ca-file") from None
            raise TokenUnavailable(f"no answer from {url}: {error.__cause__ or error}") from None
        try:
            grant = msgspec.json.decode(answer.data, type=_Grant, strict=False)
        except ValueError:
            grant = _Grant()
        if answer.status == 200 and _TOKEN.fullmatch(grant.access_token):
            return grant
        cause = f"{url} gave no token (HTTP {answer.status} {grant.error[:100]!r})"
        if answer.status == 429 or answer.status >= 500:
            raise TokenUnavailable(cause)
        raise TokenRefused(f"{cause}: check the URL, the scope, and the client's id and secret")


class Tokens(kafka.net.sasl.oauth.AbstractTokenProvider):  # type: ignore[misc]
    """For kafka-python."""

    def __init__(self, oauth: OAuth) -> None:
        self._oauth = oauth

    def token(self) -> str:
        return self._oauth.token()

    def extensions(self) -> dict[str, str]:
        return dict(self._oauth.extensions)


class AsyncTokens(aiokafka.abc.AbstractTokenProvider):  # type: ignore[misc]
    """For aiokafka, and so for Faust."""

    def __init__(self, oauth: OAuth) -> None:
        self._oauth = oauth

    async def token(self) -> str:
        return await asyncio.to_thread(self._oauth.token)

    def extensions(self) -> dict[str, str]:
        return dict(self._oauth.extensions)
