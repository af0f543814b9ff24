"""Logs to archive, and stores.

records = simulated_log(seed=1)                    # two clusters, every system, and a watcher that was away
archive(tmp_path / "store", records, rounds=20)    # in this process, with a commit for each round
with SeaweedFS(tmp_path) as s3:                    # a real S3 server
    kubefold.run("archive", "--store", s3.new_store(), path, env=s3.env)
"""

import heapq
import json
import uuid
from operator import attrgetter

import urllib3

from streams.archive import importing
from streams.archive.reading import StoreSource
from streams.batches import batches
from streams.exposition.tables import Export, render, table_of
from streams.fold.state import State
from streams.history.timeline import until
from streams.local.simulation import Capsule, Katib, Kueue, Pods, Simulation
from streams.local.simulation.engine import START
from streams.local.simulation.watcher import SimulatedWatcher
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import place_of_record
from streams.store.columns import FOR_EVER
from streams.store.contents import opened
from streams.store.draft import Draft
from streams.store.store import Store
from streams.tables import temporary
from streams.tables.schema import TABLES
from tests.support.process import Server, free_port
from tests.support.tools import tool

MINUTE = 60_000
RULES = Rules()


def simulated_log(seed, minutes=40, start=START, clusters=("east", "west")):
    """In order of time. Each watcher is away for the fourth tenth of it, and then lists again."""

    def of_cluster(cluster):
        simulation = Simulation([Kueue(2, 14), Katib(), Capsule(), Pods()], seed=f"{seed} {cluster}", start=start)
        for listed, end in (0.02, 0.3), (0.4, 1):
            for _ in simulation.events(until=start + int(listed * minutes * MINUTE)):
                pass
            yield from SimulatedWatcher(simulation, RULES.systems, cluster).records(start + int(end * minutes * MINUTE))

    return list(heapq.merge(*map(of_cluster, clusters), key=attrgetter("time")))


def archive(url, records, rules=RULES, rounds=1, restart=False):
    """With `restart`, each round begins from the manifest, as a new process would."""
    store, parts = Store(str(url)), list(batches(records, -(-len(records) // rounds))) if records else [[]]
    for group in ([batch] for batch in parts) if restart else [parts]:
        with opened(store, store.newest_or_empty()) as contents:
            draft = Draft(contents, rules)
            for batch in group:
                importing.append(draft, batch)
                draft.finish()
                contents.commit()
    return store


def source(url, rules=RULES, cluster=None):
    return StoreSource(Store(str(url)), None, cluster, rules)


def all_rows(db):
    """Of every table, less the numbers that only order them."""
    columns = {name: '* EXCLUDE "offset"' if name == "changes" else "*" for name in TABLES}
    return {
        name: sorted(db.execute(f"SELECT to_json(row) FROM (SELECT {each} FROM {name}) row").fetchall())
        for name, each in columns.items()
    }


class SeaweedFS(Server):
    """It listens on loopback only, and takes no request without the test's own key."""

    def __init__(self, directory):
        directory.mkdir(parents=True, exist_ok=True)
        ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
        self.endpoint = f"http://127.0.0.1:{ports['s3']}"
        self.env = {
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": self.endpoint,
        }
        key = {"accessKey": "test", "secretKey": "test-secret"}
        identities = directory / "identities.json"
        identities.write_text(
            json.dumps({"identities": [{"name": "test", "credentials": [key], "actions": ["Admin"]}]})
        )
        options = {
            "dir": directory,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "s3.config": identities,
            "s3.port.iceberg": 0,
            "master.volumeSizeLimitMB": 64,
            "master.telemetry": "false",
            "volume.max": 100,
            "volume.preStopSeconds": 0,
            **{f"{name}.port": port for name, port in ports.items()},
            **{f"{name}.port.grpc": free_port() for name in ports},
        }
        command = [tool("weed"), "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        self._filer = f"http://127.0.0.1:{ports['filer']}"
        super().__init__(command, directory / "weed.log", self._has_bucket)

    def new_store(self):
        return f"s3://past/{uuid.uuid4().hex[:8]}"

    def _has_bucket(self):
        try:
            stored = urllib3.request("PUT", f"{self._filer}/buckets/past/ready", body=b"ok", retries=False, timeout=10)
            return stored.status == 201 and urllib3.request("GET", self.endpoint, retries=False).status == 403
        except urllib3.exceptions.HTTPError:
            return False


def metrics(log, at=None, rules=RULES):
    state = State(rules.systems)
    state.fold(until(log, at))
    return b"".join(render([table_of(state)], Export()))


def stored_metrics(url, at=None, rules=RULES):
    return metrics(source(url, rules).records(FOR_EVER if at is None else at, at), at, rules)


def by_partition(log):
    return sorted(((place_of_record(each), codec.encode(each)) for each in log), key=lambda pair: pair[0])


def assert_holds(url, log):
    """Each record once and in order, and the metrics and tables that follow from them."""
    assert by_partition(source(url).records(None, None)) == by_partition(log)
    assert stored_metrics(url) == metrics(log)
    with temporary.database(log, changes=True) as expected, source(url).database(None, None, None) as found:
        assert all_rows(found) == all_rows(expected)
