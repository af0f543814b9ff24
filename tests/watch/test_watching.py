"""`kubefold watch` against a real API server and Kafka, while nothing breaks."""

import base64
import random
import time
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest

from streams.config.loading import load_config
from streams.kafka import chunks
from streams.rules import Rules
from streams.sequence import codec, records
from streams.watch.paging import PAGE_SIZE
from tests.support import eventually, free_port, scrape
from tests.support.cluster import ControlPlane
from tests.support.configs import config_text, rules_of
from tests.support.folding import START
from tests.support.kubeapi import ref
from tests.support.sampling import sampled
from tests.support.schemas import assert_fits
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

RUNNING = {"conditions": [{"type": "Running", "status": "True"}]}


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def cluster(control_plane):
    """Without CRDs."""
    yield control_plane
    for crd in control_plane.list("apiextensions.k8s.io/v1", "CustomResourceDefinition"):
        control_plane.remove_crd(crd)


@pytest.fixture
def log(kubefold, kafka, prefix):
    return WatchedLog(kubefold, kafka.address, prefix)


def assert_fits_the_schemas(positions):
    known = chunks.Values((key, value) for key, value in positions.items() if key.startswith(b"known "))
    for name in known.names():
        assert_fits("known-objects", known.read(name))
    for key, value in positions.items():
        if not key.startswith(b"known "):
            assert_fits(key.split()[0].decode(), value)


def test_neither_a_restart_nor_a_410_publishes_the_world_again(cluster, log):
    install(cluster)
    count = PAGE_SIZE + 20
    with ThreadPoolExecutor(4) as pool:
        objects = list(pool.map(cluster.create, (experiment(f"e{number}") for number in range(count))))
    watcher = log.watch(cluster.kubeconfig)
    log.expect({live(): count, created(): None, watched(): 1})

    cluster.patch(objects[0], {"metadata": {"annotations": {"not": "kept"}}})
    cluster.create(experiment("seen"))
    log.expect({created(): 1})
    assert watcher.stop() == 0
    log.expect({unwatched("stopped"): 1})

    cluster.create(experiment("backlog"))
    watcher = log.watch(cluster.kubeconfig)
    log.expect({created(): 2, watched(): 1, gaps(): 0})
    assert watcher.stop() == 0
    events = log.records(records.Event)
    assert [(event.name, bool(event.live)) for event in events] == [("default/seen", True), ("default/backlog", False)]

    cluster.delete(objects[1])
    cluster.patch_status(objects[2], RUNNING)
    cluster.create(experiment("missed"))
    cluster.force_gone(EXPERIMENTS)
    watcher = log.watch(cluster.kubeconfig)
    log.expect({created(): 3, deleted(): 1, live(): count + 1, live(status="Running"): 1, gaps(): 1})
    assert [record.name for record in log.of_kind(records.Listed)[count:]] == ["default/e2", "default/missed"]
    assert len(log.records(records.Unchanged)) == 2

    assert watcher.stop() == 0
    positions = log.positions()
    assert sorted(key.split()[0] for key in positions) == [
        b"binding",
        b"known",
        b"known",  # of Namespaces
        b"position",
        b"position",
    ]  # and sampled's
    assert_fits_the_schemas(positions)


def test_a_crd_is_followed_from_absence_to_removal(cluster, log):
    install(cluster, "Trial", ["v1alpha3"])
    watcher = log.watch(cluster.kubeconfig)
    log.expect({unwatched("absent"): 1, unwatched("unsupported", TRIALS): 1})

    install(cluster, versions=["v1", "v1beta1"])
    cluster.create(experiment("first"))
    log.expect({watched(): 1, created(): 1, gaps(): 0})
    assert orjson.loads(bytes(log.of_kind(records.ObjectRecord)[0].object))["apiVersion"] == "kubeflow.org/v1beta1"

    cluster.force_gone(EXPERIMENTS)
    cluster.create(experiment("after-the-edit"))
    log.expect({created(): 2, live(): 2, deleted(): None})

    cluster.remove_crd(EXPERIMENTS)
    log.expect({unwatched("absent"): 1, deleted(): 2, live(): None})
    states = [line for line in watcher.log().splitlines() if EXPERIMENTS in line and "listed again" not in line]
    assert ["absent" in line for line in states] == [True, False, True]
    assert watcher.log().count(TRIALS) == 1


