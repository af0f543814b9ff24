"""Credentials and TLS for an API server. This is all that the `kubernetes` package is used for."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException, kube_config, load_incluster_config

from streams.errors import UserError

_loading = threading.Lock()


class Credentials:
    """One reading of the kubeconfig, or of the Pod's service account."""

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self._kubeconfig = kubeconfig
        paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        exists = any(Path(path).expanduser().exists() for path in paths.split(os.pathsep) if path)
        in_pod = not (exists or kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in os.environ
        if not (exists or in_pod):
            raise UserError(f"there is no kubeconfig at {paths}: name one with --kubeconfig")
        self.source = "the Pod's service account" if in_pod else f"the kubeconfig {paths}"
        self._remedy = "set automountServiceAccountToken" if in_pod else "check --kubeconfig and --context"
        self._context = None
        self._configuration = configuration = Configuration(host="")
        with self._explaining():
            if in_pod:
                load_incluster_config(configuration)
            else:
                self._context = _load_kubeconfig(paths, context, configuration)
            self.server: str = configuration.host
            address = urllib3.util.parse_url(self.server)
            if address.scheme not in ("http", "https") or not address.host:
                raise ConfigException(f"the server {self.server!r} is not a URL")
            self.host = address.netloc or ""
            authority = configuration.ssl_ca_cert
            # A public certificate says nothing about the cluster, so there the address stands in for the CA.
            trusted = b"".join(Path(authority).read_bytes().split()) if authority else self.server.encode()
            self.fingerprint = sha256(trusted).hexdigest()
            configuration.keep_alive = True
            configuration.connection_pool_maxsize = 256
            self.pool: urllib3.PoolManager = RESTClientObject(configuration).pool_manager

    def reloaded(self) -> "Credentials":
        """Of the same context, even if the kubeconfig's current one has been switched since."""
        return Credentials(self._kubeconfig, self._context)

    def headers(self) -> dict[str, str]:
        """Renews a token that is known to expire."""
        with self._explaining():
            token = (self._configuration.get_api_key_with_prefix("BearerToken") or "").strip()
            if not (token.isascii() and token.isprintable()):
                raise ConfigException("the token has a line break or an unusual character in it")
        headers = {"Accept": "application/json", "User-Agent": "kubefold"}
        return headers | {"Authorization": token} if token else headers

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        # When a credential plugin fails, the library only tells the root logger, and goes on as anonymous.
        complaints: list[str] = []

        def overhear(record: logging.LogRecord) -> bool:
            if record.module == "kube_config":
                complaints.append(record.getMessage())
            return record.module != "kube_config"

        with _loading:
            logging.root.addFilter(overhear)
            try:
                yield
            except Exception as error:  # It checks no types, so a malformed file can raise anything.
                raise UserError(f"cannot use {self.source} ({_cause(error)}): {self._remedy}") from None
            finally:
                logging.root.removeFilter(overhear)
        if complaints:
            cause = " ".join(complaints[0].split())[:300]
            raise UserError(f"the credential plugin in {self.source} failed ({cause}): install it, or log in again")


def _load_kubeconfig(paths: str, context: str | None, configuration: Any) -> str:
    merged = kube_config.KubeConfigMerger(paths).config
    loader = kube_config.KubeConfigLoader(merged, active_context=context, config_base_path=None)
    loader.load_and_set(configuration)
    return str(loader.current_context["name"])


def _cause(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1} is not YAML"  # The full message quotes the line, token and all.
    if isinstance(error, ConfigException | OSError | ImportError):
        return str(error).removeprefix("Invalid kube-config file. ").rstrip(".")
    return "it is not a well-formed kubeconfig"
