"""The answers of `usage`, `waits` and `jobs` as tables for people. Only here is anything rounded."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from math import fsum
from typing import Any

from streams.history.question import Answer
from streams.history.text import aligned, duration, is_bytes
from streams.history.waits import PERCENTILES

_Row = dict[str, Any]


def hours_table(answer: Answer) -> list[str]:
    rows = [row | {"hours": f"{row['hours']:.3f}"} for row in answer.rows]
    return _table(answer.columns, rows, numbers={"hours"}, optional={"cluster", "flavor"})


def bill_table(answer: Answer) -> list[str]:
    """With bytes in GiB, and a total for each resource and for the cost."""
    columns, cost = list(answer.columns), f"cost ({answer.currency})" if answer.currency else "cost"
    columns.insert(columns.index("hours") + 1, "unit")
    has_cost = "cost" in columns
    if has_cost:
        columns[-1] = cost

    def worded(row: _Row) -> _Row:
        resource = row["resource"]
        hours = row["hours"] / 2**30 if is_bytes(resource) else row["hours"]
        unit = "GiB-hours" if is_bytes(resource) else "core-hours" if resource.endswith("cpu") else "hours"
        money = "no price" if row.get("cost") is None else f"{row['cost']:,.2f}"
        return row | {"hours": f"{hours:,.3f}", "unit": unit, cost: money}

    by_resource: dict[str, list[_Row]] = defaultdict(list)
    for row in answer.rows:
        by_resource[row["resource"]].append(row)
    totals = [
        worded({"resource": resource, "hours": fsum(row["hours"] for row in rows), "cost": _cost(rows)})
        for resource, rows in sorted(by_resource.items())
    ]
    if has_cost and len(totals) > 1 and (whole := _cost(answer.rows)) is not None:
        totals.append({"resource": "all", cost: f"{whole:,.2f}"})
    return _table(columns, list(map(worded, answer.rows)), {"hours", cost}, {"cluster", "flavor"}, totals)


def _cost(rows: list[_Row]) -> float | None:
    costs = [row["cost"] for row in rows if row.get("cost") is not None]
    return fsum(costs) if costs else None


def waits_table(answer: Answer) -> list[str]:
    rows = [_with(row, PERCENTILES, duration) for row in answer.rows]
    return _table(answer.columns, rows, numbers={"count", *PERCENTILES, "waiting", "gave_up"}, optional={"cluster"})


def jobs_table(answer: Answer) -> list[str]:
    def worded(row: _Row) -> _Row:
        detail = f"by {row['preempted_by']}" if row["preempted_by"] else row["reason"]
        return _with(row, ("waited", "ran"), duration) | {
            "owner": row["owner_name"] and f"{row['owner_kind']}/{row['owner_name']}",
            "queued_at": row["queued_at"] and f"{row['queued_at'][:19]}Z",
            "reason": "" if detail.lower() == row["outcome"] else detail,
        }

    columns = ["cluster", "namespace", "name", "owner", "cluster_queue", "attempt", "queued_at", "waited", "ran"]
    rows = list(map(worded, answer.rows))
    return _table([*columns, "outcome", "reason"], rows, {"attempt", "waited", "ran"}, {"cluster", "owner", "reason"})


def _with(row: _Row, names: Collection[str], word: Callable[[Any], str]) -> _Row:
    return row | {name: word(row[name]) for name in names if row[name] is not None}


def _table(
    columns: list[str],
    rows: list[_Row],
    numbers: Collection[str],
    optional: Collection[str],
    totals: Sequence[_Row] = (),
) -> list[str]:
    """An `optional` column is left out if no row has a value in it."""
    columns = [name for name in columns if name not in optional or any(row[name] for row in rows)]
    cells = [["-" if row[name] in ("", None) else str(row[name]) for name in columns] for row in rows]
    for total in totals:
        line = [total.get(name, "") for name in columns]
        cells.append([f"total {line[0]}".rstrip(), *line[1:]])
    return aligned([columns, *cells], right={index for index, name in enumerate(columns) if name in numbers})
