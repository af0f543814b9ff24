"""The answer of `usage`, added up in one unit for the page's charts."""

from collections import defaultdict
from typing import Annotated, Any

from duckdb import DuckDBPyConnection as Database
from msgspec import Meta, Struct

from streams.history.question import Question
from streams.history.usage import UsageQuestion, usage

_LOST = ("failed", "preempted", "evicted")
_LEADERS = 8


class CostQuestion(Question, frozen=True, kw_only=True):
    by: Annotated[str, Meta(description="One of the groups of /usage.")] = "cluster_queue"
    step: str = "day"
    timezone: str = "UTC"
    resource: Annotated[str, Meta(description="Give hours of this. By default money, if the server has prices.")] = ""

    def as_usage(self, prices: str | None, *, idle: bool) -> UsageQuestion:
        """Idle quota is asked for only where there is some: Pods have no quota, and it is no namespace's."""
        return UsageQuestion(
            since=self.since,
            until=self.until,
            cluster=self.cluster,
            namespace=self.namespace,
            by=(self.by,) if self.by == "pool" else (self.by, "outcome"),
            step=self.step,
            timezone=self.timezone,
            prices=prices,
            idle=idle and self.by != "node" and not self.namespace,
        )


class Sum(Struct, kw_only=True):
    used: float = 0
    lost: Annotated[float, Meta(description="The part of `used` that failed, or was preempted or evicted.")] = 0
    idle: Annotated[float, Meta(description="Nominal quota that was not used, less what was borrowed.")] = 0

    def add(self, row: dict[str, Any], value: float) -> None:
        if row.get("use", "used") != "used":
            self.idle += value  # What was borrowed is negative.
        else:
            self.used += value
            self.lost += value if row.get("outcome") in _LOST else 0


class Group(Sum):
    cluster: str
    group: str


class Period(Sum):
    period: str
    leaders: Annotated[list[float], Meta(description=f"What each of the first {_LEADERS} rows used.")]


class Cost(Struct):
    """The groups that used most come first."""

    resource: Annotated[str, Meta(description="The figures are hours of this, or money if it is empty.")]
    currency: str
    resources: list[str]
    has_idle: bool
    total: Sum
    periods: list[Period]
    rows: list[Group]
    findings: list[str]
    notes: list[str]


def cost(db: Database, question: CostQuestion, prices: str | None, *, idle: bool) -> Cost:
    asked = question.as_usage(prices, idle=idle)
    bill = usage(db, asked)
    resources = sorted({row["resource"] for row in bill.rows}, key=lambda name: ("/" not in name, name))
    resource = question.resource or ("" if prices or not resources else resources[0])
    total, groups, periods = Sum(), dict[tuple[str, str], Group](), dict[str, Period]()
    used: dict[tuple[str, str, str], float] = defaultdict(float)
    for row in bill.rows:
        if value := (row["hours"] if row["resource"] == resource else 0) if resource else row["cost"]:
            cluster, name, day = row["cluster"], row[question.by], row.get("period", "")
            total.add(row, value)
            periods.setdefault(day, Period(period=day, leaders=[])).add(row, value)
            is_used = row.get("use", "used") == "used"
            if is_used or name:  # Idle quota belongs to a queue or cohort, and to no other group.
                groups.setdefault((cluster, name), Group(cluster=cluster, group=name)).add(row, value)
            used[day, cluster, name] += value if is_used else 0
    rows = sorted(groups.values(), key=lambda each: (-each.used, each.cluster, each.group))
    for day, period in periods.items():
        period.leaders = [used[day, each.cluster, each.group] for each in rows[:_LEADERS]]
    by_day = [periods[day] for day in sorted(periods)]
    return Cost(resource, bill.currency, resources, asked.idle, total, by_day, rows, bill.findings, bill.notes)