def serve(cluster, crd, *names):
    """Have a CRD serve only these of its versions."""
    spec = crd["spec"]
    cluster.patch(crd, {"spec": {"versions": [each | {"served": each["name"] in names} for each in spec["versions"]]}})

    def discovered():
        groups = [each for each in cluster.request("GET", "/apis")["groups"] if each["name"] == spec["group"]]
        return {version["version"] for group in groups for version in group["versions"]} == set(names)

    eventually(discovered)


def without_the_right_to_get_crds(cluster):
    rule = {"apiGroups": ["kubeflow.org", "example.com"], "resources": ["*"], "verbs": ["list", "watch"]}
    return cluster.kubeconfig_for("no-crds", [rule])


@pytest.mark.parametrize("reason", ["unsupported", "forbidden"])
def test_a_crd_that_serves_no_version_still_has_its_objects(cluster, log, reason):
    kubeconfig = cluster.kubeconfig if reason == "unsupported" else without_the_right_to_get_crds(cluster)
    crd = install(cluster)
    cluster.create(experiment("kept"))
    watcher = log.watch(kubeconfig)
    log.expect({live(): 1})
    watcher.kill()  # Running, it would take seconds to believe discovery.

    cluster.create(experiment("missed"))
    serve(cluster, crd)
    log.watch(kubeconfig)
    log.expect({unwatched(reason): 1, live(): 1, deleted(): None, unwatched("absent", TRIALS): 1})
    install(cluster)
    log.expect({watched(): 1, live(): 2, created(): 1, deleted(): None})


def test_objects_that_were_not_served_at_the_first_start_do_not_count_as_created(cluster, log):
    crd = install(cluster)
    cluster.create(experiment("old"))
    serve(cluster, crd)
    time.sleep(1)  # A creationTimestamp has whole seconds.
    watcher = log.watch(without_the_right_to_get_crds(cluster))
    log.expect({unwatched("absent"): 1})
    assert watcher.stop() == 0

    install(cluster)
    cluster.create(experiment("new"))
    log.watch(without_the_right_to_get_crds(cluster))
    log.expect({live(): 2, created(): 1})


def test_without_the_right_to_get_a_crd_only_deletions_that_were_seen_count(cluster, log):
    install(cluster)
    install(cluster, "Trial")
    cluster.create(experiment("unseen"))
    cluster.create(experiment("seen", kind="Trial"))
    watcher = log.watch(without_the_right_to_get_crds(cluster))
    log.expect({live(): 1, watched(TRIALS): 1})
    cluster.remove_crd(TRIALS)
    log.expect({unwatched("absent", TRIALS): 1, 'katib_trial_deleted_total{namespace="default"}': 1})
    assert watcher.stop() == 0

    cluster.remove_crd(EXPERIMENTS)
    watcher = log.watch(without_the_right_to_get_crds(cluster))
    log.expect({unwatched("forbidden"): 1, deleted(): None})
    assert watcher.stop() == 0
    log.watch(cluster.kubeconfig)
    log.expect({unwatched("absent"): 1, deleted(): 1, live(): None, gaps(): 1})


def test_a_crd_removed_after_a_crash_takes_its_objects_along(cluster, log):
    install(cluster)
    watcher = log.watch(cluster.kubeconfig)
    log.expect({watched(): 1})
    cluster.create(experiment("past-the-stored-position"))
    log.expect({live(): 1})
    watcher.kill()
    cluster.remove_crd(EXPERIMENTS)

    log.watch(cluster.kubeconfig)
    log.expect({unwatched("absent"): 1, deleted(): 1, live(): None, gaps(): 1})


def test_missing_rights_disable_one_resource_and_delete_nothing(cluster, log):
    def allowed(*resources):
        rule = {"apiGroups": ["kubeflow.org"], "resources": resources, "verbs": ["list", "watch"]}
        return cluster.kubeconfig_for("narrow", [rule])

    install(cluster)
    install(cluster, "Trial")
    cluster.create(experiment("old"))
    watcher = log.watch(allowed("experiments"))
    log.expect({live(): 1, unwatched("forbidden", TRIALS): 1, unwatched("absent", "namespaces"): 1})

    allowed("trials")
    cluster.force_gone(EXPERIMENTS)  # An open watch outlives the right to it.
    log.expect({watched(TRIALS): 1, unwatched("forbidden"): 1, live(): 1, deleted(): None})
    assert watcher.log().count("WARNING") == 2


