"""A kubeconfig's `exec` plugin, such as `aws eks get-token`.

The `kubernetes` package would run it with no time limit, and for every request in a token's last five minutes.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from streams.api.views import Time

TIMEOUT_SECONDS = 20
_LOGIN_SECONDS = 300  # for a person at a terminal, who may have to sign in
_RETRY_SECONDS = 5


class PluginFailed(Exception):
    """The message never holds what the plugin printed on standard output."""


class Credential(msgspec.Struct, rename="camel", frozen=True):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Time | None = None

    def has_expired(self) -> bool:
        return self.expiration_timestamp is not None and self.expiration_timestamp <= datetime.now(UTC)


class _Answer(msgspec.Struct):
    status: Credential


class Plugin:
    """Runs at once, and again whenever its credential has expired. `folder` is that of the kubeconfig."""

    def __init__(self, config: Mapping[str, Any], cluster: Mapping[str, Any], folder: str, *, first: bool) -> None:
        self._config, self._cluster, self._folder = config, cluster, folder
        self._running = threading.Lock()
        self.failure, self._retry_at = "", 0.0
        at_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
        self._credential = self._run(interactive=first and at_terminal and config.get("interactiveMode") != "Never")

    def credential(self) -> Credential:
        """The threads that waited for a run share its result, also if it failed."""
        with self._running:
            if self._credential.has_expired():
                if time.monotonic() < self._retry_at:
                    raise PluginFailed(self.failure)
                try:
                    self._credential, self.failure = self._run(interactive=False), ""
                except PluginFailed as error:
                    self.failure, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
                    raise
            return self._credential

    def _run(self, *, interactive: bool) -> Credential:
        command, limit = self._config["command"], _LOGIN_SECONDS if interactive else TIMEOUT_SECONDS
        try:
            process = subprocess.Popen(
                [command, *(self._config.get("args") or ())],
                cwd=self._folder,
                env=self._environment(interactive),
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if interactive else subprocess.PIPE,
                start_new_session=not interactive,  # so that its children can be ended with it
            )
        except OSError as error:
            raise PluginFailed(f"{command}: {error.strerror}. {self._config.get('installHint') or ''}") from None
        with process:
            try:
                output, complaint = process.communicate(timeout=limit)
            except subprocess.TimeoutExpired:
                raise PluginFailed(f"{command} gave no answer in {limit} s") from None
            finally:
                if process.returncode is None:
                    (os.kill if interactive else os.killpg)(process.pid, signal.SIGKILL)
        if process.returncode:
            said = (complaint or b"").decode(errors="replace")
            raise PluginFailed(f"{command} exited with status {process.returncode}. {said}")
        try:
            credential = msgspec.json.decode(output, type=_Answer).status
        except ValueError:
            raise PluginFailed(f"{command} did not print an ExecCredential") from None
        if not (credential.token or (credential.client_certificate_data and credential.client_key_data)):
            raise PluginFailed(f"{command} gave neither a token nor a certificate with its key")
        return credential

    def _environment(self, interactive: bool) -> dict[str, str]:
        spec: dict[str, Any] = {"interactive": interactive}
        if self._config.get("provideClusterInfo"):
            extensions = {each["name"]: each["extension"] for each in self._cluster.get("extensions") or ()}
            spec["cluster"] = {**self._cluster, "config": extensions.get("client.authentication.k8s.io/exec")}
        request = {"apiVersion": self._config["apiVersion"], "kind": "ExecCredential", "spec": spec}
        own = {each["name"]: each["value"] for each in self._config.get("env") or ()}
        return {**os.environ, **own, "KUBERNETES_EXEC_INFO": json.dumps(request, default=str)}
