"""What the metrics of a kind write down about one version of an object."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import force_setattr

from streams.api.labels import shared
from streams.api.system import Context, Facts
from streams.systems.custom.labelling import LabelSet

Mark = tuple[str, int, str, int | None]
"""(token, metric, labels, amount): something that is so, and counts when it becomes so.

The token says what, for which metric. A duration that ends at deletion has its start as the amount.
"""


@lru_cache(maxsize=4096)
def _shared_gauges(gauges: tuple[int | float | str, ...]) -> tuple[int | float | str, ...]:
    """But for their owners, many objects have the same."""
    return tuple([shared(item) if type(item) is str else item for item in gauges])


class CustomFacts(Facts, frozen=True, omit_defaults=True):
    """Metrics are given by their index. Gauges lie flat, three items each: a tuple apiece costs far more memory."""

    gauges: tuple[int | float | str, ...] = ()  # metric, labels, value; JSON has no NaN or infinity, so those are text
    marks: tuple[Mark, ...] = ()
    holdings: tuple[tuple[int, str, int], ...] = ()  # metric, labels, amount
    unknown: tuple[int, ...] = ()  # the metrics that need a field which this version's record did not keep
    memo: Any = None  # see `durations`
    owners: tuple[str, ...] = ()  # for the gauges whose labels are patterns; see `owners`

    def __post_init__(self) -> None:
        # Here, and not in `read`, so that facts from a checkpoint are shared too.
        if self.owners:
            force_setattr(self, "gauges", _shared_gauges(self.gauges))


class Draft(msgspec.Struct, gc=False):
    """A facts that is being filled in."""

    context: Context
    gauges: list[Any] = []
    holdings: list[tuple[int, str, int]] = []
    marks: list[Mark] = []
    memo: list[Any] = []


Writer = Callable[[Any, LabelSet, Draft], None]
"""One compiled metric. It gets the object, and the labels that come from the object as a whole."""
