"""A worker's own page, with no store: in Chromium, over really folded tables."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from time import time
from types import SimpleNamespace

import pytest

from streams.exposition.tables import Export, table_of
from streams.fold.state import State
from streams.local.simulation import Capsule, Katib, Kueue, Simulation
from streams.local.simulation.watcher import SimulatedWatcher
from streams.page import served
from streams.page.access import Access
from streams.page.live import live_routes
from streams.page.site import site
from streams.rules import Rules
from streams.sequence import records
from streams.sequence.partitions import Place
from streams.worker import view
from tests.support import kueue
from tests.support.capsule import pool
from tests.support.folding import added, series, to_records
from tests.support.process import eventually, scrape
from tests.support.site import Site

RULES = Rules()
HOSTILE = "</h3><img src=x onerror=\"document.title='owned'\"> \\ &amp; ${main} {é}"


def folded(logged):
    state = State(RULES.systems)
    state.fold(logged)
    return table_of(state)


def simulated(*activities, minutes=5, ago=0):
    end = int((time() - ago) * 1000)
    simulation = Simulation(activities, start=end - minutes * 60_000)
    return folded(SimulatedWatcher(simulation, RULES.systems, "demo").records(end))


def holding(*objects):
    return folded(to_records(map(added, objects), RULES))


class Worker(Site):
    """A worker's routes, with tables and a state that the test sets."""

    def __init__(self, tables, export, token=None, port=0):
        self.tables, self.reason = list(tables), None
        replica = SimpleNamespace(tables=lambda: self.tables)
        self.follower = follower = SimpleNamespace(served=replica, seconds_behind=0, stopped=dict)
        follower.lag, follower.not_ready = lambda: {Place("kueue", 0): 234}, lambda: self.reason
        page = site(Access(token), live=live_routes(lambda: follower, export))
        super().__init__(view.routes(lambda: follower, export) + page, token, port)


@pytest.fixture
def visit(browser):
    workers = []

    def open_page(*tables, query="", token=None, port=0, **export):
        workers.append(Worker(tables, Export(**export), token, port))
        if not port:
            browser.open(f"{workers[-1].url}/{query}")
        return workers[-1]

    yield open_page
    assert browser.faults() == []
    browser.open("about:blank")
    for worker in workers:
        worker.stop()


def shows(browser, selector, texts):
    def check():
        assert [" ".join(text.split()) for text in browser.texts(selector)] == texts

    eventually(check, 30, 0.05)


def test_it_shows_the_numbers_at_metrics_and_loads_nothing_from_elsewhere(browser, visit):
    worker = visit(simulated(Kueue(1, 12), Capsule(1), Katib(2, 1)))
    text = scrape(f"{worker.url}/metrics")
    [reserved], [quota] = (
        [value for name, value in series(text, f"kueue_cluster_queue_{family}").items() if 'resource="cpu"' in name]
        for family in ("resource_reservation", "nominal_quota")
    )
    assert f"{reserved:g} / {quota:g} {int(100 * reserved / quota)}%" in browser.wait_for("#queues .figure")
    assert "exhausted" in browser.wait_for("#pools .badge")
    assert sum(int(each.split()[0]) for each in browser.wait_for("#experiments .badge")) == 2
    assert re.fullmatch(r"Current\s*updated \d\d:\d\d:\d\d", browser.texts("#freshness")[0].strip())
    shows(browser, "nav .entry", ["Overview", "Health", "Tables"])

    browser.click("nav a[href='?view=tables']")
    assert browser.wait_for(".index td a") == re.findall(r"^# TYPE (\S+)", text, re.M)
    assert browser.evaluate("document.documentElement.scrollHeight") <= 900
    requested = {e["params"]["request"]["url"] for e in browser.events if e["method"] == "Network.requestWillBeSent"}
    assert all(url.startswith(f"{worker.url}/") for url in requested)


def test_the_policy_stops_any_script_but_its_own(browser, visit):
    visit()
    assert "There are no queues" in browser.wait_for(".empty")[0]
    browser.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = true'}))")
    assert browser.evaluate("window.ran") is None and len(browser.faults()) == 1
    browser.events.clear()