def test_narrowing_the_namespaces_deletes_nothing_and_widening_creates_nothing(cluster, log):
    install(cluster)
    for namespace in "a", "b":
        cluster.create(experiment("old", cluster.create_namespace(namespace)))
    watcher = log.watch(cluster.kubeconfig)
    log.expect({live("a"): 1, live("b"): 1})
    assert watcher.stop() == 0

    cluster.create(experiment("new", "a"))
    watcher = log.watch(cluster.kubeconfig, "--namespaces", "a,default")
    log.expect({live("a"): 2, created("a"): 1, live("b"): None, deleted("b"): None, watched(): None})
    install(cluster, "Trial")
    cluster.create(experiment("trial", "a", "Trial"))
    log.expect({created("a", "trial"): 1, watched(TRIALS, "a"): 1, watched(TRIALS): None})
    assert watcher.stop() == 0

    log.watch(cluster.kubeconfig)
    log.expect({live("a"): 2, live("b"): 1, watched(): 1, watched(scope="a"): None, created("a"): 1})
    eventually(lambda: sum(key.startswith(b"position  katib ") for key in log.positions()) == 1)

    # A narrower watcher runs beside this one, and is rolled back.
    narrower = log.watch(cluster.kubeconfig, "--namespaces", "a")
    log.expect({live("b"): None})
    assert narrower.stop() == 0
    cluster.create(experiment("after", "a"))
    log.expect({live("a"): 3, live("b"): 1, watched(): 1, created("b"): None, deleted("b"): None})


def test_two_watchers_count_nothing_twice(cluster, log):
    install(cluster)
    port = free_port()
    first, second = log.watch(cluster.kubeconfig), log.watch(cluster.kubeconfig, "--listen", f"127.0.0.1:{port}")
    eventually(lambda: scrape(f"http://127.0.0.1:{port}/readyz"))
    log.expect({watched(): 1})

    first.pause()
    objects = [cluster.create(experiment(f"e{number}")) for number in range(20)]
    for obj in objects[:5]:
        cluster.delete(obj)
    log.expect({created(): 20, deleted(): 5})
    first.resume()
    eventually(lambda: len(log.records(records.Event)) == 50)
    log.expect({created(): 20, deleted(): 5, live(): 15, gaps(): 0})

    telemetry = scrape(f"http://127.0.0.1:{port}/telemetry")
    host = cluster.url.removeprefix("https://")
    assert f'rest_client_requests_total{{code="200",host="{host}",method="GET"}}' in telemetry
    assert f'rest_client_request_duration_seconds_count{{host="{host}",verb="GET"}}' in telemetry
    second.kill()
    cluster.create(experiment("last"))
    log.expect({created(): 21})


def test_any_object_goes_through_and_no_secret_does(cluster, log):
    log.systems = ("katib", "scheduler")
    install(cluster)
    container = {"name": "c", "image": "i", "env": [{"name": "KEY", "value": "hunter2"}], "args": ["hunter2"]}
    metadata = {"name": "p", "annotations": {"token": "hunter2"}}
    pod = cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})
    nested = b'{"spec":{"deep":' + b"[" * 2000 + b"]" * 2000 + b"}}"
    deep = cluster.path("kubeflow.org/v1beta1", "Experiment", "default")
    cluster.send("POST", deep, experiment("deep", objective=orjson.Fragment(nested)))
    watcher = log.watch(cluster.kubeconfig)
    log.expect({watched(): 1, watched("pods", system="scheduler"): 1})

    noise = base64.b64encode(random.Random(1).randbytes(1_050_000)).decode()
    cluster.create(experiment("incompressible", objective=noise))
    cluster.create(experiment("six-bytes-a-character", objective="\x01" * 230_000))
    cluster.create(experiment("job", trialTemplate={"trialSpec": {"password": "hunter2"}}))
    cluster.send("DELETE", f"{deep}/deep")
    cluster.delete(pod)
    invalid = 'kubefold_invalid_objects_total{kind="Experiment",system="katib"}'
    log.expect({live(): 3, deleted(): 1, invalid: 2})
    eventually(lambda: any(record.kind == "Pod" for record in log.records(records.Deleted)))

    bodies = {record.name: orjson.loads(bytes(record.object)) for record in log.records(records.Listed | records.Added)}
    assert bodies["default/incompressible"]["spec"]["objective"] == noise
    assert (bodies["default/p"]["apiVersion"], bodies["default/p"]["kind"]) == ("v1", "Pod")
    assert b"hunter2" not in codec.encode_lines(log.records())
    assert "Experiment default/deep is logged without its content: nested deeper" in watcher.log()


