"""The views of the past, in Chromium, on `kubefold demo`: real Kafka, a worker, the archiver and its store."""

import csv
import re
from datetime import UTC, datetime
from time import time
from types import SimpleNamespace

import pytest

from tests.support.pipeline import Pipeline
from tests.support.process import Kubefold, eventually, free_port
from tests.support.site import get


@pytest.fixture(scope="module")
def demo(kafka, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("demo"), free_port()
    with Kubefold(folder) as kubefold:
        pipeline = Pipeline(kubefold, kafka.address, f"views{port}{int(time())}")
        process = pipeline.start("demo", "--listen", f"127.0.0.1:{port}", "--data-dir", folder)
        eventually(lambda: "Open that page" in process.log() or process.returncode is not None, timeout=350)
        url = f"http://127.0.0.1:{port}"
        yield SimpleNamespace(url=url, ask=lambda path, **parameters: get(url, path, **parameters).json())


@pytest.fixture
def visit(demo, browser):
    yield lambda query: browser.open(f"{demo.url}/?{query}")
    assert browser.faults() == []
    browser.resize(1360, 900)
    browser.open("about:blank")


def test_from_the_overview_to_a_queue_and_back_in_time(demo, browser, visit):
    visit("from=14d")
    assert len(browser.wait_for("#queues .card")) == 8 and len(browser.wait_for("#pools .card")) == 5
    assert browser.wait_for("#experiments .badge") and len(browser.wait_for(".chart canvas")) == 2

    browser.click("#queues h3 a")
    assert re.search("view=queue.*from=14d", browser.evaluate("location.search"))
    assert browser.wait_for("#holding td a, #waiting td a") and eventually(
        lambda: len(browser.texts(".chart canvas")) == 4
    )

    browser.click(".time [aria-label=Earlier]")
    place = browser.evaluate("Object.fromEntries(new URLSearchParams(location.search))")
    then = demo.ask("members", name=place["name"], cluster="demo", at=place["to"])["rows"]
    names = sorted(row["name"] for row in then)
    eventually(lambda: browser.texts("#holding") and sorted(browser.texts("#holding td a, #waiting td a")) == names)


def test_a_namespace_finds_its_queue(browser, visit):
    visit("filter=search-prod")
    assert browser.wait_for("#queues h3") == ["search"]


def test_a_job_is_found_by_its_name_and_tells_who_preempted_it(demo, browser, visit):
    job = demo.ask("jobs", outcomes="preempted", limit=1, until=int(time() - 86_400) * 1000)["rows"][0]
    visit("view=jobs&from=1h")
    browser.wait_for("#jobs td")
    browser.press("/", 191)
    browser.call("Input.insertText", text=job["owner_name"].upper())
    eventually(lambda: set(browser.texts("#jobs td:first-child a")) == {f"Job/{job['owner_name']}"})
    browser.click("#jobs td a")
    assert any(span.startswith("preempted") for span in browser.wait_for(".lane i"))
    (line, *_) = (line for line in browser.texts("#story p") if "Preempted by Job" in line)
    assert re.search(r"Job (\S+)", line)[1] in browser.texts("#story a")
    assert any("Preempted" in change for change in browser.wait_for("#changes pre"))

    visit(f"view=job&name=Job/{job['owner_name'][:-1]}")
    assert job["owner_name"] in browser.wait_for("main > .notice")[0]


def test_cost_agrees_with_its_csv(browser, visit, tmp_path):
    visit(f"view=cost&by=namespace&from=13d&to={time_of(86_400)}")
    used, lost, idle = (float(re.sub("[$,]", "", text)) for text in browser.wait_for(".stat strong"))
    assert len(browser.wait_for(".chart canvas")) == 2 and not browser.texts("main details.notice")
    browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    browser.click(".csv")
    rows = list(csv.DictReader(eventually(lambda: (tmp_path / "usage.csv").read_text()).splitlines()))

    def cost(**wanted):
        return sum(float(row["cost"]) for row in rows if all(row[key] in each for key, each in wanted.items()))

    # The window starts 13 days before each question, and so moves a little between the two.
    assert used == pytest.approx(cost(use=["used"]), rel=0.001)
    assert 0 < lost == pytest.approx(cost(outcome=["failed", "preempted", "evicted"]), rel=0.01)
    assert 0 < idle == pytest.approx(cost(use=["idle", "borrowed"]), rel=0.001)


def time_of(seconds_ago):
    return f"{datetime.fromtimestamp(time() - seconds_ago, UTC):%Y-%m-%dT%H:%M:%SZ}"


@pytest.mark.parametrize(
    ("query", "last"), [("view=waits", "#groups td"), ("view=health", "#store td"), ("", "#pools")]
)
def test_a_view_fits_a_phone(browser, visit, query, last):
    browser.resize(360, 740)
    visit(query)
    browser.wait_for(last)
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
