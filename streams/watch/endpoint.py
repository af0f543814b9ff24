"""Fetches one scrape from a metrics endpoint."""

import re
import ssl
import time
from dataclasses import dataclass
from pathlib import Path

import urllib3

from streams.systems.sampled.targets import is_private
from streams.tls import client_context

_HEADERS = {"Accept": "text/plain;version=0.0.4,*/*;q=0.1", "Accept-Encoding": "gzip", "User-Agent": "kubefold"}


class ScrapeFailed(Exception):
    """The message goes to the log, so it holds neither the URL nor the token."""


@dataclass(frozen=True)
class Access:
    """Its files are read for each request, since tokens and certificates are rotated in place."""

    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    server_name: str = ""
    insecure_skip_verify: bool = False
    bearer_token_file: str = ""


def fetch(url: str, access: Access, *, timeout: float, limit: int) -> bytes:
    """Follows no redirect, which could take the token elsewhere. `limit` is in bytes, after decompression."""
    deadline = time.monotonic() + timeout
    headers = _HEADERS | (_authorization(access.bearer_token_file) if is_private(url) else {})
    context = _tls(access) if url.lower().startswith("https:") else None
    body = bytearray()
    try:
        with (
            urllib3.PoolManager(
                ssl_context=context, server_hostname=access.server_name or None, retries=False, timeout=timeout
            ) as http,
            http.request("GET", url, headers=headers, redirect=False, preload_content=False) as response,
        ):
            if response.status != 200:
                raise ScrapeFailed(f"HTTP {response.status}{_hint(response.status)}")
            while piece := response.read1(1 << 20):
                body += piece
                if len(body) > limit:
                    raise ScrapeFailed(f"the answer is over the limit of {limit >> 20} MiB")
                if time.monotonic() > deadline:
                    raise ScrapeFailed(f"no whole answer in {timeout:g} s")
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise ScrapeFailed(_cause(error, timeout)) from None
    return bytes(body)


def _authorization(token_file: str) -> dict[str, str]:
    if not token_file:
        return {}
    try:
        token = Path(token_file).read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise ScrapeFailed(f"cannot read the token file {token_file}: {error.strerror}") from None
    if not re.fullmatch(r"[!-~]+", token):
        raise ScrapeFailed(f"the token file {token_file} must hold one token and nothing else")
    return {"Authorization": f"Bearer {token}"}


def _tls(access: Access) -> ssl.SSLContext:
    try:
        context = client_context(
            access.ca_file, access.cert_file, access.key_file, verify=not access.insecure_skip_verify
        )
    except OSError as error:
        files = " or ".join(filter(None, (access.ca_file, access.cert_file)))
        raise ScrapeFailed(f"cannot load the certificate {files}: {error.strerror}") from None
    if access.insecure_skip_verify:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return context


def _hint(status: int) -> str:
    if status in (401, 403):
        return ": it needs a token or client certificate that may get the metrics"
    return ": redirects are not followed, so name the final URL" if 300 <= status < 400 else ""


def _cause(error: BaseException, timeout: float) -> str:
    """In the words of the innermost error: urllib3's own may quote the URL or the answer."""
    while inner := error.__cause__ or next((each for each in error.args if isinstance(each, Exception)), None):
        error = inner
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the server's certificate was refused ({error.verify_message}): give its CA file and server name"
    if isinstance(error, TimeoutError):
        return f"no whole answer in {timeout:g} s"
    return error.strerror if isinstance(error, OSError) and error.strerror else f"bad answer ({type(error).__name__})"