def test_the_most_pressed_queues_come_first_and_none_looks_idle(browser, visit):
    wide = {f"flavor-{n}": {"cpu": "10", "memory": "2Ti", "nvidia.com/gpu": "4"} for n in range(5)}
    gpus = kueue.workload("big", requests={"nvidia.com/gpu": "8", "memory": "40Gi"})
    visit(
        holding(
            *(kueue.cluster_queue(f"calm-{number}") for number in range(34)),
            kueue.cluster_queue("wide", wide),
            kueue.admit(gpus, "wide", flavor="flavor-4"),
            kueue.cluster_queue("checking"),
            kueue.reserve(kueue.workload("checked", requests={"cpu": "10"}), "checking"),
            kueue.cluster_queue("held", active=False),
            kueue.cluster_queue("starved"),
            kueue.local_queue("hungry", "starved"),
            *(kueue.workload(f"waits-{number}", queue="hungry") for number in range(1200)),
        )
    )
    assert browser.wait_for(".card h3")[:4] == ["starved", "held", "wide", "checking"]
    starved, held, wide, checking = (" ".join(text.split()) for text in browser.texts(".card")[:4])
    assert "1,200 waiting" in starved and "held or inactive" in held
    assert "1 starting" in checking and "10 / 10 100%" in checking
    assert wide.index("8 / 4 200%") < wide.index("40 GiB / 2 TiB 1%") < wide.index("12 more")
    assert "Showing 12 of 38" in browser.texts("#queues .more")[0]


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("search", ["search"]),
        ("ADS", ["ads"]),
        ("research", ["language", "robotics", "speech", "vision"]),
        ("cluster=demo cohort!=research f", ["forecasting", "fraud"]),
        ("cluster=dem", []),
        ('kueue_pending_workloads{cluster_queue=~"vis.*|ads", cluster="demo"}', ["ads", "vision"]),
    ],
)
def test_a_filter_takes_words_labels_and_selectors(wanted, found):
    with Worker([simulated(Kueue(8, 0), minutes=0)], Export()) as worker:
        assert [row["name"] for row in worker.get("live/queues", filter=wanted, order="name").json()["rows"]] == found
        rows = worker.get("live/series", name="kueue_cluster_queue_nominal_quota", filter=wanted).json()["rows"]
        assert sorted({row["labels"]["cluster_queue"] for row in rows}) == ([] if "{" in wanted else found)


def test_a_refresh_keeps_the_filter_the_selection_the_scroll_and_the_focus(browser, visit):
    def table(used):
        return holding(*(pool(name, hard={"cpu": "8"}, used={"cpu": used}) for name in ("alpha", "beta-" + "x" * 250)))

    worker = visit(table("1"), query="?view=tables&name=capsule_pool_usage")
    browser.wait_for("td")
    browser.press("/", 191)
    browser.call("Input.insertText", text="BETA")
    shows(browser, "td.mono", ["1"])
    browser.press("Tab", 9)
    state = "[document.activeElement.className, document.activeElement.scrollLeft, getSelection().toString()]"
    browser.evaluate(
        "document.activeElement.scrollLeft = 99; getSelection().selectAllChildren(document.querySelector('th'))"
    )
    worker.tables = [table("6500m")]
    shows(browser, "td.mono", ["6.5"])
    assert browser.evaluate(state) == ["scroller", 99, "pool"]
    browser.open(browser.evaluate("location.href"))
    shows(browser, "td.mono", ["6.5"])
    assert browser.evaluate("document.querySelector('input').value") == "BETA"


def test_hostile_names_stay_text(browser, visit):
    visit(holding(pool(HOSTILE, hard={HOSTILE: "0"}, used={HOSTILE: "1"})))
    assert browser.wait_for("#pools h3") == [HOSTILE]
    browser.click("nav a[href='?view=tables']")
    browser.wait_for(".index")
    browser.click("a[href$='=capsule_pool_usage']")
    assert HOSTILE in browser.wait_for("#series td")
    assert browser.evaluate("document.querySelectorAll('main img').length") == 0


@pytest.mark.parametrize(
    ("export", "queues", "pools"),
    [({"allow": ("capsule_*",)}, 0, 1), ({"deny": ("*_limit",), "prefix": "our_"}, 1, 0), ({"series_limit": 2}, 0, 0)],
)
def test_it_shows_no_more_than_metrics_does(export, queues, pools):
    with Worker([simulated(Kueue(1, 6), Capsule(1), minutes=1)], Export(**export)) as worker:
        names = re.findall(r"^# TYPE (\S+)", scrape(f"{worker.url}/metrics"), re.M)
        assert [row["name"] for row in worker.get("live/families").json()["rows"]] == names
        for kind, count in ("queue", queues), ("pool", pools):
            answer = worker.get("live/queues", kind=kind).json()
            assert (len(answer["rows"]), len(answer["notes"])) == (count, 1 - count)
        assert bool(worker.get("live/health").json()["problems"]) == ("kubefold_withheld_series" in names)


