"""The API over a store: its description, paging, limits, and `--server`."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import jsonschema
import msgspec
import pytest
from click.testing import CliRunner

from streams.cli.main import kubefold as command
from streams.exposition.tables import Export, table_of
from streams.fold.state import State
from streams.history.timeline import until
from streams.local.simulation.engine import START
from streams.local.simulation.publisher import PRICES
from streams.page import served
from streams.page.access import Access
from streams.page.api import Route
from streams.page.health import Nothing
from streams.page.limits import Children, Limits
from streams.page.overview import ExperimentsQuestion, QueuesQuestion
from streams.page.past import Past, past_routes
from streams.page.site import site
from streams.rules import Rules
from tests.support import stores
from tests.support.site import Site

MIDDLE = START + 30 * stores.MINUTE


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    log, store = stores.simulated_log(seed=5), tmp_path_factory.mktemp("past") / "store"
    stores.archive(store, log)
    with Site(site(Access(), past=past_routes(lambda: Past(str(store), Rules(), PRICES.read_text())))) as server:
        job = server.get("jobs", outcomes="succeeded", limit=1).json()["rows"][0]
        yield SimpleNamespace(log=log, store=store, get=server.get, url=server.url, job=SimpleNamespace(**job))


def test_every_answer_fits_the_description(past):
    description = past.get("openapi.json").json()
    required = {
        "members": {"name": "vision", "cluster": "east"},
        "why": {"name": f"job/{past.job.owner_name}", "cluster": past.job.cluster},
        "history": {"name": f"workload/{past.job.name}"},
        "get": {"kind": "clusterqueues"},
        "explain": {"series": "kueue_admitted_active_workloads"},
    }
    for path, item in description["paths"].items():
        name, operation = path.removeprefix("/api/v1/"), item["get"]
        assert {each["name"] for each in operation["parameters"] if each["required"]} <= set(required.get(name, ()))
        response = past.get(name, **required.get(name, {}))
        assert response.status == 200, response.data
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(response.json(), schema | {"components": description["components"]})


@pytest.mark.parametrize(
    ("path", "parameters", "status", "cause"),
    [
        ("jobs", {"namespce": "a"}, 400, "no parameter 'namespce'"),
        ("jobs", {"since": "yesterday"}, 400, "since is not a time"),
        ("jobs", {"since": "9" * 5000}, 400, "since is not a time"),
        ("jobs", {"queue": ["a", "b"]}, 400, "more than once"),
        ("jobs", {"page_size": 10_001}, 400, "<= 10000"),
        ("jobs", {"continue": "stale.500"}, 410, "first page"),
        ("usage", {"by": "1); DROP VIEW holdings; --"}, 400, "has no group"),
        ("queues", {"filter": 'a=~"(a+)+b"'}, 400, "more than the filter can match"),
        ("queues", {"format": "csv"}, 400, "no CSV"),
        ("members", {"name": "' OR true --"}, 404, "there is no queue"),
        ("why", {}, 400, "name"),
    ],
)
def test_bad_input_is_refused_with_its_cause(past, path, parameters, status, cause):
    response = past.get(path, **parameters)
    assert response.status == status and cause in response.json()["error"]


def test_pages_add_up_to_the_whole(past):
    whole, rows, more = past.get("jobs", page_size=10_000).json(), [], {}
    for _ in range(-(-whole["page"]["total"] // 20)):
        page = past.get("jobs", page_size=20, **more).json()
        rows, more = rows + page["rows"], {"continue": page["page"]["continue"]}
    assert rows == whole["rows"] and len(rows) > 40 and more == {"continue": None}


@pytest.mark.parametrize(
    "words",
    [
        "usage --by namespace,outcome --step day --idle --prices {prices} --format csv",
        "waits --cluster west --from 2026-01-01T00:20:00Z",
        "jobs --outcome succeeded,failed -l team=vision --format json",
        "why job/{job.owner_name} --cluster {job.cluster} --format json",
        "history workload/{job.name}",
        "get workloads -A --at 2026-01-01T00:30:00Z -o yaml",
        "explain kueue_admitted_active_workloads --at 2026-01-01T00:30:00Z --cluster east",
        "explain kueue_admitted_workloads_total --limit 3",
    ],
)
def test_a_command_prints_the_same_through_the_server(past, words, tmp_path, caplog):
    # The comment makes the price list too long for a URL.
    (prices := tmp_path / "prices.yaml").write_text(PRICES.read_text() + "#" * 9000)

    def run(*source):
        caplog.clear()
        result = CliRunner().invoke(command, [*words.format(job=past.job, prices=prices).split(), *source])
        assert isinstance(result.exception, SystemExit | None), result.exception
        return result.stdout, result.exit_code, caplog.messages

    direct = run("--store", str(past.store))
    assert len(direct[0]) > 100 and run("--server", past.url) == direct


@pytest.mark.parametrize("kind", ["queue", "pool"])
def test_the_store_and_a_worker_agree_on_a_moment(past, kind):
    state = State(Rules().systems)
    state.fold(until(past.log, MIDDLE))
    live = msgspec.to_builtins(served.queues(served.Served([table_of(state)], Export()), QueuesQuestion(kind)))
    stored = past.get("queues", kind=kind, at=MIDDLE).json()
    assert [row | {"namespaces": 0} for row in stored["rows"]] == [row | {"namespaces": 0} for row in live["rows"]]
    experiments = served.experiments(served.Served([table_of(state)], Export()), ExperimentsQuestion())
    assert past.get("experiments", at=MIDDLE).json()["rows"] == msgspec.to_builtins(experiments.rows) != []


def test_the_timeline_and_the_cost_add_up_to_the_bill(past):
    window = {"cluster": "east", "since": START + 2 * stores.MINUTE, "until": MIDDLE}
    bill = past.get("usage", idle="true", server_prices="true", **window).json()["rows"]
    timeline = past.get("timeline", name="vision", steps=7, **window).json()
    assert len(timeline["resources"]) == 3
    for line in timeline["resources"]:
        rows = [row for row in bill if (row["cluster_queue"], row["resource"]) == ("vision", line["resource"])]
        reserved, quota = (sum(line[name]) * timeline["step_seconds"] / 3600 for name in ("reserved", "quota"))
        assert reserved == pytest.approx(sum(row["hours"] for row in rows if row["use"] == "used"))
        assert quota == pytest.approx(sum(row["hours"] for row in rows))
    cost = past.get("cost", by="namespace", **window).json()
    assert cost["total"]["used"] == pytest.approx(sum(row["cost"] for row in bill if row["use"] == "used"))
    assert cost["total"]["idle"] == pytest.approx(sum(row["cost"] for row in bill if row["use"] != "used"))
    assert sum(row["used"] for row in cost["rows"]) == pytest.approx(sum(cost["periods"][0]["leaders"]))


def limited(question, **limits):
    """A server with one route, which runs `question` under these limits."""
    children = Children(replace(Limits(), **limits), ["streams.page.past"])
    return Site(site(Access(), past=[Route("/try", "", Nothing, Nothing, lambda *_: children.answer(question))]))


@pytest.mark.parametrize(
    ("question", "limits", "status", "cause"),
    [
        (partial(time.sleep, 60), {"seconds": 0.5}, 422, "no answer within 0.5 s"),
        (partial(bytearray, 2 << 30), {}, 422, "more than 1024 MiB"),
        (partial(bytes, 60 << 20), {}, 422, "over 64 MiB"),
        (partial(signal.raise_signal, signal.SIGKILL), {}, 422, "was killed"),
        (partial(int, "a name"), {}, 500, "the server's log says why"),
    ],
)
def test_a_question_past_a_limit_is_refused_and_the_server_goes_on(question, limits, status, cause):
    with limited(question, **limits) as server:
        response = server.get("try")
        assert response.status == status and cause in response.json()["error"] and b"a name" not in response.data
        assert server.get("status").status == 200


def test_one_question_too_many_is_refused_at_once():
    with limited(partial(time.sleep, 60), running=1, waiting=1, seconds=2) as server, ThreadPoolExecutor(3) as threads:
        responses = list(threads.map(lambda _: server.get("try"), range(3)))
    assert sorted(each.status for each in responses) == [422, 422, 429]


def test_a_store_that_is_not_there_is_named(tmp_path):
    with Site(site(Access(), past=past_routes(lambda: Past(str(tmp_path), Rules())))) as server:
        response = server.get("health")
    assert response.status == 503 and "there is no store at" in response.json()["error"]
