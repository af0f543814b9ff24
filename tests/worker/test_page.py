"""The page, in Chromium, over really folded tables. tests/local/test_demo.py gets it from a whole worker."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, time
from types import SimpleNamespace

import pytest

from streams.exposition.lines import Family, Patch
from streams.exposition.tables import Export, Table, table_of
from streams.fold.state import State
from streams.local.simulation import Capsule, Kueue, Simulation
from streams.local.simulation.watcher import SimulatedWatcher
from streams.rules import Rules
from streams.sequence import records
from streams.sequence.partitions import Place
from streams.web.server import open_endpoint, process_registry, serving
from streams.worker import page, view
from streams.worker.page import drawing
from tests.support.browser import Browser
from tests.support.capsule import pool
from tests.support.folding import added, series, to_records
from tests.support.process import eventually, scrape

RULES = Rules()
HOSTILE = "</h3><img src=x onerror=\"document.title='owned'\"> \\ &amp; $main {é}"


def folded(logged):
    state = State(RULES.systems)
    state.fold(logged)
    return table_of(state)


def simulated(*activities, minutes=5):
    now = int(time() * 1000)
    simulation = Simulation(activities, start=now - minutes * 60_000)
    return folded(SimulatedWatcher(simulation, RULES.systems).records(now))


def pools(*objects, cluster=""):
    return folded(to_records(map(added, objects), RULES, cluster))


class Site:
    """The worker's real routes, with tables and lag that the test sets."""

    def __init__(self, tables, export):
        self.tables, self.reason = list(tables), None
        place = Place("kueue", 0)
        replica = SimpleNamespace(tables=lambda: self.tables)
        follower = SimpleNamespace(
            served=replica, newest=replica, lag=lambda: {place: 1234}, not_ready=lambda: self.reason
        )
        endpoint, self._stop = open_endpoint(("127.0.0.1", 0)), threading.Event()
        self.url = endpoint.url

        async def serve():
            async with serving(endpoint, process_registry(), follower.not_ready, view.routes(lambda: follower, export)):
                await asyncio.to_thread(self._stop.wait)

        self._thread = threading.Thread(target=asyncio.run, args=[serve()])
        self._thread.start()

    def stop(self):
        self._stop.set()
        self._thread.join()


