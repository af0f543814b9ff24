"""Credentials and TLS for an API server. Reading a kubeconfig is all that the `kubernetes` package is used for."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import tcp_keepalive_socket_options
from kubernetes.config import ConfigException, kube_config, load_incluster_config

from streams.errors import UserError
from streams.proxies import pool_through, proxy_of_environment
from streams.tls import client_context
from streams.watch.credential_plugin import Credential, Plugin, PluginFailed

_FAILING_SECONDS = 60  # Within this time a stream tries again.


class Credentials:
    """One reading of the kubeconfig, or of the Pod's service account."""

    def __init__(self, kubeconfig: str | None, context: str | None, *, first: bool = True) -> None:
        self._kubeconfig = kubeconfig
        paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        exists = any(Path(path).expanduser().exists() for path in paths.split(os.pathsep) if path)
        in_pod = not (exists or kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in os.environ
        if not (exists or in_pod):
            raise UserError(f"there is no kubeconfig at {paths}: name one with --kubeconfig")
        self.source = "the Pod's service account" if in_pod else f"the kubeconfig {paths}"
        self._remedy = "set automountServiceAccountToken" if in_pod else "check --kubeconfig and --context"
        self._context: str | None = None
        self._plugin: Plugin | None = None
        self._proxy: str | None = None
        self._failed_until = 0.0
        self._certificate = ""  # the plugin's, which `pool` presents
        self._configuration = configuration = Configuration(host="")
        with self._explaining():
            if in_pod:
                load_incluster_config(configuration)
            else:
                self._load_kubeconfig(paths, context, first)
            self.server: str = configuration.host
            address = urllib3.util.parse_url(self.server)
            if address.scheme not in ("http", "https") or not address.host:
                raise ConfigException(f"the server {self.server!r} is not a URL")
            self.host = address.netloc or ""
            authority = configuration.ssl_ca_cert
            # A public certificate says nothing about the cluster, so there the address stands in for the CA.
            trusted = b"".join(Path(authority).read_bytes().split()) if authority else self.server.encode()
            self.fingerprint = sha256(trusted).hexdigest()
            self.pool = self._new_pool(configuration.cert_file, configuration.key_file)

    def reloaded(self) -> "Credentials":
        """Of the same context, even if the kubeconfig's current one has been switched since."""
        try:
            return Credentials(self._kubeconfig, self._context, first=False)
        except UserError:
            self._failed_until = time.monotonic() + _FAILING_SECONDS
            raise

    @property
    def cannot_be_renewed(self) -> bool:
        return time.monotonic() < self._failed_until or bool(self._plugin and self._plugin.failure)

    def headers(self) -> dict[str, str]:
        """Renews a token or certificate that has expired, so call it before taking `pool`."""
        with self._explaining():
            if self._plugin:
                credential = self._plugin.credential()
                self._present(credential)
                token = credential.token and f"Bearer {credential.token}".strip()
            else:
                token = (self._configuration.get_api_key_with_prefix("BearerToken") or "").strip()
            if not (token.isascii() and token.isprintable()):
                raise ConfigException("the token has a line break or an unusual character in it")
        headers = {"Accept": "application/json", "User-Agent": "kubefold"}
        return headers | {"Authorization": token} if token else headers

    def _load_kubeconfig(self, paths: str, context: str | None, first: bool) -> None:
        loader = _Loader(kube_config.KubeConfigMerger(paths).config, active_context=context, config_base_path=None)
        loader.load_and_set(self._configuration)
        self._context, cluster = str(loader.current_context["name"]), loader._cluster.value
        self._proxy = cluster.get("proxy-url")
        if user := loader.user_with_plugin:
            self._plugin = Plugin(user["exec"].value, cluster, loader._get_base_path(user.path), first=first)

    def _present(self, credential: Credential) -> None:
        if credential.client_certificate_data != self._certificate:
            with NamedTemporaryFile("w") as file:  # Python loads a certificate only from a file.
                file.write(f"{credential.client_certificate_data}\n{credential.client_key_data}")
                file.flush()
                self.pool = self._new_pool(file.name if credential.client_certificate_data else None, None)
            self._certificate = credential.client_certificate_data

    def _new_pool(self, cert_file: str | None, key_file: str | None) -> urllib3.PoolManager:
        configuration = self._configuration
        return pool_through(
            self._proxy or proxy_of_environment(self.server),
            ssl_context=client_context(configuration.ssl_ca_cert, cert_file, key_file, verify=configuration.verify_ssl),
            server_hostname=configuration.tls_server_name,
            socket_options=tcp_keepalive_socket_options(),
            maxsize=256,
        )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except PluginFailed as error:
            cause = " ".join(str(error).split())[:300].rstrip(".")
            raise UserError(
                f"the credential plugin in {self.source} failed ({cause}): install it, or log in again"
            ) from None
        except Exception as error:  # The library checks no types, so a malformed file can raise anything.
            raise UserError(f"cannot use {self.source} ({_cause(error)}): {self._remedy}") from None


class _Loader(kube_config.KubeConfigLoader):  # type: ignore[misc]
    """Leaves a credential plugin for `Plugin` to run."""

    user_with_plugin: Any = None

    def _load_from_exec_plugin(self) -> bool:
        self.user_with_plugin = self._user if self._user.safe_get("exec") else None
        return self.user_with_plugin is not None


def _cause(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1} is not YAML"  # The full message quotes the line, token and all.
    if isinstance(error, ConfigException | OSError):
        return str(error).removeprefix("Invalid kube-config file. ").rstrip(".")
    return "it is not a well-formed kubeconfig"
