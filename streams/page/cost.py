"""The answer of `usage`, added up in one unit for the page's charts."""

from collections.abc import Iterator
from typing import Annotated, Any

from duckdb import DuckDBPyConnection as Database
from msgspec import Meta, Struct
from msgspec.structs import replace

from streams.history.question import Answer, Question
from streams.history.usage import UsageQuestion, usage

_LOST = ("failed", "preempted", "evicted")
_HAVE_QUOTA = ("cluster_queue", "cohort", "pool")
_LEADERS = 8
_MOST_CHARTED = 100  # Among more groups, the leaders would be too thin to see.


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
    leaders: Annotated[list[float], Meta(description=f"What each of the first {_LEADERS} rows used, if there are few.")]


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
    """It asks for the groups and for the periods apart, since a row for each pair would be slow with many groups."""
    asked = question.as_usage(prices, idle=idle)
    whole = usage(db, replace(asked, step="", idle=asked.idle and question.by in _HAVE_QUOTA))
    resources = sorted({row["resource"] for row in whole.rows}, key=lambda name: ("/" not in name, name))
    resource = question.resource or ("" if prices or not resources else resources[0])

    def valued(bill: Answer) -> Iterator[tuple[dict[str, Any], float]]:
        for row in bill.rows:
            if value := (row["hours"] if row["resource"] == resource else 0) if resource else row["cost"]:
                yield row, value

    groups: dict[tuple[str, str], Group] = {}
    for row, value in valued(whole):
        cluster, name = row["cluster"], row[question.by]
        groups.setdefault((cluster, name), Group(cluster=cluster, group=name)).add(row, value)
    rows = sorted(groups.values(), key=lambda each: (-each.used, each.cluster, each.group))
    charted = len(rows) <= _MOST_CHARTED or question.by == "pool"
    leaders = {(each.cluster, each.group): place for place, each in enumerate(rows[:_LEADERS] if charted else [])}

    stepped = usage(db, asked if charted else replace(asked, by=("outcome",), system=asked.charged_system()))
    total, periods = Sum(), dict[str, Period]()
    for row, value in valued(stepped):
        day = row.get("period", "")
        period = periods.get(day) or periods.setdefault(day, Period(period=day, leaders=[0.0] * len(leaders)))
        total.add(row, value)
        period.add(row, value)
        if charted and row.get("use", "used") == "used" and (key := (row["cluster"], row[question.by])) in leaders:
            period.leaders[leaders[key]] += value
    by_day, notes = [periods[day] for day in sorted(periods)], list(dict.fromkeys(whole.notes + stepped.notes))
    return Cost(resource, whole.currency, resources, asked.idle, total, by_day, rows, stepped.findings, notes)
