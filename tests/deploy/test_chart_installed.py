"""The chart on a real API server. No kubelet runs there, so its pods run as local processes, on a secured Kafka."""

import json
from types import SimpleNamespace

import pytest

from streams.rules import Rules
from tests.support import katib
from tests.support.certs import Authority
from tests.support.deployment import CHART, Containers, decoded, helm, only, pod_of, scrape_job, wait_until_ready
from tests.support.folding import added, to_records
from tests.support.kubeapi import ApiError, ref
from tests.support.process import eventually, scrape
from tests.support.prometheus import Prometheus
from tests.support.secured_kafka import PASSWORD
from tests.support.site import get

OPERATOR = "monitoring.coreos.com"
CONFIG = """
spec:
  resources:
    - groupVersionKind: {group: charts.example.com, version: v1, kind: Policy}
      metrics:
        - {name: policy_size, help: Its size., each: {type: Gauge, gauge: {path: [spec, size]}}}
"""


@pytest.fixture(scope="module")
def crds(cluster):
    installed = [
        cluster.install_crd(OPERATOR, "ScrapeConfig", "scrapeconfigs", "v1alpha1"),
        cluster.install_crd(OPERATOR, "PodMonitor", "podmonitors"),
        cluster.install_crd(OPERATOR, "PrometheusRule", "prometheusrules"),
        cluster.install_crd("charts.example.com", "Policy", "policies"),
        cluster.install_crd("kubeflow.org", "Experiment", "experiments", "v1beta1", status=False),
    ]
    yield
    for crd in installed:
        cluster.remove_crd(crd)


