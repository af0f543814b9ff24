"""`kubefold config`, and `--config` on the other commands."""

import orjson
import pytest
import yaml
from click.testing import CliRunner

from streams.cli.main import kubefold as command
from streams.config.rbac import CLUSTER_SCOPED
from streams.rules import Rules
from tests.support import eventually
from tests.support.configs import EXAMPLE_CONFIGS, EXAMPLES, config_text, widget
from tests.support.folding import series
from tests.support.pods import timestamp
from tests.support.process import ROOT

CRDS = ROOT.parent / "shared" / "crds"
IDENTITY = {"apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system"], "verbs": ["get"]}
SIZE = "{name: size, each: {type: Gauge, gauge: {path: [spec, size]}}}"
PHASES = (
    "{name: phases_total, help: Phases entered., labelsFromPath: {phase: [status, phase]},"
    " each: {type: Transitions, transitions: {valueFrom: [status, phase]}}}"
)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def invoke(*args):
    return CliRunner().invoke(command, list(map(str, args)), catch_exceptions=False)


def roles(*args):
    return list(yaml.safe_load_all(invoke("config", "rbac", *args).stdout))


def watching(group, *resources):
    return {"apiGroups": [group], "resources": list(resources), "verbs": ["list", "watch"]}


def getting_crds(*names):
    rule = {"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["get"]}
    return rule | ({"resourceNames": list(names)} if names else {})


def test_check_passes_the_examples_together():
    result = invoke("config", "check", *EXAMPLE_CONFIGS)
    assert (result.exit_code, result.stdout[:3]) == (0, "ok:")


def test_check_and_start_up_name_the_same_mistake(kubefold, write):
    path = write("bad.yaml", config_text("{name: a, each: {type: Cuont}}"))
    mistake = f"{path}:7: error: 'type' cannot be 'Cuont': did you mean 'Count'?\n"
    checked, started = invoke("config", "check", path), kubefold.run("replay", "-", "--config", path)
    assert (checked.exit_code, checked.stdout) == (1, mistake)
    assert (started.returncode, started.stderr) == (2, f"kubefold: {mistake}")


def test_rbac_has_pods_only_for_the_scheduler_or_a_config():
    def has_pods(*args):
        return any("pods" in rule["resources"] for rule in roles(*args)[0]["rules"])

    assert not has_pods()
    assert has_pods("--systems", "scheduler")
    assert has_pods("--config", EXAMPLES / "pods.yaml")


def test_rbac_has_no_crds_for_kinds_that_cannot_have_one():
    rules = roles("--systems", "scheduler", "--config", EXAMPLES / "jobs.yaml")[0]["rules"]
    assert rules == [watching("", "namespaces", "pods"), watching("batch", "jobs"), IDENTITY]


def test_rbac_for_wildcards_and_the_service_accounts_token(write):
    target = "sampling: [{name: s, url: 'https://127.0.0.1:1/metrics', preset: kube-scheduler, bearerTokenFile: %s}]"
    texts = [config_text(kind="{group: a.io, version: v1, kind: '*'}"), config_text(kind="{group: b.io, kind: Class}")]
    expected = [watching("a.io", "*"), watching("b.io", "classes"), getting_crds(), IDENTITY]
    for token, more in [
        ("/etc/token", []),
        ("/var/run/secrets/kubernetes.io/serviceaccount/token", [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]),
    ]:
        path = write("c.yaml", "\n---\n".join([*texts, target % token]))
        assert roles("--systems", "custom", "--config", path)[0]["rules"] == expected + more


def test_rbac_for_some_namespaces(write):
    args = "--systems", "kueue", "--namespaces", "b,a", "--config", write("c.yaml", config_text())
    wide, *narrow = roles(*args, "--cluster-scoped", "widgets.example.com")
    kueue = "kueue.x-k8s.io"
    crds = [f"{plural}.{kueue}" for plural in ("clusterqueues", "cohorts", "localqueues")]
    assert wide["rules"] == [
        watching("", "namespaces"),
        watching("example.com", "widgets"),
        watching(kueue, "clusterqueues", "cohorts"),
        getting_crds(*crds, "widgets.example.com", f"workloads.{kueue}"),
        IDENTITY,
    ]
    assert [(role["kind"], role["metadata"]["namespace"], role["rules"]) for role in narrow] == [
        ("Role", namespace, [watching(kueue, "localqueues", "workloads")]) for namespace in "ab"
    ]


@pytest.mark.skipif(not CRDS.is_dir(), reason="upstream's CRDs are not in ../shared/crds")
def test_rbac_knows_the_scopes_that_upstream_declares():
    specs = [crd["spec"] for path in CRDS.glob("*/*.yaml") for crd in yaml.load_all(path.read_text(), yaml.CSafeLoader)]
    declared = {(spec["group"], spec["names"]["plural"]) for spec in specs if spec["scope"] == "Cluster"}
    watched = {(kind.group, kind.plural) for system in Rules().systems.values() for kind in system.kinds if kind.group}
    assert watched & CLUSTER_SCOPED == watched & declared


def test_the_commands_that_read_a_log_or_a_scrape_work_on_custom_metrics(write):
    def event(kind, at, phase):
        obj = widget(status={"phase": phase, "conditions": [{"type": "T", "lastTransitionTime": timestamp(at)}]})
        obj["metadata"]["resourceVersion"] = str(at + 1)
        return orjson.dumps({"type": kind, "object": obj}).decode()

    log = write(
        "log.json", "\n".join([event("ADDED", 0, "A"), event("MODIFIED", 60, "B"), event("MODIFIED", 120, "A")])
    )
    config = "--config", write("c.yaml", config_text(PHASES))
    now, then = invoke("replay", log, *config).stdout, invoke("replay", log, *config, "--at", timestamp(90)).stdout
    assert series(now) == {'phases_total{phase="A"}': 2, 'phases_total{phase="B"}': 1}
    assert series(then) == {'phases_total{phase="A"}': 1, 'phases_total{phase="B"}': 1}

    backfilled = invoke("backfill", log, *config).stdout.split("\n")
    assert [line.split()[1] for line in backfilled if line.startswith('phases_total{phase="A"}')] == ["1", "1", "2"]
    explained = invoke("explain", 'phases_total{phase="B"}', log, *config).stdout
    assert (explained.count("default/a"), timestamp(60)[11:19] in explained) == (1, True)

    now, then = write("now.prom", now), write("then.prom", then)
    assert [invoke("check", now, "--strict", *args).exit_code for args in (config, ())] == [0, 1]
    assert [invoke("diff", now, then, *args).exit_code for args in ((), ("--values",))] == [0, 1]


def test_with_the_printed_role_a_late_crd_is_watched_and_a_later_metric_has_a_past(
    kubefold, kafka, cluster, prefix, write
):
    group = f"{prefix}.example.com"
    kind = f"{{group: {group}, version: v1, kind: Widget}}"
    first, second = write("1.yaml", config_text(kind=kind)), write("2.yaml", config_text(PHASES, SIZE, kind=kind))
    log = "--broker", kafka.address, "--topic-prefix", prefix
    kubeconfig = cluster.kubeconfig_for(prefix, roles("--systems", "custom", "--config", first)[0]["rules"])

    def watch(config):
        return kubefold.start("watch", *log, "--kubeconfig", kubeconfig, "--systems", "custom", "--config", config)

    def replayed(text):
        result = kubefold.run("replay", *log, "--config", second)
        assert text in result.stdout
        return result

    watcher = watch(first)
    eventually(lambda: replayed('reason="absent"'))
    cluster.install_crd(group, "Widget", "widgets", status=False)
    eventually(lambda: replayed('field="status.phase"'))
    metadata = {"name": "a"}
    obj = cluster.create({"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": metadata, "spec": {"size": 7}})
    cluster.patch(obj, {"status": {"phase": "A"}})
    result = eventually(lambda: replayed('phases_total{phase="A"} 1'))
    assert (series(result.stdout, "size"), "the log lacks spec.size" in result.stderr) == ({}, True)

    assert watcher.stop() == 0
    watch(second)
    result = eventually(lambda: replayed("size{"))
    assert [*series(result.stdout, "size").values(), *series(result.stdout, "phases").values()] == [7, 1]
    assert "when the log began to keep spec.size" in result.stderr
