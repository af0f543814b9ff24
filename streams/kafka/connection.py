"""How to reach Kafka. Every client that kubefold opens is set up from here."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streams.errors import UserError
from streams.kafka.layout import Layout
from streams.tls import client_context

if TYPE_CHECKING:
    from streams.kafka.oauth import OAuth

_DENIALS = {
    "TopicAuthorizationFailed": "access to a topic",
    "GroupAuthorizationFailed": "the workers their consumer group",
    "ClusterAuthorizationFailed": "writing",  # the answer to an idempotent producer that may write to no topic
}


class KafkaUnavailable(UserError):
    """Kafka did not answer, or not in time. Long-running commands try again; others exit."""


@dataclass(frozen=True)
class Connection:
    broker: str  # host:port, or several with commas
    layout: Layout = field(default_factory=Layout)
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    oauth: "OAuth | None" = None

    def ssl_context(self) -> ssl.SSLContext | None:
        if self.key_file and not self.cert_file:
            raise UserError("--kafka-key-file needs --kafka-cert-file")
        if not self.protocol.endswith("SSL"):
            return None
        try:
            return client_context(self.ca_file, self.cert_file, self.key_file)
        except OSError as error:
            files = ", ".join(str(path) for path in (self.ca_file, self.cert_file, self.key_file) if path)
            raise UserError(
                f"cannot load the Kafka TLS files ({files}): {error}; they must be PEM, and the key not encrypted"
            ) from None

    @property
    def protocol(self) -> str:
        secured = self.tls or self.ca_file or self.cert_file
        return ("SASL_" if self.sasl_mechanism else "") + ("SSL" if secured else "PLAINTEXT")

    def client_settings(self, *, asynchronous: bool = False) -> dict[str, Any]:
        """For kafka-python, or with `asynchronous` for aiokafka."""
        settings: dict[str, Any] = {
            "bootstrap_servers": self.broker.split(","),
            "client_id": "kubefold",
            "security_protocol": self.protocol,
            "ssl_context": self.ssl_context(),
        }
        if self.sasl_mechanism:
            settings["sasl_mechanism"] = self.sasl_mechanism
            settings["sasl_plain_username"], settings["sasl_plain_password"] = self.username, self.password
        if self.oauth:
            from streams.kafka.oauth import AsyncTokens, Tokens

            settings["sasl_oauth_token_provider"] = (AsyncTokens if asynchronous else Tokens)(self.oauth)
        return settings

    def require_welcome(self) -> None:
        """Raise if the first broker refuses the TLS or SASL settings. Waiting would not mend that."""
        from streams.kafka.handshake import refusal

        settings = self.client_settings(asynchronous=True)
        server = settings.pop("bootstrap_servers")[0]
        if cause := refusal(server, settings):
            raise UserError(f"Kafka at {server} {cause}") from None

    def _require_token(self) -> None:
        try:
            if self.oauth:
                self.oauth.token()
        except ConnectionError as error:
            raise KafkaUnavailable(f"cannot log in to Kafka at {self.broker}: {error}") from None

    @contextmanager
    def explaining(self, *failures: type[Exception]) -> Iterator[None]:
        """Turn a client library's failures into one line for the user. No event loop may be running."""
        try:
            yield
        except failures as error:
            if denied := access_denied(error):
                raise denied from None
            self.require_welcome()
            self._require_token()
            raise KafkaUnavailable(
                f"no answer from Kafka at {self.broker} ({str(error) or type(error).__name__}): "
                f"check that it runs, and that this port speaks {self.protocol}; "
                "for another protocol, change --kafka-tls and --kafka-sasl-mechanism"
            ) from None


def access_denied(error: BaseException) -> UserError | None:
    """What to tell the user if a missing ACL is the cause. Each library has its own classes, and wraps some."""
    described = f"{type(error).__name__} {error}"
    for name, what in _DENIALS.items():
        if name in described:
            return UserError(f"Kafka's ACLs deny {what} ({error}): grant what `kubefold topics` prints")
    return None
