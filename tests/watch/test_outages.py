"""`kubefold watch` while the API server, etcd, its credentials or Kafka fail."""

import threading
import time
import uuid

import orjson
import pytest
from kafka import KafkaAdminClient
from prometheus_client import CollectorRegistry

from streams.local.kafka import Broker
from streams.sequence import records
from streams.sequence.partitions import place_of
from streams.watch import api, quiet, reflector, system_watch
from streams.watch.settings import Settings
from streams.watch.watcher import Watcher
from tests.support import eventually, free_port, scrape
from tests.support.cluster import ControlPlane
from tests.support.configs import widget_rules
from tests.support.folding import series
from tests.support.kafka import cut_tail
from tests.support.kubeapi import ref
from tests.support.streams import ScriptedWatcher
from tests.support.watching import (
    EXPERIMENTS,
    TRIALS,
    WatchedLog,
    created,
    deleted,
    experiment,
    gaps,
    install,
    live,
    unwatched,
    watched,
)


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as started:
        install(started)
        install(started, "Trial")
        yield started


def write_kubeconfig(path, current="here", **contexts):
    """Each context is a control plane and a user."""
    config = {"clusters": [], "users": [], "contexts": [], "current-context": current}
    for name, (cluster, user) in contexts.items():
        server = {"server": cluster.url, "certificate-authority": str(cluster.ca)}
        config["clusters"].append({"name": name, "cluster": server})
        config["users"].append({"name": name, "user": user})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    path.write_bytes(orjson.dumps(config))
    return path


def test_a_restarted_server_is_rejoined_with_new_credentials(fragile, cluster, kubefold, kafka, prefix, tmp_path):
    def issue_token():
        (tmp_path / "token").write_text(f"{fragile.token}\n")
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": fragile.token}}
        (tmp_path / "answer").write_bytes(orjson.dumps(answer))

    version = "client.authentication.k8s.io/v1"
    plugin = {"exec": {"apiVersion": version, "command": "cat", "args": [str(tmp_path / "answer")]}}
    token_file, elsewhere = {"tokenFile": "token"}, (cluster, {"token": cluster.token})
    issue_token()
    namespace = fragile.create_namespace()
    logs = [WatchedLog(kubefold, kafka.address, f"{prefix}-{name}") for name in ("file", "plugin")]
    logs[0].watch(write_kubeconfig(tmp_path / "file", here=(fragile, token_file)))
    logs[1].watch(write_kubeconfig(tmp_path / "plugin", here=(fragile, plugin)))
    misled = logs[0].watch(write_kubeconfig(tmp_path / "misled", here=(fragile, token_file)), "--cluster", "misled")
    logs[1].expect({watched(): 1})
    eventually(lambda: any(record.cluster == "" for record in logs[0].records(records.Heartbeat)))
    fragile.create(experiment("before", namespace))
    write_kubeconfig(tmp_path / "plugin", "there", here=(fragile, plugin), there=elsewhere)
    write_kubeconfig(tmp_path / "misled", here=elsewhere)

    fragile.kill_apiserver()
    logs[1].expect({unwatched("unreachable"): 1})
    fragile.token = uuid.uuid4().hex
    write_kubeconfig(fragile.kubeconfig, here=(fragile, {"token": fragile.token}))
    (fragile.directory / "tokens.csv").write_text(f"{fragile.token},admin,1,system:masters\n")
    issue_token()
    fragile.start_apiserver()
    fragile.create(experiment("after", namespace))

    for log in logs:
        log.expect({watched(): 1, created(namespace): 2, live(namespace): 2, deleted(namespace): None})
        assert not any(start.restores for start in log.records(records.ListStart))
    assert misled.wait() == 2
    assert "now leads to another cluster" in misled.log().splitlines()[-1]


def test_a_hung_server_is_not_vouched_for(fragile, kubefold, kafka, prefix):
    log = WatchedLog(kubefold, kafka.address, prefix)
    watcher = log.watch(fragile.kubeconfig)
    eventually(lambda: any(each.current for beat in log.records(records.Heartbeat) for each in beat.sources))
    fragile.apiserver.process.pause()
    try:
        hung = time.time()
        time.sleep(2)
        assert watcher.stop() == 0  # with a last heartbeat
    finally:
        fragile.apiserver.process.resume()
    log.expect({unwatched("stopped"): 1})
    times = [value for name, value in log.series().items() if name.startswith("kubefold_source_current")]
    assert hung - 20 < max(times) < hung + 0.5