@pytest.fixture
def release(cluster, crds, tmp_path):
    """One in a namespace of the same name, which enforces the restricted Pod Security Standard."""
    name = cluster.create_namespace()
    cluster.patch(
        ref("v1", "Namespace", name), {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )

    def upgrade(**values):
        where = f"--namespace={name}", f"--kubeconfig={cluster.kubeconfig}"
        done = helm("upgrade", "--install", name, CHART, *where, **values)
        assert (done.returncode, done.stderr) == (0, "")
        kinds = "deployments,secrets,poddisruptionbudgets,scrapeconfigs,podmonitors,prometheusrules"
        kinds += ",services,ingresses,networkpolicies"
        return json.loads(cluster.kubectl("get", kinds, f"--namespace={name}", "--output=json"))["items"]

    def secret(secret_name, data):
        cluster.create(ref("v1", "Secret", secret_name, name) | {"stringData": data})

    def read(kind, object_name):
        return decoded(cluster.get(ref("v1", kind, object_name, name)))

    return SimpleNamespace(name=name, upgrade=upgrade, secret=secret, read=read)


def test_the_api_server_admits_the_pods_and_an_upgrade_keeps_the_token(cluster, release):
    first = release.upgrade()
    for component in "watcher", "worker", "archiver":
        cluster.delete(cluster.create(ref("v1", "Pod", component, release.name) | {"spec": pod_of(first, component)}))
    with pytest.raises(ApiError, match="PodSecurity"):
        cluster.create(
            ref("v1", "Pod", "loose", release.name) | {"spec": pod_of(first, "worker") | {"securityContext": {}}}
        )

    second = release.upgrade(watcher={"replicas": 2})
    assert len(decoded(only(first, "Secret", "-token"))["token"]) == 40
    assert only(first, "Secret", "-token")["data"] == only(second, "Secret", "-token")["data"]
    assert only(first, "Deployment", "-worker")["spec"] == only(second, "Deployment", "-worker")["spec"]
    assert only(second, "PodDisruptionBudget", "-watcher")["spec"]["maxUnavailable"] == 1


def test_the_api_server_takes_a_digest_an_ingress_and_a_network_policy(release):
    digest, peer = "sha256:" + "0" * 64, {"namespaceSelector": {"matchLabels": {"role": "prometheus"}}}
    installed = release.upgrade(
        image={"digest": digest},
        service={"annotations": {"example.com/internal": "true"}},
        ingress={"enabled": True, "host": "gpus.example.com", "tlsSecret": "gpus", "className": "inside"},
        networkPolicy={"enabled": True, "from": [peer], "egress": [{"ports": [{"port": 9093}]}]},
    )
    assert pod_of(installed, "worker")["containers"][0]["image"].endswith(f"@{digest}")
    service = only(installed, "Service", "-archiver")
    ingress, policy = only(installed, "Ingress"), only(installed, "NetworkPolicy")
    assert service["metadata"]["annotations"]["example.com/internal"] == "true"
    (path,) = ingress["spec"]["rules"][0]["http"]["paths"]
    assert path["backend"]["service"] == {"name": service["metadata"]["name"], "port": {"name": "web"}}
    assert ingress["spec"]["tls"] == [{"hosts": ["gpus.example.com"], "secretName": "gpus"}]
    own = {"podSelector": policy["spec"]["podSelector"]}
    assert own["podSelector"]["matchLabels"].items() <= service["spec"]["selector"].items()
    assert policy["spec"]["ingress"] == [{"from": [own, peer], "ports": [{"port": "web", "protocol": "TCP"}]}]
    assert policy["spec"]["policyTypes"] == ["Ingress", "Egress"]


def test_the_pods_carry_a_change_from_the_cluster_to_prometheus(cluster, release, secured, kubefold, prefix, tmp_path):
    secured.provision(kubefold, prefix, "carol")
    release.secret("carol", {"password": PASSWORD})  # Both are laid out as Strimzi does it.
    release.secret("kafka-cluster-ca-cert", {"ca.crt": secured.authority.ca.read_text()})
    tenant = cluster.create_namespace()
    installed = release.upgrade(
        kafka={
            "broker": secured.listeners["SASL"],
            "topicPrefix": prefix,
            "tls": {"caSecret": "kafka-cluster-ca-cert"},
            "sasl": {"passwordSecret": "carol"},
        },
        watcher={"cluster": "east", "namespaces": [tenant], "systems": ["katib"]},
        config={"policies": CONFIG},
    )
    watcher_pod = pod_of(installed, "watcher")
    account = cluster.kubeconfig_for(watcher_pod["serviceAccountName"], namespace=release.name)
    token = release.read("Secret", only(installed, "ScrapeConfig")["spec"]["authorization"]["credentials"]["name"])[
        "token"
    ]

    with Containers(tmp_path) as containers:
        watcher = containers.start_pod(watcher_pod, release.read, KUBECONFIG=account)
        worker = containers.start_pod(pod_of(installed, "worker"), release.read)
        (endpoint,) = only(installed, "PodMonitor")["spec"]["podMetricsEndpoints"]
        metrics = only(installed, "ScrapeConfig")["spec"]
        jobs = [
            scrape_job(metrics, metrics["metricsPath"], worker.address, token),
            scrape_job(endpoint, endpoint["path"], watcher.address, token),
        ]
        # Labels that an operator's scrape class may add.
        jobs[0]["static_configs"][0]["labels"] = {"namespace": release.name, "cluster": "hub"}
        with Prometheus(tmp_path / "prometheus", jobs) as prometheus:
            wait_until_ready(watcher)
            cluster.create(
                ref("kubeflow.org/v1beta1", "Experiment", "tune", tenant) | {"spec": katib.experiment()["spec"]}
            )
            cluster.create(ref("charts.example.com/v1", "Policy", "large", tenant) | {"spec": {"size": 7}})
            wait_until_ready(worker)
            job = f"{release.name}-kubefold"
            created = f'kubefold_katib_experiment_created_total{{job="{job}", cluster="east", namespace="{tenant}"}}'
            eventually(lambda: prometheus.value(created) == 1)
            eventually(lambda: prometheus.value("kube_customresource_policy_size") == 7)
            eventually(lambda: prometheus.value(f'kubefold_watcher_kafka_up{{job="{job}-telemetry"}}') == 1)
            assert not prometheus.query('{__name__=~"katib_.*"} or kubefold_source_unwatched_reason{reason!="absent"}')
        with pytest.raises(AssertionError, match="401"):
            scrape(f"http://{worker.address}/metrics")
        for process in watcher, worker:
            assert process.stop(timeout=30) == 0
            assert {json.loads(line)["level"] for line in process.log().splitlines()} == {"info"}
        assert not list(containers.disk.iterdir())


def test_a_tenant_signs_in_to_the_archiver_with_the_rights_that_the_chart_gives(
    cluster, release, pipeline, tmp_path_factory
):
    tmp_path = tmp_path_factory.mktemp("pod")  # The Pod's /tmp is in it, and the path of a socket must be short.
    release.secret("proxy", {"token": "of-the-proxy"})
    installed = release.upgrade(
        kafka={"broker": pipeline.connection.broker, "topicPrefix": pipeline.layout.prefix},
        page={"proxyTokenSecret": "proxy", "prices": "currency: EUR\nprices: [{resource: cpu, perHour: 1}]"},
    )
    pod = pod_of(installed, "archiver")
    account = cluster.kubeconfig_for(pod["serviceAccountName"], namespace=release.name)
    assert pod["automountServiceAccountToken"]
    pipeline.write(*to_records([added(katib.experiment())], Rules()))
    with Containers(tmp_path) as containers:
        archiver = containers.start_pod(pod, release.read, KUBECONFIG=account, KUBEFOLD_STORE=tmp_path / "store")
        wait_until_ready(archiver)
        url = f"http://{archiver.address}"
        assert get(url, "cost").status == 401
        assert get(url, "cost", cluster.token).json()["currency"] == "EUR"
        assert release.name in get(url, "status", cluster.token).json()["namespaces"]
        assert get(url, "status", "of-the-proxy", headers={"X-Forwarded-User": "nobody"}).json()["namespaces"] == []


def test_a_worker_takes_certificates_for_kafka_and_for_https(release, secured, kubefold, prefix, tmp_path):
    secured.provision(kubefold, prefix, "CN=dave")
    client, web_authority = secured.authority.issue("dave"), Authority(tmp_path / "web")
    server = web_authority.issue("server")
    release.secret("dave", {"user.crt": client.cert.read_text(), "user.key": client.key.read_text()})
    release.secret("ca", {"ca.crt": secured.authority.ca.read_text()})
    release.secret("web", {"tls.crt": server.cert.read_text(), "tls.key": server.key.read_text()})
    kafka = {
        "broker": secured.listeners["MUTUAL"],
        "topicPrefix": prefix,
        "tls": {"caSecret": "ca", "clientSecret": "dave"},
    }
    pod = pod_of(release.upgrade(kafka=kafka, web={"tlsSecret": "web"}), "worker")
    probe = pod["containers"][0]["livenessProbe"]["httpGet"]
    assert probe["scheme"] == "HTTPS"
    with Containers(tmp_path) as containers:
        wait_until_ready(containers.start_pod(pod, release.read), probe["path"], web_authority.ca)