CONFIG = """
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: example.com, version: "*", kind: "*"}
      metrics:
        - {name: FIELD, help: A number., each: {type: Gauge, gauge: {path: [spec, FIELD]}}}
"""


def test_wildcards_find_kinds_and_a_new_field_is_listed(cluster, log, tmp_path):
    def watch(field):
        (config := tmp_path / "config.yaml").write_text(CONFIG.replace("FIELD", field))
        log.rules = Rules(config=load_config({"config.yaml": config.read_bytes()}))
        return log.watch(cluster.kubeconfig, "--config", config)

    def gauge(field):
        labels = 'customresource_group="example.com",customresource_kind="Mouse",customresource_version="v1"'
        return f"kube_customresource_{field}{{{labels}}}"

    log.systems = ("custom",)
    watcher = watch("size")
    cluster.install_crd("example.com", "Mouse", "mice")
    spec = {"size": 3, "age": 7}
    cluster.create({"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": {"name": "m"}, "spec": spec})
    log.expect({gauge("size"): 3, watched("mice.v1.example.com", system="custom"): 1})
    nested = orjson.Fragment(b"[" * 300 + b"]" * 300)
    deep = {"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": {"name": "deep"}, "spec": {"size": nested}}
    cluster.send("POST", cluster.path("example.com/v1", "Mouse", "default"), deep)
    log.expect({'kubefold_invalid_objects_total{kind="Mouse",system="custom"}': 1})
    assert watcher.stop() == 0
    assert b"age" not in b"".join(bytes(record.object) for record in log.records(records.ObjectRecord))

    watcher = watch("age")
    log.expect({gauge("age"): 7})
    assert watcher.stop() == 0
    cluster.remove_crd("mice.example.com")
    watch("age")
    log.expect({gauge("age"): None, unwatched("absent", "mice.v1.example.com", "custom"): 1})


def test_in_a_rolling_change_a_new_field_is_known_once_the_old_watcher_has_gone(cluster, log, tmp_path):
    sizes, tiers = (
        f"{{name: {field}s_total, each: {{type: Transitions, transitions: {{valueFrom: [spec, {field}]}}}}}}"
        for field in ("size", "tier")
    )
    (tmp_path / "old.yaml").write_text(config_text(sizes))
    (tmp_path / "new.yaml").write_text(config_text(sizes, tiers))
    log.systems, log.rules = ("custom",), rules_of(config_text(sizes, tiers))
    cluster.install_crd("example.com", "Widget", "widgets")
    obj = cluster.create(ref("example.com/v1", "Widget", "a") | {"spec": {"size": 0, "tier": "tin"}})
    old = log.watch(cluster.kubeconfig, "--config", tmp_path / "old.yaml")
    eventually(
        lambda: any(key.startswith(b"position  custom") and b'"rv"' in each for key, each in log.positions().items())
    )
    old.pause()
    for size in 1, 2:
        cluster.patch(obj, {"spec": {"size": size}})
    new = log.watch(cluster.kubeconfig, "--config", tmp_path / "new.yaml")
    log.expect({"sizes_total": 2})

    new.pause()
    old.resume()
    cluster.patch(obj, {"spec": {"size": 3, "tier": "gold"}})
    log.expect({"sizes_total": 3})
    assert not any("spec.tier" in name for name in log.series())
    assert old.stop() == 0
    new.resume()
    eventually(lambda: any("spec.tier" in name for name in log.series()))
    cluster.patch(obj, {"spec": {"tier": "iron"}})
    log.expect({"sizes_total": 3, "tiers_total": 1})
    assert [bool(start.refreshes) for start in log.records(records.ListStart)] == [False, True, True]


