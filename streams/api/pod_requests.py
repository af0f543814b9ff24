"""What a Pod asks of its node, by Kubernetes' rule."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

K = TypeVar("K")


def effective_requests(
    containers: Counter[K],
    init_containers: Iterable[tuple[Counter[K], bool]],
    pod_level: Counter[K],
    overhead: Counter[K],
) -> Counter[K]:
    """`containers` is their sum. Each init container comes with whether it is a sidecar."""
    # An init container runs beside the sidecars before it; the containers run beside all sidecars.
    sidecars: Counter[K] = Counter()
    peak: Counter[K] = Counter()
    for requests, is_sidecar in init_containers:
        running = sidecars + requests
        peak |= running
        if is_sidecar:
            sidecars = running
    return Counter({**(peak | (sidecars + containers)), **pod_level}) + overhead
