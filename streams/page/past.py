"""The routes that ask a store. Each runs the command line's own function, in a child process, on a tenant's views."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, get_type_hints

import duckdb
from duckdb import DuckDBPyConnection as Database
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from streams.api.system import AnyKind
from streams.archive.reading import StoreSource
from streams.errors import UserError
from streams.fold.collector import collect_rarely
from streams.history import explaining, jobs, objects, usage, versions, waits, why
from streams.history.changes import spellings
from streams.history.question import Answer
from streams.history.why import names, wording
from streams.page import cost, moment, timeline
from streams.page.access import Scope
from streams.page.api import Route
from streams.page.health import Health, Nothing
from streams.page.limits import Children, Limits
from streams.page.narrowing import narrow
from streams.page.protocol import Refusal
from streams.page.reach import reach
from streams.rules import Rules
from streams.sequence.records import Record
from streams.store.columns import FOR_EVER
from streams.store.store import Store
from streams.systems import katib
from streams.systems.capsule.claims import CLAIM
from streams.systems.kueue import WORKLOAD
from streams.systems.scheduler import POD
from streams.tables.changes import changes_of

_CHARGED: dict[str, list[AnyKind]] = {"kueue": [WORKLOAD], "capsule": [CLAIM], "pods": [POD]}


@dataclass(frozen=True)
class Past:
    """What a child needs to answer."""

    url: str
    rules: Rules
    prices: str | None = None
    interval: int = 0  # the milliseconds between the archiver's writes
    limits: Limits = Limits()  # noqa: RUF009, it is frozen


class PricedUsageQuestion(usage.UsageQuestion, frozen=True, kw_only=True):
    server_prices: Annotated[bool, Meta(description="Without `prices`, use the server's if it has some.")] = False


class ToldStory(why.Story):
    text: Annotated[list[str], Meta(description="The lines that `kubefold why` prints.")] = []  # noqa: RUF012


@dataclass(frozen=True)
class _Asking:
    past: Past
    is_tenant: bool


def _usage(db: Database, question: PricedUsageQuestion, asking: _Asking) -> Answer:
    if question.idle and asking.is_tenant:
        raise Refusal(403, "idle quota belongs to no namespace, so only the operator's token may see it")
    if question.server_prices and question.prices is None:
        question = replace(question, prices=asking.past.prices)
    return usage.usage(db, question)


def _cost(db: Database, question: cost.CostQuestion, asking: _Asking) -> cost.Cost:
    return cost.cost(db, question, asking.past.prices, idle=not asking.is_tenant)


def _health(db: Database, question: Nothing, asking: _Asking) -> Health:
    return reach(db, asking.past.interval)


def _history(db: Database, question: versions.HistoryQuestion, asking: _Asking) -> versions.History:
    return versions.history(partial(changes_of, db), question, asking.past.rules.systems)


def _get(db: Database, question: objects.GetQuestion, asking: _Asking) -> objects.Objects:
    return objects.get(db, question, asking.past.rules.systems)


def _why(db: Database, question: why.WhyQuestion) -> ToldStory:
    story = why.why(db, question)
    return ToldStory(**asdict(story), text=wording.lines(story))


def _charged_kinds(question: usage.UsageQuestion | cost.CostQuestion) -> list[AnyKind]:
    system = (
        question.as_usage(None, idle=False) if isinstance(question, cost.CostQuestion) else question
    ).charged_system()
    return _CHARGED.get(system, [])


def _story_kinds(question: why.WhyQuestion) -> list[AnyKind]:
    others: dict[str, list[AnyKind]] = {CLAIM.name: [CLAIM], katib.EXPERIMENT.name: [katib.EXPERIMENT, katib.TRIAL]}
    return others.get(names.parse(question).kind, [WORKLOAD])


def _queue_kinds(question: Any) -> list[AnyKind]:
    return [CLAIM if question.kind == "pool" else WORKLOAD]


@dataclass(frozen=True)
class _Question:
    # It takes the database, the question and, if it wants, `asking`. Its type hints describe the route.
    run: Callable[..., Struct]
    summary: str
    kinds: Callable[[Any], Iterable[AnyKind]] | None = lambda question: [WORKLOAD]  # None: the kind that is named
    amounts: bool = False  # It tells of whole queues, so a tenant gets other teams' rows as anonymous amounts.

    @property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.run, localns={"DuckDBPyConnection": Database})


_QUESTIONS = {
    "/health": _Question(_health, "How far the store reaches, for each cluster and system."),
    "/queues": _Question(moment.queues, "The queues or pools at a moment.", _queue_kinds, amounts=True),
    "/members": _Question(moment.members, "Who holds a queue's quota, and who waits.", _queue_kinds, amounts=True),
    "/timeline": _Question(timeline.timeline, "Use, quota and waiting over time.", _queue_kinds, amounts=True),
    "/experiments": _Question(moment.experiments, "Experiments at a moment.", lambda question: [katib.EXPERIMENT]),
    "/cost": _Question(_cost, "The sums of /usage by group and period, at the server's prices.", _charged_kinds),
    "/usage": _Question(_usage, "What `kubefold usage` prints.", _charged_kinds),
    "/waits": _Question(waits.waits, "What `kubefold waits` prints."),
    "/jobs": _Question(jobs.jobs, "What `kubefold jobs` prints."),
    "/why": _Question(_why, "What `kubefold why` prints.", _story_kinds, amounts=True),
    "/history": _Question(_history, "What `kubefold history` prints.", None),
    "/get": _Question(_get, "What `kubefold get` prints.", None),
}


def past_routes(past: Callable[[], Past]) -> list[Route]:
    """`past` is asked for each question, since the configuration can be reloaded."""
    children = Children(past().limits, [__name__, "streams.cli.main"])  # Each child imports the program's script anew.

    def named_kinds(question: versions.HistoryQuestion | objects.GetQuestion) -> list[AnyKind]:
        known = {kind.id: kind for system in past().rules.systems.values() for kind in system.kinds if kind.plural}
        spelt = question.kind if isinstance(question, objects.GetQuestion) else question.kind_and_name()[0]
        return [kind for kind in known.values() if spelt.lower() in spellings(kind.id, kind.plural)]

    async def ask(path: str, question: Struct, scope: Scope | None) -> bytes:
        return await children.answer(partial(answer, past(), path, question, scope))

    explain = Route(
        "/explain",
        "What `kubefold explain` prints.",
        explaining.ExplainQuestion,
        explaining.Explanations,
        lambda question, scope: children.answer(partial(_explain, past(), question)),
    )
    return [explain] + [
        Route(
            path,
            each.summary,
            each.types["question"],
            each.types["return"],
            partial(ask, path),
            each.kinds or named_kinds,
            Answer.csv if each.types["return"] is Answer else None,
        )
        for path, each in _QUESTIONS.items()
    ]


def _explain(past: Past, question: explaining.ExplainQuestion) -> explaining.Explanations:
    """In the child. It folds records, which cannot be narrowed as the tables can, so only the operator may ask."""

    def read(rules: Rules, state_from: int | None, until: int | None) -> Iterable[Record]:
        return StoreSource(Store(past.url), None, question.cluster or None, rules).records(state_from, until)

    collect_rarely()
    return explaining.explain(read, question, past.rules)


def answer(past: Past, path: str, question: Any, scope: Scope | None) -> Struct:
    """In the child."""
    described = _QUESTIONS[path]
    since, until, state_at = getattr(question, "since", None), getattr(question, "until", None), None
    if hasattr(question, "at"):
        state_at = FOR_EVER if question.at is None else question.at
        since, until = state_at - 1, state_at
    if scope and described.amounts:
        since = None  # A tenant sees the queues that they have ever used.
    # The other questions choose their cluster themselves.
    cluster = question.cluster or None if path == "/history" else None
    if scope and cluster not in (None, scope.cluster):
        raise Refusal(400, f"the log has no cluster {cluster!r}")  # The store's own refusal would name the others.
    extra = {"asking": _Asking(past, bool(scope))} if "asking" in described.types else {}
    try:
        with StoreSource(Store(past.url), None, cluster, Rules()).database(since, until, state_at) as db:
            # What does not fit in this goes to disk. The rest of the child's memory is for the answer.
            db.execute(f"SET memory_limit = '{past.limits.memory // 2}B'; SET threads = 2")
            if scope:
                narrow(db, scope, amounts=described.amounts)
            try:
                return described.run(db, question, **extra)
            except UserError as error:
                raise Refusal(400, str(error)) from None
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except UserError as error:
        raise Refusal(503, "the store cannot be read: tell its operator" if scope else str(error)) from None