def test_a_configured_kind_is_logged_once_unless_custom_has_it_or_another_version_is_named(cluster, log, tmp_path):
    def count(kind, version):
        named = f"{{group: kubeflow.org, version: {version}, kind: {kind}}}"
        return config_text(f"{{name: {kind.lower()}s_{version}, each: {{type: Count}}}}", kind=named)

    texts = count("Experiment", "v1beta1"), count("Experiment", "v1"), count("Trial", "v1beta1")
    (config := tmp_path / "config.yaml").write_text("---\n".join(texts))
    log.systems, log.rules = ("katib", "custom"), rules_of(*texts)
    trials = "kubeflow.org/v1beta1/Trial"
    body = codec.encode_object(experiment("from-a-file", kind="Trial"))
    log.write(records.Seen(v=1, cluster="", system="custom", time=START, kind=trials, name="default/t", object=body))
    log.watch(cluster.kubeconfig, "--config", config)
    log.expect({unwatched("absent"): 1, unwatched("absent", "trials.v1beta1.kubeflow.org", "custom"): 1})

    install(cluster, versions=["v1beta1", "v1"])
    cluster.create(experiment("e"))
    log.expect({live(): 1, "experiments_v1beta1": 1, "experiments_v1": 1})
    in_custom = {record.kind for record in log.records(records.ListStart) if record.system == "custom"}
    assert in_custom == {"kubeflow.org/v1/Experiment", trials}


def test_a_version_that_a_wildcard_found_is_retired_and_comes_back_without_a_count(cluster, log, tmp_path):
    events = [
        f"{{name: {event.lower()}_total, each: {{type: Transitions, transitions: {{event: {event}}}}}}}"
        for event in ("Created", "Deleted")
    ]
    counters = config_text(*events, kind="{group: example.com, version: v1, kind: '*'}")
    (config := tmp_path / "config.yaml").write_text(f"{CONFIG.replace('FIELD', 'size')}---\n{counters}")
    log.systems, log.rules = ("custom",), rules_of(config.read_text())
    labels = 'customresource_group="example.com",customresource_kind="Mouse",customresource_version'
    v1, v2 = (f'kube_customresource_size{{{labels}="{version}"}}' for version in ("v1", "v2"))
    uncounted = {f'{name}_total{{customresource_kind="Mouse"}}': None for name in ("created", "deleted")}

    crd = cluster.install_crd("example.com", "Mouse", "mice", ["v2", "v1"])
    cluster.create({"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": {"name": "m"}, "spec": {"size": 3}})
    log.watch(without_the_right_to_get_crds(cluster), "--config", config)
    log.expect({v1: 3, v2: 3})
    serve(cluster, crd, "v2")
    log.expect({v1: None, v2: 3} | uncounted)
    serve(cluster, crd, "v1", "v2")
    log.expect({v1: 3, v2: 3} | uncounted)


def test_samples_are_logged_beside_the_watch_until_it_stops(cluster, log, tmp_path):
    port = free_port()
    target = {"name": "own", "url": f"http://127.0.0.1:{port}/telemetry", "families": ["rest_client_requests_total"]}
    (tmp_path / "config.yaml").write_bytes(orjson.dumps({"sampling": [target]}))
    watcher = log.watch(cluster.kubeconfig, "--config", tmp_path / "config.yaml", "--listen", f"127.0.0.1:{port}")
    log.systems = ("sampled",)
    log.expect({'kubefold_sample_success{target="own"}': 1})
    assert watcher.stop() == 0
    log.expect({'kubefold_sample_success{target="own"}': None})
    assert log.records(records.Heartbeat)


def test_a_watcher_without_targets_ends_the_gauges_of_one_that_was_killed(cluster, log):
    two_minutes_ago = time.time() - START / 1000 - 120
    log.write(sampled(two_minutes_ago, "g 7"))
    log.systems = ("sampled",)
    log.expect({'g{target="t"}': 7})

    log.systems = ("katib",)
    log.watch(cluster.kubeconfig)
    log.systems = ("sampled",)
    log.expect({'g{target="t"}': None, 'kubefold_sample_success{target="t"}': None})
