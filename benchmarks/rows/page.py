"""The page's views on a large store."""

from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

from benchmarks.quarter import DAY
from benchmarks.report import Result
from benchmarks.rows.store import archived
from streams.local.simulation.publisher import PRICES
from streams.page.access import Access
from streams.page.past import Past, past_routes
from streams.page.site import site
from streams.rules import Rules
from tests.support.site import Site


def page(rig):
    """The page

    Wall time until all of a view's questions are answered, asked together as a browser asks them. The store has
    90 days, with 10,000 records for each ClusterQueue, and the views show their default of 7 days. The best of three.
    """
    return views(archived(rig).url)


def views(store):
    past = Past(store, Rules(), PRICES.read_text())
    with Site(site(Access(), past=past_routes(lambda: past))) as server, ThreadPoolExecutor(6) as threads:

        def ask(question):
            response = server.get(question[0], **question[1])
            assert response.status == 200, response.data
            return response.json()

        def seconds(questions):
            began = perf_counter()
            list(threads.map(ask, questions))
            return perf_counter() - began

        week = {"since": ask(("health", {}))["until"] - 7 * DAY}
        job = ask(("jobs", {"outcomes": "preempted", "limit": 1, **week}))["rows"][0]
        queue, namespace = {"name": job["cluster_queue"], "cluster": job["cluster"]}, {"namespace": job["namespace"]}
        asked = {
            "Overview": [("queues", {}), ("queues", {"kind": "pool"}), ("experiments", {}), ("timeline", week)],
            "A queue": [("members", queue), ("timeline", queue | week)],
            "Jobs": [("jobs", {"limit": 50, **week})],
            "A search for a job": [("jobs", {"limit": 50, "name": job["owner_name"]})],
            "A job": [
                ("why", {"name": f"job/{job['owner_name']}", **namespace}),
                ("history", {"name": f"workload/{job['name']}", **namespace}),
            ],
            "Cost": [("cost", week)],
            "Waits": [("waits", week), ("waits", {"by": "cluster", "step": "day", **week})],
            "Health": [("health", {})],
        }
        return [Result(view, min(seconds(each) for _ in range(3)), "s", target=1) for view, each in asked.items()]
