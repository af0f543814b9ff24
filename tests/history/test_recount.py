"""Bills and waits against a recount that knows only what was planned, half hour by half hour.

The twelve days hold the changes of clock in Berlin (29 March), Santiago (at midnight, 5 April) and Lord Howe
(by half an hour, 5 April).
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from functools import partial
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from streams.history.jobs import JobsQuestion, jobs
from streams.history.usage import UsageQuestion, usage
from streams.history.waits import WaitsQuestion, waits
from streams.tables.groups import widen_holdings
from tests.support import kueue
from tests.support.capsule import tenant
from tests.support.folding import added, deleted, heartbeat, modified
from tests.support.kueue import changed
from tests.support.tables import ask, namespace, tables

TICK = 1800
FIRST = 85 * 48  # 27 March
END = FIRST + 12 * 48
QUEUES, NAMESPACES, FLAVORS = ("a", "b"), ("x", "y", "z"), ("big", "small")
ZONES = ("Europe/Berlin", "America/Santiago", "Australia/Lord_Howe")
GROUPS = ["cluster_queue", "cohort", "namespace", "tenant", "workload", "outcome", "priority_class"]
GROUPS += ["label:team", "namespace_label:unit"]
PRICES = """
prices:
  - {resource: cpu, perHour: 0.1}
  - {resource: cpu, perHour: 0.3, from: 2026-04-02}
  - {resource: cpu, flavor: big, per: 500m, perHour: 0.7, from: 2026-03-30T07:30:00Z}
