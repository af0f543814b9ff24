"""kubefold's public API: what a system is declared with, and the log as a stream of changes. See docs/plugins.md."""

from streams.api.fields import stored
from streams.api.metrics import (
    Counter,
    Gauge,
    Histogram,
    Integral,
    Join,
    Link,
    Owner,
    Read,
    Reading,
    Route,
    Row,
    RuleError,
    StickyGauge,
    Tally,
)
from streams.api.quantity import Quantity
from streams.api.system import KNOWN_KINDS, NOW, Context, Facts, Kind, System
from streams.api.views import Condition, Metadata, Time, View, seconds
from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.kafka.layout import Layout
from streams.library import read_changes
from streams.sequence.changes import Change, Gap
from streams.systems.namespaces import namespace_kind

__all__ = [
    "KNOWN_KINDS",
    "NOW",
    "Change",
    "Condition",
    "Connection",
    "Context",
    "Counter",
    "Facts",
    "Gap",
    "Gauge",
    "Histogram",
    "Integral",
    "Join",
    "Kind",
    "Layout",
    "Link",
    "Metadata",
    "Owner",
    "Quantity",
    "Read",
    "Reading",
    "Route",
    "Row",
    "RuleError",
    "StickyGauge",
    "System",
    "Tally",
    "Time",
    "UserError",
    "View",
    "namespace_kind",
    "read_changes",
    "seconds",
    "stored",
]
