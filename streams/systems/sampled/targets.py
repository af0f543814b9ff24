"""What to sample: the entries under `sampling:` in a configuration file."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from streams.systems.sampled.presets import PRESETS

Preset = Literal["kube-scheduler", "kueue", "nfd-master"]

_DURATION = re.compile(r"(?:(\d{1,6})h)?(?:(\d{1,6})m)?(?:(\d{1,6})s)?(?:(\d{1,6})ms)?", re.ASCII)
_FAMILY = re.compile(r"[a-zA-Z_:*][a-zA-Z0-9_:*]*")


class Target(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """One process's metrics endpoint. A bad value raises ValueError, which msgspec reports with its path."""

    name: Annotated[str, Meta(max_length=200)]  # becomes the label `target`
    url: str
    preset: Preset | None = None
    families: tuple[str, ...] = ()  # names, in which `*` stands for any text
    interval: float | str = "15s"  # seconds, or a duration such as 1m30s
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    server_name: str = ""  # expected in the server's certificate, if not the URL's host
    insecure_skip_verify: bool = False
    bearer_token_file: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.:@-]*", self.name, re.ASCII):
            raise ValueError(f"name {self.name!r} must be made of letters, digits and . : @ _ -")
        check_url(self.url)
        if not (self.preset or self.families):
            raise ValueError("say what to sample, with `preset` or `families`")
        for family in self.families:
            if not _FAMILY.fullmatch(family):
                raise ValueError(f"{family!r} in `families` is not a metric name; only * is a wildcard")
        if not 0.1 <= self.seconds <= 3600:
            raise ValueError(f"interval {self.interval!r} must be a duration from 100ms to 1h, such as 15s")
        if self.key_file and not self.cert_file:
            raise ValueError("`keyFile` needs `certFile`")
        if self.insecure_skip_verify and self.ca_file:
            raise ValueError("`insecureSkipVerify` would ignore `caFile`: give only one")
        uses_tls = self.ca_file or self.cert_file or self.server_name or self.insecure_skip_verify
        if uses_tls and urlsplit(self.url).scheme == "http":
            raise ValueError("TLS settings need a URL that starts with https://")
        if self.bearer_token_file and not is_private(self.url):
            raise ValueError("`bearerTokenFile` needs https://, or others on the network could read the token")

    @property
    def patterns(self) -> tuple[str, ...]:
        """Of all the families to sample."""
        return (*[metric.name for metric in (PRESETS[self.preset] if self.preset else ())], *self.families)

    @property
    def seconds(self) -> float:
        """The interval, or 0 if it cannot be read."""
        if not isinstance(self.interval, str):
            return self.interval
        found = _DURATION.fullmatch(self.interval)
        parts = found.groups("0") if found else ()
        return sum(int(part) * unit for part, unit in zip(parts, (3600, 60, 1, 0.001), strict=False))


def is_private(url: str) -> bool:
    """Whether a request is encrypted, or stays on this machine."""
    parts = urlsplit(url)
    return parts.scheme == "https" or parts.hostname in ("127.0.0.1", "::1", "localhost")


def check_url(url: str) -> None:
    """Raises ValueError, with a message that leaves the URL out: it may hold a password."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", url):
        raise ValueError("the URL must look like http://HOST:PORT/metrics or https://HOST:PORT/metrics")
    if "@" in parts.netloc:
        raise ValueError("the URL must not hold a user or password: use a token file or a client certificate")
