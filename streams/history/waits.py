"""How long attempts waited from the queue to their admission, and how many never got there."""

from typing import TYPE_CHECKING, Any

from streams.history import periods
from streams.history.grouping import checked_groups, empty_groups
from streams.history.jobs import QUEUED, qualify
from streams.history.question import Answer, Question, Sql, plural
from streams.history.window import Window
from streams.tables.groups import with_groups

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

PERCENTILES = ("p50", "p95", "p99", "max")
# An attempt that loses its reservation before its admission goes back to the queue, and so has not given up.
_GAVE_UP = """admitted_at IS NULL AND (outcome IN ('deleted', 'failed')
    OR outcome = 'evicted' AND (reason LIKE 'Deactivated%' OR reason LIKE 'InactiveWorkload%'))"""


class WaitsQuestion(Question, frozen=True, kw_only=True):
    by: tuple[str, ...] = ()
    step: str = ""
    timezone: str = "UTC"

    def groups(self) -> list[str]:
        return checked_groups("kueue", self.by, ("cluster",))

    def check(self) -> None:
        super().check()
        periods.check_step(self.step, self.timezone)
        self.groups()


def waits(db: "DuckDBPyConnection", question: WaitsQuestion) -> Answer:
    """A wait belongs to the period of its admission. `waiting` is as of each period's last instant."""
    question.check()
    sql, groups = Sql(db), question.groups()
    window = Window(sql, question, "kueue")
    lo = min(map(window.lo, window.lives), default=0)
    hi = min(max((life.until + 1 for life in window.lives), default=0), window.until)
    if question.step and not lo:
        lo = sql.value(f"SELECT coalesce(epoch_ms(min(created_at)), {hi}) FROM attempts")
    slices = periods.slices(lo, hi, question.step, question.timezone)

    key = ", ".join(["slice", "cluster", *(f"g{index}" for index in range(len(groups)))])
    found = sql.rows(f"""
        SELECT {key}, count(wait), quantile_disc(wait, [0.5, 0.95, 0.99, 1]),
            count(*) FILTER (event = 'waiting'), count(*) FILTER (event = 'gave_up'),
            count(*) FILTER (event = 'admitted' AND wait IS NULL)
        FROM ({with_groups(_events(sql, window, slices), groups, sql.parameter)}) GROUP BY ALL ORDER BY {key}""")

    columns = ["cluster", *groups, "count", *PERCENTILES, "waiting", "gave_up"]
    answer = Answer(["period", *columns] if question.step else columns, [])
    for index, *group, count, ranks, waiting, gave_up, _ in found:
        if count or waiting or gave_up:
            row: dict[str, Any] = {"period": slices[index].period} if question.step else {}
            seconds = [each / 1000 for each in ranks] if count else [None] * len(PERCENTILES)
            answer.rows.append(row | dict(zip(columns, [*group, count, *seconds, waiting, gave_up], strict=True)))
    qualify(answer, sql, window)
    if untimed := sum(row[-1] for row in found):
        answer.notes.append(f"left out {plural(untimed, 'admission')} for which the log lacks the start of the wait")
    answer.notes += empty_groups(sql, "kueue", groups, answer.rows)
    return answer


def _events(sql: Sql, window: Window, slices: list[periods.Slice]) -> str:
    """A query of spans, each one instant long, with `slice`, `event` and, of an admission, `wait` in milliseconds."""
    # The last instant of a log belongs to it. A Workload's own time may be a little later still.
    attempts = f"""
        SELECT *, least(log_end + 1, {window.until}) AS last_hi, epoch_ms(coalesce(admitted_at, ended_at)) AS left_at
        FROM ({window.rows("attempts")})"""
    left = f"""
        SELECT *, if(admitted_at IS NULL, 'gave_up', 'admitted') AS event,
            epoch_ms(admitted_at) - epoch_ms(queued_at) AS wait, least(left_at, log_end) AS lo, lo + 1 AS hi
        FROM ({attempts}) WHERE (admitted_at IS NOT NULL OR {_GAVE_UP}) AND window_lo <= lo AND lo < last_hi"""
    stays = f"""
        SELECT *, 'waiting' AS event, NULL::BIGINT AS wait,
            greatest(least(epoch_ms({QUEUED}), log_end), window_lo) AS lo,
            least(if(left_at IS NULL, NULL, least(left_at, log_end)), last_hi) AS hi
        FROM ({attempts}) WHERE lo < hi"""
    ends = sql.parameter([each.hi for each in slices])
    return f"""
        ({periods.sliced(sql, left, slices)}) UNION ALL
        SELECT * REPLACE (hi - 1 AS lo) FROM ({periods.sliced(sql, stays, slices)})
        WHERE hi = least(({ends}::BIGINT[])[slice + 1], last_hi)"""