def test_a_silent_watcher_is_named_and_its_cards_look_old(browser, visit):
    now, head = int(time() * 1000), {"v": 1, "cluster": "", "system": "katib"}
    refused = records.Heartbeat(**head, time=now, sources=(records.SourceStatus("Trial", "trials", "forbidden"),))
    worker = visit(simulated(Kueue(1, 2), minutes=1, ago=600), folded([refused]))
    assert browser.wait_for("#problems .notice") == [
        "The watcher is not following trials (forbidden), so those numbers are old or missing.",
        "The numbers of kueue in the cluster demo are old: the watcher is silent.",
    ]
    assert "stale" in browser.wait_for(".card.old .badge") and "Not current" in browser.texts("#freshness")[0]
    browser.click("#freshness")
    assert re.search(r"\d\d:\d\d:\d\d 10m", " ".join(browser.wait_for("#sources td")))
    browser.open(f"{worker.url}/?view=tables&name=kubefold_source_current_timestamp_seconds")
    assert re.search(r"\d \w+,? .*\d\d:\d\d:\d\d", browser.wait_for("td.figure.dim")[0])


def test_it_names_kafka_the_worker_and_the_token_when_each_fails(browser, visit):
    table = holding(pool("alpha", hard={"cpu": "8"}, used={"cpu": "1"}))
    worker = visit(table, token="first")
    assert "kubectl create token" in browser.wait_for(".sign-in")[0]
    browser.type("input", "first")
    browser.press("Enter", 13)
    assert browser.wait_for("#pools h3") == ["alpha"]
    browser.evaluate("getSelection().selectAllChildren(document.querySelector('#pools h3'))")

    worker.follower.seconds_behind = 60
    assert "no answer from Kafka" in browser.wait_for("#problems .notice")[0]
    assert browser.wait_for(".old #pools h3") == ["alpha"]
    assert worker.get("live/health", "first").json()["lag"] is None

    worker.stop()
    shows(browser, "#problems .notice", ["The kubefold server does not answer."])
    assert "Not current" in browser.texts("#freshness")[0]

    visit(table, token="second", port=worker.port)
    assert "The token is not accepted" in browser.wait_for(".sign-in .notice")[0]
    assert not any("first" in e["params"]["request"]["url"] for e in browser.events if "request" in e["params"])


def test_it_follows_the_colour_scheme(browser, visit):
    visit()
    for scheme, is_dark in ("dark", True), ("light", False):
        browser.prefer(scheme)
        style = "getComputedStyle(document.body)"
        text, background = browser.evaluate(f"[{style}.color, {style}.backgroundColor].map(c => +c.match(/\\d+/))")
        assert (text - background if is_dark else background - text) > 150


def test_a_large_cluster_is_paged_and_the_filter_finds_the_rest(browser, visit):
    worker = visit(simulated(Kueue(1000, 0), minutes=0))
    assert "Showing 12 of 1,000" in browser.wait_for("#queues .more")[0]
    browser.type("input", "forecasting-125")
    shows(browser, ".card h3", ["forecasting-125"])
    answer = worker.get("live/series", name="kueue_cluster_queue_nominal_quota", page_size=7).json()
    assert (answer["matching"], len(answer["rows"])) == (3000, 7)


def test_scrapes_are_answered_while_series_are_read(monkeypatch):
    begun, scraped, arranged = threading.Event(), threading.Event(), served.arranged

    def slowly(*arguments):
        begun.set()
        scraped.wait(20)
        return arranged(*arguments)

    monkeypatch.setattr(served, "arranged", slowly)
    table = holding(pool("alpha", hard={"cpu": "8"}, used={"cpu": "1"}))
    with Worker([table], Export()) as worker, ThreadPoolExecutor() as threads:
        asked = threads.submit(worker.get, "live/queues", kind="pool")
        assert begun.wait(20)
        assert "alpha" in scrape(f"{worker.url}/metrics", timeout=10)
        scraped.set()
        assert asked.result().json()["rows"][0]["name"] == "alpha"