def test_a_name_stays_with_its_cluster_until_it_is_rebound(fragile, cluster, kubefold, kafka, prefix):
    log, namespace = WatchedLog(kubefold, kafka.address, prefix), fragile.create_namespace()
    fragile.create(experiment("old", namespace))
    watcher = log.watch(fragile.kubeconfig)
    log.expect({live(namespace): 1})
    assert watcher.stop() == 0

    # Without the right to read kube-system, the CA tells clusters apart.
    for kubeconfig in cluster.kubeconfig, cluster.kubeconfig_for("nobody"):
        refused = kubefold.run("watch", *log.options, "--kubeconfig", kubeconfig)
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
        assert "--cluster NAME, or pass --rebind" in refused.stderr
    log.expect({live(namespace): 1})

    watcher = log.watch(fragile.kubeconfig)
    log.watch(cluster.kubeconfig, "--rebind")
    log.expect({live(namespace): None, deleted(namespace): 1})
    fragile.create(experiment("ignored", namespace))
    assert watcher.wait() == 2
    assert "a watcher of another cluster has taken over" in watcher.log().splitlines()[-1]
    log.expect({live(namespace): None, deleted(namespace): 1})


def test_a_restored_cluster_starts_a_new_epoch(fragile, kubefold, kafka, prefix):
    namespace = fragile.create_namespace()
    revived = fragile.create(experiment("revived", namespace))
    backup = fragile.snapshot()
    logs = running, stopped = [WatchedLog(kubefold, kafka.address, f"{prefix}-{name}") for name in "ab"]
    watchers = [log.watch(fragile.kubeconfig) for log in logs]
    for log in logs:
        log.expect({watched(): 1, watched(TRIALS): 1})
    fragile.delete(revived)
    for number in range(100):
        fragile.create(experiment(f"lost-{number}", namespace))
    for log in logs:
        log.expect({live(namespace): 100})
    assert watchers[1].stop() == 0

    fragile.restore(backup)
    running.expect({live(namespace): 1, deleted(namespace): 101, gaps(): 1, gaps(TRIALS): 1})
    # By the time the other one looks, resourceVersions have passed its own, as after --bump-revision.
    for number in range(150):
        fragile.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"c{number}"}})
    fragile.force_gone(EXPERIMENTS)
    watchers[1] = stopped.watch(fragile.kubeconfig)
    stopped.expect({live(namespace): 1})
    fragile.create(experiment("new", namespace))

    for log, watcher in zip(logs, watchers, strict=True):
        log.expect({live(namespace): 2, created(namespace): 102, deleted(namespace): 101})
        first, *_, last = log.records(records.ListStart)
        assert first.epoch < last.epoch
        assert first.epoch in {start.restores for start in log.records(records.ListStart)}
        assert watcher.log().count("restored from a backup") == 1


def test_changes_wait_for_kafka_in_a_bounded_buffer(fragile, kubefold, tmp_path):
    namespace, port = fragile.create_namespace(), free_port()

    def buffered():
        return series(scrape(f"http://127.0.0.1:{port}/telemetry"))["kubefold_watcher_buffered_bytes"]

    with Broker(tmp_path, port=free_port(), controller_port=free_port()) as broker:
        log = WatchedLog(kubefold, broker.address, "kubefold")
        watcher = log.watch(fragile.kubeconfig, "--buffer-size", "100KiB", "--listen", f"127.0.0.1:{port}")
        log.expect({watched(): 1, watched(TRIALS): 1})
        broker.kill()

        fragile.delete(fragile.create(experiment("buffered", namespace)))
        for number in range(30):
            fragile.create(experiment(f"e{number}", namespace, objective={"text": "x" * 10_000}))
        eventually(lambda: buffered() >= 100 << 10)
        for number in range(3):
            fragile.delete(fragile.create(experiment(f"t{number}", namespace, "Trial")))
        fragile.delete(fragile.create(experiment("forgotten", namespace)))
        fragile.force_gone(EXPERIMENTS)
        eventually(lambda: "no answer from Kafka" in watcher.log())
        assert buffered() < 120 << 10
        broker.start()

        log.expect({created(namespace): 31, deleted(namespace): 1, live(namespace): 30, gaps(): 1})
        log.expect({created(namespace, "trial"): 3, gaps(TRIALS): 0})
        assert watcher.log().count("no answer from Kafka") == 1
        broker.kill()