@pytest.fixture(scope="module")
def browser(chromium, tmp_path_factory):
    with Browser(chromium, tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    sites = []

    def open_site(*tables, **export):
        sites.append(Site(tables, Export(**export)))
        browser.open(sites[-1].url)
        return sites[-1]

    yield open_site
    browser.open("about:blank")
    for site in sites:
        site.stop()


def cards(browser, section):
    return browser.evaluate(f"[...document.querySelectorAll('#{section} h3')].map(each => each.firstChild.data)")


def test_it_shows_the_numbers_at_metrics_and_loads_nothing_else(browser, visit):
    site = visit(simulated(Kueue(1, 12), Capsule(1)))
    text = scrape(f"{site.url}/metrics")
    [used], [quota] = (
        [value for name, value in series(text, f"kueue_cluster_queue_{family}").items() if 'resource="cpu"' in name]
        for family in ("resource_usage", "nominal_quota")
    )
    assert browser.texts("#queues .bar .figure")[0] == f"{used:g} / {quota:g}"
    assert browser.evaluate("document.querySelector('#queues progress').value") == pytest.approx(
        min(used / quota, 1), abs=0.001
    )
    assert browser.texts("#pools .badge") == ["exhausted"]
    assert browser.texts("#summary .pill") == ["8 of 8 sources current", "lag: 1,234 records"]
    assert browser.texts(".family h3") == re.findall(r"^# TYPE (\S+)", text, re.M)

    requested = {e["params"]["request"]["url"] for e in browser.events if e["method"] == "Network.requestWillBeSent"}
    assert requested - {"data:,"} == {f"{site.url}/"}
    assert [e for e in browser.events if e["method"] in ("Log.entryAdded", "Runtime.exceptionThrown")] == []


def test_the_policy_stops_any_script_but_its_own(browser, visit):
    visit()
    browser.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = true'}))")
    assert browser.evaluate("window.ran") is None
    assert browser.texts("#tables .more") == ["There are no series yet."]


def test_stale_and_unwatched_sources_stand_out(browser, visit):
    now = int(time() * 1000)
    sources = [("Workload", "watching", now), ("Cohort", "watching", now - 600_000), ("LocalQueue", "forbidden", 0)]
    head = {"v": 1, "cluster": "", "system": "kueue"}
    log = []
    for kind, _, current in sources[:2]:
        listing = head | {"list": kind, "time": current}
        log += [
            records.ListStart(**listing, kind=kind, resource=kind, epoch=1, rv=1),
            records.ListEnd(**listing, count=0),
        ]
    statuses = tuple(records.SourceStatus(kind, kind, state) for kind, state, _ in sources)
    visit(folded([*log, records.Heartbeat(**head, time=now, sources=statuses)]))
    assert browser.texts(".source.bad .figure") == ["stale · 10 min", "forbidden"]
    assert browser.texts("#summary .bad") == ["1 of 3 sources current"]


def test_the_filter_outlasts_a_refresh_and_a_reload(browser, visit):
    def table(used):
        return pools(*(pool(name, hard={"cpu": "8"}, used={"cpu": used}) for name in ("alpha", "beta")))

    site = visit(table("1"))
    browser.type("input", "BETA usage")
    eventually(lambda: cards(browser, "pools") == ["beta"])
    assert browser.texts(".family h3") == ["capsule_pool_usage", "capsule_pool_usage_percentage"]

    site.tables = [table("6500m")]
    eventually(lambda: browser.texts("#pools .figure") == ["6.5 / 8"], timeout=15)
    assert browser.evaluate("document.activeElement.value") == "BETA usage"
    browser.open(browser.evaluate("location.href"))
    assert cards(browser, "pools") == ["beta"]

    for text, found in ('capsule_pool_usage{pool="alpha"', ["alpha"]), ("6.5", []):
        browser.type("input", text)
        eventually(lambda found=found: cards(browser, "pools") == found)
    assert browser.texts("#tables .more") == ["No series matches the filter."]


def test_hostile_names_stay_text(browser, visit):
    described = Table([Patch(Family("own", "gauge", HOSTILE), "", {"own ": "1\n"})])
    hostile = pool(HOSTILE, hard={HOSTILE: "0"}, used={HOSTILE: "1"})
    visit(pools(hostile, pool("plain", hard={"cpu": "1"}, used={"cpu": "0"})), described)
    assert cards(browser, "pools") == [HOSTILE, "plain"]
    assert HOSTILE in browser.texts(".family td") and HOSTILE in browser.texts(".family .dim")

    browser.type("input", HOSTILE)
    eventually(lambda: cards(browser, "pools") == [HOSTILE])
    browser.open(browser.evaluate("location.href"))
    assert browser.evaluate("[document.querySelector('input').value, document.images.length]") == [HOSTILE, 0]


@pytest.mark.parametrize(
    ("export", "sections"),
    [
        ({"allow": ("capsule_*",)}, ["pools", "sources", "tables"]),
        ({"deny": ("kueue_cluster_queue_resource_usage", "*_limit"), "prefix": "our_"}, ["sources", "tables"]),
        ({"series_limit": 2}, ["pools", "sources", "tables"]),
    ],
)
def test_it_shows_no_more_than_metrics_does(browser, visit, export, sections):
    site = visit(simulated(Kueue(1, 6), Capsule(1), minutes=1), **export)
    served = re.findall(r"^# TYPE (\S+)", scrape(f"{site.url}/metrics"), re.M)
    assert browser.texts(".family h3") == served
    assert browser.evaluate("[...document.querySelectorAll('section')].map(each => each.id)") == sections
    assert bool(browser.texts(".source")) == ("kubefold_source_gaps_total" in served)
    assert bool(browser.texts(".notice")) == ("kubefold_withheld_series" in served)


def test_it_says_why_it_is_not_ready_and_when_the_worker_has_gone(browser, visit):
    site = visit(pools(pool("alpha", hard={"cpu": "8"}, used={"cpu": "1"})))
    site.reason = "the tables have not yet caught up with the log"
    browser.open(site.url)
    assert site.reason in browser.texts(".notice")[0]
    assert "alpha" not in browser.texts("main")[0] and "lag: 1,234 records" in browser.texts("#summary .pill")

    site.reason = None
    browser.type("input", "a")
    eventually(lambda: cards(browser, "pools") == ["alpha"])
    assert not browser.evaluate("document.querySelector('#offline').checkVisibility()")
    site.stop()
    browser.type("input", "al")
    eventually(lambda: browser.evaluate("document.querySelector('#offline').checkVisibility()"))


def test_it_follows_the_colour_scheme(browser, visit):
    visit()
    for scheme, is_dark in ("dark", True), ("light", False):
        browser.prefer(scheme)
        style = "getComputedStyle(document.body)"
        text, background = browser.evaluate(f"[{style}.color, {style}.backgroundColor].map(c => +c.match(/\\d+/))")
        assert (text - background if is_dark else background - text) > 150


def test_a_large_cluster_is_capped_and_the_filter_finds_the_rest(browser, visit):
    lines = {f'own{{half="{number // 50_000}",name="thing-{number}"}} ': f"{number}\n" for number in range(100_000)}
    site = visit(simulated(Kueue(1000, 0), minutes=0), Table([Patch(Family("own", "gauge", ""), "", lines)]))
    assert len(cards(browser, "queues")) == drawing.MAX_CARDS
    assert "of 1,000 queues" in browser.texts("#queues .more")[0]
    assert "of 100,000 series" in browser.texts(".family .more")[-1]
    assert "half=0" not in browser.texts(".badge"), "that is true only of the rows that are drawn"
    assert browser.evaluate("document.querySelectorAll('*').length") < 15_000

    started = monotonic()
    browser.type("input", "thing-99999")
    eventually(lambda: browser.texts(".family td") == ["1", "thing-99999", "99999"])
    assert monotonic() - started < 10
    assert "forecasting-125" not in scrape(site.url)
    browser.type("input", "forecasting-125")
    eventually(lambda: cards(browser, "queues") == ["forecasting-125"])


def test_scrapes_are_answered_while_a_page_is_drawn(visit, monkeypatch):
    site = visit(pools(pool("alpha", hard={"cpu": "8"})))
    begun, scraped = threading.Event(), threading.Event()

    def slow_draw(*arguments):
        begun.set()
        scraped.wait(20)
        return drawing.draw(*arguments)

    monkeypatch.setattr(page, "draw", slow_draw)
    with ThreadPoolExecutor() as threads:
        drawn = threads.submit(scrape, site.url)
        assert begun.wait(20)
        assert "alpha" in scrape(f"{site.url}/metrics", timeout=10)
        scraped.set()
        assert "alpha" in drawn.result()
