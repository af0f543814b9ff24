"""One attempt to log in to Kafka. The client libraries swallow a refusal, and try again until they time out."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import Any

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, OAuthAuthenticator
from aiokafka.protocol.metadata import MetadataRequest

from streams.kafka.oauth import TokenRefused

_TIMEOUT_MS = 2000


def refusal(server: str, settings: Mapping[str, Any]) -> str | None:
    """The cause and its remedy, if the broker states that it will not accept these client settings.

    A broker that only hangs up may be restarting, so that is no refusal.
    """
    try:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(_log_in(server, settings))
    except ssl.SSLCertVerificationError as error:
        return (
            f"has a certificate that cannot be trusted ({error.verify_message.rstrip('.')}): "
            "give its CA as --kafka-ca-file, and a --broker name that the certificate has"
        )
    except errors.SaslAuthenticationFailed:
        if settings["sasl_mechanism"] == "OAUTHBEARER":
            return "refused the OAuth token: check its expiry, audience and scope, and --kafka-oauth-extension"
        return f"refused the password of {settings['sasl_plain_username']}: check it, and --kafka-username"
    except errors.UnsupportedSaslMechanismError:
        return f"has no {settings['sasl_mechanism']} on this port: choose another --kafka-sasl-mechanism"
    except errors.IllegalSaslStateError:
        return "has no SASL on this port: choose another port, or drop --kafka-sasl-mechanism and its options"
    except TokenRefused as error:
        return f"needs a token, and {error}"
    except (errors.KafkaError, OSError) as error:
        alert = getattr(error.__cause__ or error, "reason", None) or ""
        if "ALERT" in alert and ("CERTIFICATE" in alert or "UNKNOWN_CA" in alert):
            return (
                f"wants a client certificate that it trusts ({alert.lower()}): "
                "check --kafka-cert-file and --kafka-key-file"
            )
    return None


async def _log_in(server: str, settings: Mapping[str, Any]) -> None:
    host, _, port = server.rpartition(":")
    connection = _Connection(host.strip("[]"), int(port), request_timeout_ms=_TIMEOUT_MS, **settings)
    await connection.connect()
    try:
        await connection.send(MetadataRequest([]))
    finally:
        connection.close()


class _Connection(AIOKafkaConnection):  # type: ignore[misc]
    def authenticator_oauth(self) -> Any:
        return _CheckingAuthenticator(sasl_oauth_token_provider=self._sasl_oauth_token_provider)


class _CheckingAuthenticator(OAuthAuthenticator):  # type: ignore[misc]
    async def step(self, payload: bytes | None) -> Any:
        """A broker answers a good token with nothing. aiokafka takes any answer for success."""
        if payload:
            raise errors.SaslAuthenticationFailed
        return await super().step(payload)
