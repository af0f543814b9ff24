"""What a watcher is asked to watch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    kubeconfig: str | None = None  # None: $KUBECONFIG, then ~/.kube/config, then the Pod's service account
    context: str | None = None
    cluster: str = ""
    systems: tuple[str, ...] = ()  # (): all but those that are opt-in
    namespaces: tuple[str, ...] = ()  # (): all
    buffer_size: int = 256 << 20
    rebind: bool = False
