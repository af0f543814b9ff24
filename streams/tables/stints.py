"""What a Workload or Pod has held in one run.

Its rows become final only when the run ends. Only then is the outcome known, and a change that was received late
may turn out to lie after the end.
"""

from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import astuple

from streams.tables.rows import Holding, amount

Amounts = tuple[tuple[str, str, int], ...]
"""Flavor, resource and thousandths."""


class Holder(Struct, array_like=True, gc=False):
    """The first columns of `holdings`, in their order."""

    cluster: str
    system: str
    namespace: str
    name: str
    uid: str
    created_at: int
    owner_kind: str
    owner_name: str
    labels: dict[str, str]
    cluster_queue: str = ""
    local_queue: str = ""
    priority_class: str = ""
    pool: str = ""
    node: str = ""


class Stint(Struct, array_like=True, gc=False):
    since: int
    holder: Holder
    amounts: Amounts


def extend(stints: list[Stint], since: int, holder: Holder, amounts: Amounts) -> None:
    if not stints:
        stints.append(Stint(since, holder, amounts))
    elif stints[-1].amounts != amounts or stints[-1].holder != holder:
        stints.append(Stint(max(since, stints[-1].since), holder, amounts))


def holdings(
    stints: list[Stint], until: int | None, attempt: int, outcome: str, row: Callable[..., Holding] = Holding
) -> Iterator[Holding]:
    for stint in reversed(stints):
        if until is None or stint.since < until:
            columns = (*astuple(stint.holder), attempt, outcome)
            for flavor, resource, thousandths in stint.amounts:
                if thousandths:
                    yield row(*columns, flavor, resource, amount(thousandths), stint.since, until)
            until = stint.since
