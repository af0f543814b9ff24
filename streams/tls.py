"""TLS settings for every client and server."""

import logging
import ssl
from pathlib import Path

log = logging.getLogger(__name__)

File = Path | str | None


def client_context(
    ca_file: File, cert_file: File = None, key_file: File = None, *, verify: bool = True
) -> ssl.SSLContext:
    """Accepts the certificates that kubectl does, on every Python. Raises OSError if a file cannot be loaded."""
    context = ssl.create_default_context(cafile=ca_file or None)
    # From 3.13 on, Python wants extensions such as the Authority Key Identifier, which older clusters' CAs leave out.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Before 3.13, it refuses an intermediate CA as the one to trust.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if cert_file:
        context.load_cert_chain(cert_file, key_file or None, password="")  # Without one, OpenSSL would prompt.
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class ServerCertificate:
    """Its `context` serves what the files hold at each handshake, since certificates are renewed in place."""

    def __init__(self, cert_file: Path, key_file: Path | None) -> None:
        self._files = cert_file, key_file or cert_file
        self._loaded = self._contents()
        self.context = self._newest = self._load()
        self.context.sni_callback = self._choose

    def _contents(self) -> list[bytes]:
        return [file.read_bytes() for file in self._files]

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(*self._files, password="")
        return context

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, name: str | None, context: object) -> None:
        try:
            if (contents := self._contents()) != self._loaded:
                self._loaded = contents
                self._newest = self._load()
        except OSError as error:  # One file may have been replaced, and the other not yet.
            log.warning("still serving the earlier certificate, since %s cannot be loaded: %s", self._files[0], error)
        connection.context = self._newest
