"""Quantities and conditions as Capsule turns them into sample values."""

from collections.abc import Iterable, Mapping

from streams.api.metrics import Mark, Reading
from streams.api.quantity import Quantity
from streams.api.views import View

GROUP = "capsule.clastix.io"
VERSIONS = ("v1beta2",)

Amounts = dict[str, int]  # resource -> thousandths
Flags = dict[str, int]  # condition type -> 1 or 0


class Condition(View):
    type: str = ""
    status: str = ""
    reason: str = ""


def reading(name: str, help: str, labels: tuple[str, ...], differs: str = "", mark: Mark = "exact") -> Reading:
    return Reading(name, help, labels, upstream=True, differs=differs, mark=mark)


def amounts(quantities: Mapping[str, Quantity]) -> Amounts:
    return {resource: quantity.milli for resource, quantity in quantities.items()}


def first(conditions: Iterable[Condition], type: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type), None)


def flags(conditions: Iterable[Condition], *types: str) -> Flags:
    return {type: int(found.status == "True") for type in types if (found := first(conditions, type))}


# Both round at the same steps as Capsule's Go code, so that the results agree to the last bit.


def value(milli: int) -> float:
    return float(milli) / 1000


def percentage(part: int, whole: int) -> float:
    return float(part) / float(whole) * 100 if whole > 0 else 0.0
