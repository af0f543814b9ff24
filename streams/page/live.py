"""The routes under /live: the present, from the very series that a worker serves at /metrics."""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial
from time import time
from typing import Any

import msgspec
from msgspec import Struct

from streams.exposition.sources import source_health
from streams.exposition.tables import Export
from streams.page import served
from streams.page.access import Scope
from streams.page.api import Route
from streams.page.client import Client
from streams.page.health import Health, Nothing, Source, health_of
from streams.page.limits import Limits, Turns
from streams.page.overview import Experiments, ExperimentsQuestion, Queues, QueuesQuestion
from streams.page.protocol import Refusal
from streams.page.served import Families, FamiliesQuestion, FamilySeries, SeriesQuestion, Served
from streams.worker.follower import MAX_BEHIND_SECONDS, Follower

_ROUTES: dict[str, tuple[str, type[Struct], type[Struct]]] = {
    "/live/health": ("How current the worker and each source are.", Nothing, Health),
    "/live/queues": ("The queues or pools now, the most pressed first.", QueuesQuestion, Queues),
    "/live/experiments": ("Katib's Experiments now, by namespace and status.", ExperimentsQuestion, Experiments),
    "/live/families": ("The families at /metrics.", FamiliesQuestion, Families),
    "/live/series": ("The series of one family.", SeriesQuestion, FamilySeries),
}
_READERS: dict[type[Struct], Callable[[Served, Any], Struct]] = {
    QueuesQuestion: served.queues,
    ExperimentsQuestion: served.experiments,
    FamiliesQuestion: served.index,
    SeriesQuestion: served.series,
}


def live_routes(follower: Callable[[], Follower], export: Export) -> list[Route]:
    # Series are read in a thread, so that scrapes go on; and for one question at a time, so that they get their share.
    turns = Turns(Limits(running=1))

    async def ask(question: Struct, scope: Scope | None) -> bytes:
        if isinstance(question, Nothing):
            return msgspec.json.encode(_health(follower(), export))
        async with turns.take():
            current = follower()
            if (reason := _not_ready(current)) or not current.served:
                raise Refusal(503, reason)
            copy = Served(current.served.tables(), export)
            return await asyncio.to_thread(lambda: msgspec.json.encode(_READERS[type(question)](copy, question)))

    return [Route(path, *described, ask) for path, described in _ROUTES.items()]


def forwarded_routes(worker: Client) -> list[Route]:
    """For a process that has no tables of its own."""
    turns = Turns(Limits(running=4))

    async def ask(path: str, question: Struct, scope: Scope | None) -> bytes:
        try:
            async with turns.take():
                return await asyncio.to_thread(worker.ask, path, question)
        except Refusal as refusal:
            if refusal.status == 401:  # The caller's own token was accepted.
                raise Refusal(503, "the worker refuses the archiver's token: give both one --web-token-file") from None
            is_down = refusal.message.startswith(worker.url)
            raise Refusal(refusal.status, f"the worker at {refusal.message}" if is_down else refusal.message) from None

    return [Route(path, *described, partial(ask, path)) for path, described in _ROUTES.items()]


def _not_ready(follower: Follower) -> str:
    if follower.seconds_behind > MAX_BEHIND_SECONDS:
        return "the worker gets no answer from Kafka, or cannot keep up with it, so /metrics answers 503"
    reason = follower.not_ready()
    return f"the worker is not ready, and /metrics answers 503: {reason}" if reason else ""


def _health(follower: Follower, export: Export) -> Health:
    tables, now = (follower.served or follower.newest).tables(), time()
    problems = [reason] if (reason := _not_ready(follower)) else []
    problems += [f"the fold of {place.system} has stopped: {cause}" for place, cause in follower.stopped().items()]
    if withheld := Served(tables, export).withheld:
        problems.append(f"/metrics withholds {', '.join(withheld[:10])}, for having too many series or a taken name")
    sources = [
        Source(
            each.cluster,
            each.system,
            each.resource,
            each.scope,
            "stale" if each.is_stale(now) else "current" if each.state == "watching" else each.state,
            each.gaps,
            int(each.current * 1000) if each.current else None,
        )
        for each in source_health(tables)
    ]
    lag: Counter[str] = Counter()
    for place, records in follower.lag().items():
        lag[place.system] += records
    if follower.seconds_behind > MAX_BEHIND_SECONDS:
        return health_of(sources, problems, "")
    behind = lag.total() > 1000
    return health_of(sources, problems, "the worker is behind the log" if behind else "the watcher is silent", lag)
