"""What the chart renders. test_chart_installed.py puts it on a real API server, and runs it."""

import re
import subprocess
import tomllib

import pytest
import yaml

from streams.config.presets import preset_names
from tests.support.deployment import CHART, helm, only, pod_of, render
from tests.support.process import ROOT

OPERATOR = {"enabled": True}


def resource(group, kind, **more):
    name = f"{group}_{kind}".replace(".", "_").replace("*", "all").lower()
    metric = {"name": name, "help": "Any.", "each": {"type": "Gauge", "gauge": {"path": ["spec", "size"]}}}
    return {"groupVersionKind": {"group": group, "version": "v1", "kind": kind}, "metrics": [metric], **more}


def config_text(*resources):
    return yaml.safe_dump({"kind": "CustomResourceStateMetrics", "spec": {"resources": list(resources)}})


KINDS = "Backup", "Policy", "Gateway", "StorageClass", "Box", "Patch", "Settings", "Status"
CONFIG = {
    "plurals": config_text(*(resource("example.com", kind) for kind in KINDS)),
    "two.yaml": "---\n".join(
        [
            "# Saved on Windows.\r\n",
            config_text(resource("zoo.example.com", "Goose", resourcePlural="geese"), resource("", "PersistentVolume")),
            config_text(resource("every.example.com", "*"), resource("*", "Any")),
        ]
    ).replace("\n", "\r\n"),
}
TARGET = {"name": "scheduler", "url": "https://scheduler:10259/metrics", "preset": "kube-scheduler"}
SAMPLING = {
    "s": yaml.safe_dump(
        {"sampling": [TARGET | {"bearerTokenFile": "/var/run/secrets/kubernetes.io/serviceaccount/token"}]}
    )
}
EVERY_SYSTEM = ["katib", "capsule", "kueue", "nfd", "scheduler"]


def test_helm_lint_passes():
    done = helm("lint", "--strict", CHART, prometheusOperator=OPERATOR, config=CONFIG)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_chart_has_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def roles(manifests):
    return {
        (each["kind"], each["metadata"].get("namespace")): each["rules"]
        for each in manifests
        if each["kind"].endswith("Role")
    }


@pytest.mark.parametrize(
    ("watcher", "config", "cluster_scoped"),
    [
        ({}, {}, []),
        ({"systems": EVERY_SYSTEM}, CONFIG | SAMPLING, []),
        ({"systems": EVERY_SYSTEM, "namespaces": ["a", "b"]}, CONFIG, ["boxes.example.com", "x.every.example.com"]),
        ({"systems": ["katib"], "namespaces": ["a"]}, {}, []),
        ({"systems": ["custom"], "namespaces": ["a"]}, SAMPLING, []),
    ],
)
def test_rights_are_those_that_config_rbac_prints(kubefold, tmp_path, watcher, config, cluster_scoped):
    options = [f"--{option}={','.join(values)}" for option, values in watcher.items()]
    options += [f"--cluster-scoped={each}" for each in cluster_scoped]
    for name, text in config.items():
        (tmp_path / name).write_text(text)
        options.append(f"--config={tmp_path / name}")
    printed = kubefold.run("config", "rbac", *options)
    assert printed.returncode == 0, printed.stderr

    rendered = render(watcher=watcher, config=config, rbac={"clusterScoped": cluster_scoped})
    assert roles(rendered) == roles(yaml.safe_load_all(printed.stdout))


