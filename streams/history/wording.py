"""The answers of `usage`, `waits` and `jobs` as tables for people. Only here is anything rounded."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from math import fsum
from operator import itemgetter
from typing import Any

from streams.history.question import Answer
from streams.history.text import aligned_columns, duration, is_bytes
from streams.history.waits import PERCENTILES

_Columns = dict[str, list[Any]]  # A column at a time is several times quicker than a row at a time.


def hours_table(answer: Answer) -> list[str]:
    columns = _columns(answer)
    columns["hours"] = [f"{hours:.3f}" for hours in columns["hours"]]
    return _table(columns, numbers={"hours"}, optional={"cluster", "flavor"})


def bill_table(answer: Answer) -> list[str]:
    """With bytes in GiB, and a total for each resource and for the cost."""
    columns, cost = _columns(answer), f"cost ({answer.currency})" if answer.currency else "cost"
    resources, hours, costs = columns["resource"], columns["hours"], columns.pop("cost", None)
    places: dict[str, list[int]] = defaultdict(list)
    for place, resource in enumerate(resources):
        places[resource].append(place)
    for resource, own in sorted(places.items()):
        resources.append(resource)
        hours.append(fsum(map(hours.__getitem__, own)))
        if costs is not None:
            costs.append(_cost(map(costs.__getitem__, own)))

    units = list(map(_unit, resources))
    columns["hours"] = [f"{each / size:,.3f}" for each, (_, size) in zip(hours, units, strict=True)]
    columns["unit"] = [name for name, _ in units]
    if costs is not None:
        if len(places) > 1 and (whole := _cost(costs[: len(answer.rows)])) is not None:
            resources.append("all")
            costs.append(whole)
        columns[cost] = ["no price" if each is None else f"{each:,.2f}" for each in costs]
    return _table(columns, {"hours", cost}, {"cluster", "flavor"}, totals=len(resources) - len(answer.rows))


@cache
def _unit(resource: str) -> tuple[str, int]:
    return ("GiB-hours", 2**30) if is_bytes(resource) else ("core-hours" if resource.endswith("cpu") else "hours", 1)


def _cost(costs: Iterable[float | None]) -> float | None:
    known = [each for each in costs if each is not None]
    return fsum(known) if known else None


def waits_table(answer: Answer) -> list[str]:
    columns = _columns(answer)
    columns |= {name: _worded(columns[name], duration) for name in PERCENTILES}
    return _table(columns, numbers={"count", *PERCENTILES, "waiting", "gave_up"}, optional={"cluster"})


def jobs_table(answer: Answer) -> list[str]:
    def reason(row: dict[str, Any]) -> str:
        detail: str = f"by {row['preempted_by']}" if row["preempted_by"] else row["reason"]
        return "" if detail.lower() == row["outcome"] else detail

    columns = _columns(answer)
    columns |= {
        "owner": [row["owner_name"] and f"{row['owner_kind']}/{row['owner_name']}" for row in answer.rows],
        "queued_at": _worded(columns["queued_at"], lambda time: f"{time[:19]}Z"),
        "waited": _worded(columns["waited"], duration),
        "ran": _worded(columns["ran"], duration),
        "reason": list(map(reason, answer.rows)),
    }
    shown = ["cluster", "namespace", "name", "owner", "cluster_queue", "attempt", "queued_at", "waited", "ran"]
    columns = {name: columns[name] for name in (*shown, "outcome", "reason")}
    return _table(columns, {"attempt", "waited", "ran"}, {"cluster", "owner", "reason"})


def _columns(answer: Answer) -> _Columns:
    return {name: list(map(itemgetter(name), answer.rows)) for name in answer.columns}


def _worded(values: list[Any], word: Callable[[Any], str]) -> list[str | None]:
    return [None if each is None else word(each) for each in values]


def _table(columns: _Columns, numbers: Collection[str], optional: Collection[str], totals: int = 0) -> list[str]:
    """An `optional` column is left out if no row has a value in it. The last rows may be totals, with fewer cells."""
    shown = {name: values for name, values in columns.items() if name not in optional or any(values)}
    length = 1 + max(map(len, shown.values()))
    cells = [[name, *["-" if each is None else str(each) or "-" for each in values]] for name, values in shown.items()]
    for column in cells:
        column += [""] * (length - len(column))
    for place in range(length - totals, length):
        cells[0][place] = f"total {cells[0][place]}".rstrip()
    return aligned_columns(cells, right={index for index, name in enumerate(shown) if name in numbers})
