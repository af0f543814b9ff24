"""Attempts, one by one."""

import re
from typing import TYPE_CHECKING, get_args

from streams.errors import UserError
from streams.history.question import Answer, Question, Sql, plural
from streams.history.unseen import unseen
from streams.history.window import Window
from streams.systems.kueue import Outcome

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

OUTCOMES = get_args(Outcome)
QUEUED = "coalesce(queued_at, reserved_at, created_at)"

_LABEL = re.compile(r"!\s*([\w./-]+)|([\w./-]+)(?:\s*(==?|!=)\s*([^=!]*))?")
_COLUMNS = {
    **{name: name for name in ("cluster", "namespace", "name", "owner_kind", "owner_name", "local_queue")},
    **{name: name for name in ("cluster_queue", "priority", "attempt", "outcome", "reason", "preempted_by")},
    **{
        name: f"replace(strftime(epoch_ms(epoch_ms({name})), '%Y-%m-%dT%H:%M:%S.%gZ'), '.000Z', 'Z')"
        for name in ("queued_at", "reserved_at", "admitted_at", "ended_at")
    },
    "waited": "(coalesce(epoch_ms(admitted_at), last_at) - epoch_ms(queued_at)) / 1000",
    "ran": "(last_at - epoch_ms(admitted_at)) / 1000",
    "resources": """array_to_string(
        [each.key || '=' || rtrim(rtrim(each.value::VARCHAR, '0'), '.') FOR each IN map_entries(resources)], ' ')""",
    "uid": "uid",
}


class JobsQuestion(Question, frozen=True, kw_only=True):
    name: str = ""  # a part of the name of the Workload or of an owner
    queue: str = ""  # a ClusterQueue or a LocalQueue
    labels: tuple[str, ...] = ()  # all of KEY=VALUE, KEY!=VALUE, KEY and !KEY must hold
    outcomes: tuple[str, ...] = ()
    limit: int = 0  # only so many of the newest; 0 for all

    def check(self) -> None:
        super().check()
        for outcome in self.outcomes:
            if outcome not in OUTCOMES:
                raise UserError(f"--outcome takes {', '.join(OUTCOMES)}, not {outcome!r}")
        for label in self.labels:
            if not _LABEL.fullmatch(label):
                raise UserError(f"{label!r} is not KEY=VALUE, KEY!=VALUE, KEY or !KEY")
        if not 0 <= self.limit < 2**63:
            raise UserError("--limit must be a count, or 0 for all")


def jobs(db: "DuckDBPyConnection", question: JobsQuestion) -> Answer:
    """Those that waited or ran at some time in the window, oldest first. `waited` and `ran` are seconds so far."""
    question.check()
    sql = Sql(db)
    window = Window(sql, question, "kueue")
    conditions = [f"epoch_ms(first_at) < {window.until}", f"last_at >= {question.since or 0}"]
    if question.name:
        text = f"lower({sql.parameter(question.name)})"
        is_named = f"(contains(lower(name), {text}) OR contains(lower(array_to_string(owners, ' ')), {text}))"
        # Only the names are read whole. Their times then lead to the few rows that matter.
        times = f"FROM attempts WHERE {is_named}"
        first, last = sql.rows(f"SELECT epoch_us(min(created_at)), epoch_us(max(created_at)) {times}")[0]
        conditions += [is_named, f"created_at BETWEEN make_timestamptz({first or 0}) AND make_timestamptz({last or 0})"]
    if question.queue:
        conditions.append(f"{sql.parameter(question.queue)} IN (cluster_queue, local_queue)")
    if question.outcomes:
        conditions.append(f"list_contains({sql.parameter(list(question.outcomes))}, outcome)")
    conditions += [_has_label(sql, label) for label in question.labels]
    matching = f"""
        SELECT *, {QUEUED} AS first_at,
            coalesce(epoch_ms(ended_at), greatest(log_end, epoch_ms(first_at), epoch_ms(admitted_at))) AS last_at
        FROM ({window.rows("attempts")}) WHERE {" AND ".join(conditions)}"""

    order = ("first_at", "cluster", "namespace", "name", "uid", "attempt")
    shown = matching
    if question.limit:
        shown += f" ORDER BY {', '.join(f'{name} DESC' for name in order)} LIMIT {question.limit}"
    rows = sql.rows(f"SELECT {', '.join(_COLUMNS.values())} FROM ({shown}) ORDER BY {', '.join(order)}")
    answer = Answer(list(_COLUMNS), [dict(zip(_COLUMNS, row, strict=True)) for row in rows])
    if len(rows) == question.limit and (count := sql.value(f"SELECT count(*) FROM ({matching})")) > len(rows) > 0:
        answer.notes.append(f"these are the newest {len(rows):,} of {count:,} attempts: --limit 0 shows all")
    qualify(answer, sql, window)
    return answer


def qualify(answer: Answer, sql: Sql, window: Window) -> None:
    """Say what an answer about attempts cannot show. It adds up no time, so its window may reach past the log."""
    answer.findings += window.gaps(("Workload",))
    answer.notes += [window.absence()] if window.absence() else window.outside()
    answer.notes += window.dump_notes("Workloads")
    answer.notes += [text for what, text in unseen(sql, window).items() if what in ("runs", "end")]
    count = sql.value(f"""
        SELECT count(*) FROM ({window.rows("attempts")}) WHERE cluster_queue = ''
            AND epoch_ms({QUEUED}) < {window.until} AND coalesce(epoch_ms(ended_at), log_end) >= window_lo""")
    if count and "cluster_queue" in answer.columns:
        answer.notes.append(
            f"without their LocalQueues, the ClusterQueue is not known for {plural(count, 'attempt')} that got no quota"
        )


def _has_label(sql: Sql, requirement: str) -> str:
    found = _LABEL.fullmatch(requirement)
    assert found
    absent, key, operator, value = found.groups()
    label = f"labels[{sql.parameter(absent or key)}]"
    if not operator:
        return f"{label} IS {'' if absent else 'NOT '}NULL"
    return f"{label} IS {'' if operator == '!=' else 'NOT '}DISTINCT FROM {sql.parameter(value)}"