@pytest.mark.parametrize("namespaces", [[], ["a"]])
def test_presets_reach_every_component_with_their_rights(kubefold, namespaces):
    presets = ",".join(preset_names())
    rendered = render(presets=preset_names(), watcher={"systems": ["custom"], "namespaces": namespaces})
    printed = kubefold.run(
        "config", "rbac", "--systems=custom", "--preset", presets, "--namespaces", "".join(namespaces)
    )
    assert roles(rendered) == roles(yaml.safe_load_all(printed.stdout))
    for deployment in (each for each in rendered if each["kind"] == "Deployment"):
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        assert {"name": "KUBEFOLD_PRESET", "value": presets} in container["env"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"kafka": {}}, "set kafka.broker"),
        ({"kafka": {"broker": "kafka:9092", "sasl": {"username": "me"}}}, "needs kafka.sasl.passwordSecret"),
        ({"kafka": {"broker": "kafka:9092", "sasl": {"mechanism": "OAUTHBEARER"}}}, "or kafka.sasl.tokenFile"),
        ({"ingress": {"enabled": True}}, "set ingress.host"),
        ({"image": {"digest": "latest"}}, "/image/digest"),
        ({"watcher": {"systems": ["kueu"]}}, "watcher.systems has kueu, which is not built in"),
        ({"replaceControllerMetric": True}, "replaceControllerMetric"),
        ({"config": {"a": "spec: ["}}, "config.a is not a YAML map"),
        ({"config": {"a": config_text(resource("", "Secret"))}}, "read Secrets"),
        ({"config": {"a": config_text(resource("", "*"))}}, "read Secrets"),
    ],
)
def test_bad_values_are_refused(values, cause):
    done = helm("template", "kubefold", CHART, **values)
    assert done.returncode
    assert cause in done.stderr


