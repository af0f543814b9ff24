"""Namespaces: their deletion ends the counters that name them, and a bill can be split by their labels.

No fold sees another's partition, so each system that needs Namespaces logs their names and labels itself.
"""

from msgspec import field

from streams.api.fields import stored
from streams.api.metrics import Owner
from streams.api.system import AnyKind, Facts, Kind
from streams.api.views import Metadata, View


class NamespaceView(View):
    metadata: Metadata = field(default_factory=Metadata)


class Namespace(Facts, frozen=True):
    name: str


def namespace_kind(*, requires: AnyKind | None, owner: Owner | None = None) -> Kind[NamespaceView, Namespace]:
    return Kind(
        group="",
        name="Namespace",
        plural="namespaces",
        versions=("v1",),
        requires=requires,
        fields=stored(),
        view=NamespaceView,
        facts=Namespace,
        read=lambda view, context: Namespace(view.metadata.name),
        owns=(lambda namespace: [(owner, (namespace.name,))]) if owner else None,
    )