"""


@dataclass
class Stay:
    values: dict
    flavor: str
    cores: int
    queued: int
    reserved: int | None = None
    admitted: int | None = None
    ended: int | None = None


class World:
    def __init__(self, seed):
        self.random, self.stays, self._timed = random.Random(seed), [], []
        self.queues = {name: self._queue(name) for name in QUEUES}
        self.units = {name: self._namespace(name) for name in NAMESPACES}
        self.tenants = self._tenants()
        for index in range(60):
            self._job(f"job-{index}")

    def events(self):
        ordered = sorted(self._timed, key=lambda each: each[0])
        return [*(make(obj, at=tick * TICK) for tick, make, obj in ordered), heartbeat("kueue", END * TICK)]

    def group(self, values, tick, groups):
        """`values` has at least a ClusterQueue."""
        found = {"cohort": _at(self.queues[values["cluster_queue"]], tick)[0], **values}
        if name := values.get("namespace"):
            found |= {"tenant": _at(self.tenants, tick)[name], "namespace_label:unit": _at(self.units[name], tick)}
        return tuple(found.get(group, "") for group in groups)

    def _changes(self, choose):
        return {tick: choose() for tick in [FIRST, *sorted(self.random.sample(range(FIRST + 1, END), 3))]}

    def _queue(self, name):
        steps = self._changes(lambda: (self.random.choice(["", "east", "west"]), self.random.randint(0, 12)))
        for tick, (cohort, cores) in steps.items():
            queue = kueue.cluster_queue(name, {flavor: {"cpu": str(cores)} for flavor in FLAVORS}, cohort=cohort)
            self._timed.append((tick, modified, _created(queue)))
        self._timed += [(FIRST, added, kueue.local_queue(name, name, namespace=each)) for each in NAMESPACES]
        return steps

    def _namespace(self, name):
        steps = self._changes(lambda: self.random.choice(["", "red", "blue"]))
        for tick, unit in steps.items():
            self._timed.append((tick, modified, _created(namespace(name, {"unit": unit} if unit else {}))))
        return steps

    def _tenants(self):
        steps = self._changes(lambda: {name: self.random.choice(["", "oil", "gas"]) for name in NAMESPACES})
        for tick, owners in steps.items():
            for name in "oil", "gas":
                self._timed.append(
                    (tick, modified, tenant(name, {each: {} for each in owners if owners[each] == name}))
                )
        return steps

    def _job(self, name):
        rng = self.random
        tick, cores = rng.randrange(FIRST, END), rng.randint(1, 6)
        values = {
            "workload": name,
            "cluster_queue": rng.choice(QUEUES),
            "namespace": rng.choice(NAMESPACES),
            "priority_class": rng.choice(["", "high"]),
            "label:team": rng.choice(["one", "two"]),
        }
        options = {key: values[key] for key in ("namespace", "priority_class")}
        obj = kueue.workload(name, queue=values["cluster_queue"], pods=cores, at=tick * TICK, **options)
        obj = changed(obj, metadata={"labels": {"team": values["label:team"]}})
        self._timed.append((tick, added, obj))
        received = tick

        def step(longest, write, late=3):
            """Some ticks later, unless the log has ended by then. A write that dates itself may be received late."""
            nonlocal tick, obj, received
            tick = max(tick + rng.randint(0, longest), 0 if late else received)
            if tick > END:
                return False
            obj, received = write(obj, at=tick * TICK), min(max(received, tick + rng.randint(0, late)), END)
            self._timed.append((received, modified if late else deleted, obj))
            return True

        def delete(obj, at):
            return obj

        while True:
            stay = Stay(values | {"outcome": "waiting"}, rng.choice(FLAVORS), cores, tick)
            self.stays.append(stay)
            if rng.random() < 0.1:
                if step(60, delete, late=0):
                    stay.ended, stay.values["outcome"] = tick, "deleted"
                return
            if not step(60, partial(kueue.reserve, cluster_queue=values["cluster_queue"], flavor=stay.flavor)):
                return
            stay.reserved = tick
            if not step(2, kueue.pass_checks):
                return
            stay.admitted, stay.values["outcome"] = tick, "running"
            tick += 1
            outcome = rng.choice(["succeeded", "failed", "deleted", "preempted", "preempted"])
            write = {
                "succeeded": kueue.finish,
                "failed": partial(kueue.finish, reason="Failed"),
                "deleted": delete,
                "preempted": lambda obj, at: kueue.release(kueue.preempt(obj, by="a", at=at), at=at),
            }[outcome]
            if not step(120, write, late=0 if outcome == "deleted" else 3):
                return
            stay.ended, stay.values["outcome"] = tick, outcome
            if outcome != "preempted":
                return


def _created(obj):
    return changed(obj, metadata={"creationTimestamp": kueue.timestamp(FIRST * TICK)})


def _at(steps, tick):
    return steps[max(each for each in steps if each <= tick)]


def local(tick, zone):
    return (kueue.EPOCH + timedelta(seconds=tick * TICK)).astimezone(ZoneInfo(zone))


def period(tick, step, zone):
    day = local(tick, zone).date()
    while step != "day" and (day.weekday() if step == "week" else day.day - 1):
        day -= timedelta(1)
    return str(day)


def price(flavor, tick, zone):
    if flavor == "big" and local(tick, "UTC") >= datetime.fromisoformat("2026-03-30T07:30Z"):
        return Fraction("1.4")
    return Fraction("0.3" if str(local(tick, zone).date()) >= "2026-04-02" else "0.1")


@pytest.fixture(scope="module", params=range(3))
def world(request):
    world = World(request.param)
    with tables(world.events(), resumed=request.param == 0) as world.db:
        yield world


def asked(case):
    """A window as ticks, and the options of a question."""
    rng = random.Random(case)
    since, until = sorted(rng.sample(range(FIRST, END + 1), 2)) if case % 2 else (FIRST, END)
    step, zone, by = ("day", "day", "week", "month")[case % 4], ZONES[case % 3], rng.sample(GROUPS, rng.randint(1, 3))
    return range(since, until), {"since": since * TICK, "until": until * TICK, "step": step, "timezone": zone, "by": by}


@pytest.mark.parametrize("case", range(6))
def test_a_bill_equals_a_recount(world, case):
    ticks, options = asked(case)
    hours, costs = Counter(), Counter()
    zone, by = options["timezone"], options["by"]

    def charge(tick, values, flavor, use, cores):
        key = period(tick, options["step"], zone), "", *world.group(values, tick, by), flavor, "cpu", use
        hours[key] += Fraction(cores, 2)
        costs[key] += Fraction(cores, 2) * price(flavor, tick, zone)

    for tick in ticks:
        free = {(queue, flavor): _at(world.queues[queue], tick)[1] for queue in QUEUES for flavor in FLAVORS}
        for stay in world.stays:
            if stay.reserved is not None and stay.reserved <= tick < (stay.ended or END):
                charge(tick, stay.values, stay.flavor, "used", stay.cores)
                free[stay.values["cluster_queue"], stay.flavor] -= stay.cores
        for (queue, flavor), cores in free.items():
            if cores:
                charge(tick, {"cluster_queue": queue}, flavor, "idle" if cores > 0 else "borrowed", cores)

    answer = ask(world.db, usage, UsageQuestion, prices=PRICES, idle=True, **options)
    found = {tuple(row.values())[:-2]: (row["hours"], row["cost"]) for row in answer.rows}
    assert found == {key: (float(hours[key]), float(costs[key])) for key in hours}
    assert (len(found), answer.findings) == (len(answer.rows), [])


@pytest.mark.parametrize("case", range(6))
def test_waits_equal_a_recount(world, case):
    ticks, options = asked(case)
    seconds, others = defaultdict(list), defaultdict(Counter)
    periods = {tick: period(tick, options["step"], options["timezone"]) for tick in ticks}

    def key(stay, tick):
        return periods[tick], "", *world.group(stay.values, tick, options["by"])

    for stay in world.stays:
        left = stay.ended if stay.admitted is None else stay.admitted
        if stay.admitted in ticks:
            seconds[key(stay, left)].append((left - stay.queued) * TICK)
        elif left in ticks:
            others[key(stay, left)]["gave_up"] += 1
        for last in {name: tick for tick, name in periods.items()}.values():
            if stay.queued <= last < (END if left is None else left):
                others[key(stay, last)]["waiting"] += 1

    def expected(key):
        ordered = sorted(seconds[key])
        ranks = [ordered[-(-len(ordered) * part // 100) - 1] if ordered else None for part in (50, 95, 99, 100)]
        return *key, len(ordered), *ranks, others[key]["waiting"], others[key]["gave_up"]

    rows = ask(world.db, waits, WaitsQuestion, **options).rows
    assert [tuple(row.values()) for row in rows] == [expected(key) for key in sorted({*seconds, *others})]


def test_jobs_lists_each_planned_attempt(world):
    def planned(stay):
        ticks = stay.queued, stay.reserved, stay.admitted, stay.ended
        return (
            stay.values["workload"],
            stay.values["outcome"],
            *(tick and kueue.timestamp(tick * TICK) for tick in ticks),
        )

    columns = "name", "outcome", "queued_at", "reserved_at", "admitted_at", "ended_at"
    found = Counter(tuple(row[name] for name in columns) for row in ask(world.db, jobs, JobsQuestion).rows)
    assert found == Counter(map(planned, world.stays))


def test_windows_add_up_wherever_they_are_cut(world):
    def hours(since=None, until=None):
        rows = ask(world.db, usage, UsageQuestion, since, until, by=["tenant"]).rows
        return Counter({(row["tenant"], row["flavor"]): round(row["hours"] * 3_600_000) for row in rows})

    cuts = sorted(world.random.randrange((FIRST - 50) * TICK * 1000, (END + 50) * TICK * 1000) / 1000 for _ in range(4))
    assert sum((hours(*window) for window in pairwise([None, *cuts, None])), Counter()) == hours()


def test_the_widened_holdings_give_the_bill():
    world = World(0)
    groups = ["cohort", "tenant", "workload", "owner"]
    with tables(world.events(), resumed=False) as db:
        rows = ask(db, usage, UsageQuestion, by=groups).rows
        widen_holdings(db)
        end = "(SELECT max(until) FROM coverage)"
        found = db.sql(f"""
            SELECT cluster, {", ".join(groups)}, flavor, resource,
                sum(amount * epoch(coalesce(until, {end}) - since)) / 3600 h
            FROM holdings GROUP BY ALL HAVING h > 0 ORDER BY ALL""").fetchall()
    assert found == [tuple(row.values()) for row in rows]