def test_a_changed_config_replaces_pods_but_only_when_the_new_are_ready():
    before, after = (render(config=config, web={"tokenSecret": "mine"}) for config in ({"s": "{}"}, SAMPLING))
    for component in "-watcher", "-worker":
        old, new = (only(manifests, "Deployment", component)["spec"] for manifests in (before, after))
        assert old["template"]["metadata"]["annotations"] != new["template"]["metadata"]["annotations"]
        assert new["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
        assert new["template"]["spec"]["terminationGracePeriodSeconds"] >= 30


def test_common_labels_are_everywhere_and_change_no_selector():
    labels = {"team": "ml", "release": "other", "app.kubernetes.io/name": "other"}
    manifests = render(commonLabels=labels, prometheusOperator=OPERATOR, worker={"podLabels": {"team": "ml"}})
    pods = [each["spec"]["template"] for each in manifests if each["kind"] == "Deployment"]
    for each in *manifests, *pods:
        assert each["metadata"]["labels"].items() >= {"team": "ml", "app.kubernetes.io/name": "kubefold"}.items()
    assert only(manifests, "ScrapeConfig")["metadata"]["labels"]["release"] == "kube-prometheus-stack"


@pytest.mark.parametrize("own", [[], [{"name": "mine", "mountPath": "/tmp"}]])
def test_a_pod_has_one_writable_tmp(own):
    (container,) = pod_of(render(worker={"volumeMounts": own}), "worker")["containers"]
    assert [each.get("readOnly") for each in container["volumeMounts"] if each["mountPath"] == "/tmp"] == [None]


def test_with_a_token_of_the_user_rendering_is_repeatable():
    assert render(web={"tokenSecret": "mine"}) == render(web={"tokenSecret": "mine"})


def test_only_the_watcher_has_a_token_for_the_api_server():
    manifests = render()
    assert [pod_of(manifests, each)["automountServiceAccountToken"] for each in ("watcher", "worker")] == [True, False]


def test_options_reach_the_container_as_they_were_written():
    env = {"KUBEFOLD_SERIES_LIMIT": 20_000_000, "KUBEFOLD_METRIC_DENYLIST": "a$(b)", "KUBEFOLD_LOG_FORMAT": "text"}
    (container,) = pod_of(render(worker={"env": env}), "worker")["containers"]
    found = [each["value"] for each in container["env"] if each["name"] in env]
    assert found == ["text", "a$$(b)", "20000000"]  # Kubernetes reads $$ as $.


def test_metrics_have_one_target_and_telemetry_one_for_each_pod():
    manifests = render(prometheusOperator=OPERATOR, worker={"replicas": 5})
    assert only(manifests, "ScrapeConfig")["spec"]["staticConfigs"] == [{"targets": ["kubefold.metrics.svc:6066"]}]
    monitor = only(manifests, "PodMonitor")["spec"]
    assert [endpoint["path"] for endpoint in monitor["podMetricsEndpoints"]] == ["/telemetry"]
    for component in "-watcher", "-worker":
        labels = only(manifests, "Deployment", component)["spec"]["template"]["metadata"]["labels"]
        assert monitor["selector"]["matchLabels"].items() <= labels.items()


@pytest.mark.parametrize(("replace", "prefix"), [(False, "kubefold_"), (True, "")])
def test_alerts_follow_the_prefix_and_the_name_of_the_release(replace, prefix):
    operator = OPERATOR | {"disabledAlerts": ["KubefoldGaps"]}
    groups = only(render("ml", prometheusOperator=operator, replaceControllerMetrics=replace), "PrometheusRule")
    alerts = {rule["alert"]: rule["expr"] for group in groups["spec"]["groups"] for rule in group["rules"]}
    assert alerts["KubefoldPoolExhausted"].startswith(f'{prefix}capsule_pool_condition{{job="ml-kubefold",')
    assert " kubefold_kueue_oldest_pending" in alerts["KubefoldQueueStarving"]
    assert "KubefoldGaps" not in alerts


def test_the_store_is_on_a_volume_that_outlives_the_release_or_in_a_bucket():
    def archiver(**values):
        manifests = render(archiver=values)
        pod = pod_of(manifests, "archiver")
        (container,) = pod["containers"]
        claims = [
            each["persistentVolumeClaim"]["claimName"] for each in pod["volumes"] if "persistentVolumeClaim" in each
        ]
        made = [each for each in manifests if each["kind"] == "PersistentVolumeClaim"]
        return container, {each["name"]: each["value"] for each in container["env"]}, claims, made

    container, env, claims, (made,) = archiver()
    assert claims == [made["metadata"]["name"]] and made["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert any(env["KUBEFOLD_STORE"].startswith(each["mountPath"] + "/") for each in container["volumeMounts"])
    assert not {"KUBEFOLD_KEEP", "KUBEFOLD_KEEP_IN_KAFKA"} & env.keys()
    assert archiver(volume={"existingClaim": "mine"})[2:] == (["mine"], [])

    container, env, *volumes = archiver(bucket="s3://b/p", bucketSecret="keys", keepInKafka="7d", keep="400d")
    assert volumes == [[], []] and container["envFrom"] == [{"secretRef": {"name": "keys"}}]
    assert [env[f"KUBEFOLD_{name}"] for name in ("STORE", "KEEP_IN_KAFKA", "KEEP")] == ["s3://b/p", "7d", "400d"]
    assert not [each for each in render(archiver={"enabled": False}) if "archiver" in each["metadata"]["name"]]


def test_a_cluster_that_only_sends_gets_only_the_watcher():
    kinds = sorted(each["kind"] for each in render(worker={"enabled": False}, prometheusOperator=OPERATOR))
    assert kinds == ["ClusterRole", "ClusterRoleBinding", "Deployment", "PodMonitor", "Secret", "ServiceAccount"]


def test_the_manuals_values_and_scrape_configuration_are_accepted(promtool, tmp_path):
    values, scraping = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.S)
    (container,) = pod_of(render(**yaml.safe_load(values)), "worker")["containers"]
    assert {"name": "KUBEFOLD_KAFKA_USERNAME", "value": "kubefold"} in container["env"]
    config = yaml.safe_load(scraping)
    del config["scrape_configs"][1]["kubernetes_sd_configs"]  # Debian builds promtool without it.
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    subprocess.run([promtool, "check", "config", "--syntax-only", tmp_path / "prometheus.yml"], check=True)


def test_tenants_sign_in_only_where_the_cluster_is_known():
    def archiver(**values):
        manifests = render(**values)
        env = {each["name"]: each["value"] for each in pod_of(manifests, "archiver")["containers"][0]["env"]}
        roles = [each for each in manifests if each["kind"] == "ClusterRole" and "archiver" in each["metadata"]["name"]]
        assert bool(roles) == ("KUBEFOLD_AUTH" in env) == pod_of(manifests, "archiver")["automountServiceAccountToken"]
        return env

    assert archiver(watcher={"cluster": "east"})["KUBEFOLD_CLUSTER"] == "east"
    assert "KUBEFOLD_AUTH" not in archiver(watcher={"enabled": False}) | archiver(page={"tenants": False})
    secured = archiver(web={"tlsSecret": "web"})
    assert (
        secured["KUBEFOLD_WORKER_URL"] == "https://kubefold.metrics.svc:6066" and "KUBEFOLD_WORKER_CA_FILE" in secured
    )