def test_a_lost_tail_is_noticed_by_a_running_watcher_and_by_one_that_starts(fragile, kubefold, tmp_path):
    namespace, partition = fragile.create_namespace(), place_of("katib", "").partition
    with Broker(tmp_path, port=free_port(), controller_port=free_port()) as broker:
        logs = running, stopped = [WatchedLog(kubefold, broker.address, prefix) for prefix in "ab"]
        watchers = [log.watch(fragile.kubeconfig) for log in logs]
        for log in logs:
            log.expect({watched(): 1, watched(TRIALS): 1})
        ends = [len(log.records()) for log in logs]
        fragile.create(experiment("lost", namespace))
        for log in logs:
            log.expect({live(namespace): 1})
        assert watchers[1].stop() == 0
        broker.kill()
        for log, end in zip(logs, ends, strict=True):
            cut_tail(broker, log.connection.layout.events("katib"), partition, end)
        broker.start()
        # Another cluster's records bring the log past the position again, so that only the checksum tells.
        neighbour = next(name for name in map(str, range(99)) if place_of("katib", name).partition == partition)
        stopped.write(*[ScriptedWatcher(neighbour).heartbeat()] * 20)

        watchers[1] = stopped.watch(fragile.kubeconfig)
        fragile.create(experiment("later", namespace))
        for log, watcher in zip(logs, watchers, strict=True):
            log.expect({live(namespace): 2, created(namespace): 2, gaps(): 1})
            assert watcher.log().count("lacks records that Kafka had acknowledged") == 1
        assert not any(start.restores for start in running.records(records.ListStart))
        broker.kill()


def test_a_quiet_kind_without_a_watch_cache_gets_no_gap_from_a_compaction(
    fragile, kubefold, kafka, prefix, monkeypatch
):
    for module in api, reflector, quiet:
        monkeypatch.setattr(module, "WATCH_SECONDS", 3)
    monkeypatch.setattr(quiet, "_DELIVERY_SECONDS", 0.5)
    monkeypatch.setattr(system_watch, "HEARTBEAT_SECONDS", 0.5)
    rules = widget_rules("{name: events, each: {type: Count}}", kind="{group: '', version: v1, kind: Event}")
    log, stop = WatchedLog(kubefold, kafka.address, prefix, ("custom",), rules), threading.Event()
    log.write()
    watcher = Watcher(
        log.connection, rules, Settings(str(fragile.kubeconfig), systems=("custom",)), CollectorRegistry()
    )
    thread = threading.Thread(target=watcher.run, args=(stop,))
    thread.start()

    def write_and_wait():
        written = fragile.create(ref("v1", "ConfigMap", uuid.uuid4().hex))["metadata"]["resourceVersion"]
        eventually(
            lambda: any(each.rv >= int(written) for beat in log.records(records.Heartbeat) for each in beat.sources)
        )
        return written

    try:
        log.expect({watched("events.v1", system="custom"): 1})
        fragile.etcdctl("compact", write_and_wait())
        write_and_wait()
    finally:
        stop.set()
        thread.join()
    assert len(log.records(records.ListStart)) == 1


def test_deleted_topics_end_the_watcher_and_void_its_position(fragile, kubefold, kafka, prefix):
    log, namespace = WatchedLog(kubefold, kafka.address, prefix), fragile.create_namespace()
    fragile.create(experiment("old", namespace))
    watcher = log.watch(fragile.kubeconfig)
    log.expect({live(namespace): 1, watched(): 1})
    admin = KafkaAdminClient(bootstrap_servers=kafka.address)
    admin.delete_topics([log.connection.layout.events("katib")])
    admin.close()
    fragile.create(experiment("new", namespace))

    assert watcher.wait() == 2
    assert f"topic {prefix}.events.katib has been deleted" in watcher.log().splitlines()[-1]
    log.watch(fragile.kubeconfig)
    log.expect({live(namespace): 2, created(namespace): None})
