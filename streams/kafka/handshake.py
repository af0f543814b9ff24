"""Why a connection to Kafka fails. The client libraries swallow the cause, and try again until they time out.

A broker that is restarting, or a proxy before one, also hangs up. So a refusal is reported only when the
broker states it, or when it answers in another protocol than the one that was asked for.
"""

import asyncio
import ssl
from collections.abc import Mapping
from typing import Any

from aiokafka import errors
from aiokafka.conn import create_conn
from aiokafka.protocol.admin import SaslHandShakeRequest
from aiokafka.protocol.metadata import MetadataRequest

_TIMEOUT_MS = 2000
_FAILURES = (errors.KafkaError, OSError)


def refusal(server: str, settings: Mapping[str, Any]) -> str | None:
    """The cause and its remedy, if the broker will never accept these client settings."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(_Broker(server).refusal(settings))


class _Broker:
    def __init__(self, server: str) -> None:
        host, _, port = server.rpartition(":")
        self._address = host.strip("[]"), int(port)

    async def refusal(self, settings: Mapping[str, Any]) -> str | None:
        try:
            await self._ask(MetadataRequest([]), **settings)
        except ssl.SSLCertVerificationError as error:
            return (
                f"has a certificate that cannot be trusted ({error.verify_message.rstrip('.')}): "
                "give its CA as --kafka-ca-file, and a --broker name that the certificate has"
            )
        except errors.SaslAuthenticationFailed:
            return f"refused the password of {settings['sasl_plain_username']}: check it, and --kafka-username"
        except errors.IllegalSaslStateError:
            return "has no SASL on this port: choose another port, or drop --kafka-sasl-mechanism and its options"
        except (TimeoutError, ConnectionRefusedError):
            return None
        except _FAILURES as error:
            alert = getattr(error.__cause__ or error, "reason", None) or ""
            if "ALERT" in alert and ("CERTIFICATE" in alert or "UNKNOWN_CA" in alert):
                return (
                    f"wants a client certificate that it trusts ({alert.lower()}): "
                    "check --kafka-cert-file and --kafka-key-file"
                )
            return await self._other_protocol(settings["ssl_context"], settings.get("sasl_mechanism"))
        return None

    async def _other_protocol(self, context: ssl.SSLContext | None, mechanism: str | None) -> str | None:
        """No credentials are sent here."""
        offered = await self._mechanisms(context)
        if offered is not None:
            if offered and mechanism not in offered:
                return (
                    f"wants a SASL login with {' or '.join(sorted(offered))}: "
                    "set --kafka-sasl-mechanism, --kafka-username and --kafka-password-file"
                )
            return None
        if context:
            in_the_clear = await self._mechanisms(None) is not None
            return "has no TLS on this port: choose another port, or drop the TLS options" if in_the_clear else None
        return "wants TLS: add --kafka-tls, or --kafka-ca-file for a private CA" if await self._has_tls() else None

    async def _mechanisms(self, context: ssl.SSLContext | None) -> list[str] | None:
        """Those of SASL, which a broker lists when asked for one that it lacks. None if it does not answer."""
        protocol = "SSL" if context else "PLAINTEXT"
        try:
            answer = await self._ask(SaslHandShakeRequest(""), security_protocol=protocol, ssl_context=context)
        except _FAILURES:
            return None
        return list(answer.enabled_mechanisms)

    async def _has_tls(self) -> bool:
        """A context that trusts nobody fails as soon as it has seen a certificate."""
        trusting_nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            await self._ask(MetadataRequest([]), security_protocol="SSL", ssl_context=trusting_nobody)
        except _FAILURES as error:
            return isinstance(error, ssl.SSLCertVerificationError)
        return True

    async def _ask(self, request: Any, **settings: Any) -> Any:
        connection = await create_conn(*self._address, request_timeout_ms=_TIMEOUT_MS, **settings)
        try:
            return await connection.send(request)
        finally:
            connection.close()
