"""No Docker engine is needed: Compose resolves the file, and its commands and settings run as local processes."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from streams.local.kafka import Broker
from streams.rules import Rules
from tests.support.deployment import (
    CHART,
    Containers,
    compose_services,
    decoded,
    only,
    pod_of,
    render,
    scrape_job,
    wait_until_ready,
)
from tests.support.process import eventually, free_port, scrape
from tests.support.prometheus import Prometheus

ALWAYS = {"kafka", "worker-1", "worker-2", "archiver", "prometheus", "grafana"}
GRAFANA_VARIABLES = {"$__rate_interval": "1m", "$__range": "1h"}


def mounted(service, path):
    """The file of this repository that a container sees at `path`."""
    (mount,) = (each for each in service["volumes"] if Path(path).is_relative_to(each["target"]))
    return Path(mount["source"], Path(path).relative_to(mount["target"]))


def test_plain_up_starts_the_watcher_and_the_demo_profile_starts_the_demo_instead():
    assert set(compose_services()) == ALWAYS | {"watcher"}
    assert (
        set(compose_services("--profile=demo")) == set(compose_services(COMPOSE_PROFILES="demo")) == ALWAYS | {"demo"}
    )


def test_images_are_pinned_ports_on_loopback_and_mounted_files_there():
    for name, service in compose_services("--profile=demo").items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        assert all(Path(each["source"]).exists() for each in service.get("volumes", ()) if each["type"] == "bind"), name


def test_grafana_and_prometheus_are_given_the_charts_own_files(promtool, tmp_path):
    services = compose_services()
    provisioning = mounted(services["grafana"], "/etc/grafana/provisioning/dashboards/kubefold.yml")
    (provider,) = yaml.safe_load(provisioning.read_text())["providers"]
    assert mounted(services["grafana"], provider["options"]["path"]) == CHART / "dashboards"
    assert mounted(
        services["grafana"], services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    ).exists()

    shutil.copy(mounted(services["prometheus"], "/etc/prometheus/prometheus.yml"), tmp_path)
    shutil.copytree(mounted(services["prometheus"], "/etc/prometheus/rules"), tmp_path / "rules")
    checked = subprocess.run([promtool, "check", "config", tmp_path / "prometheus.yml"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr
    assert "1 rule files found" in checked.stdout


def broker_of(service, directory):
    """Apache's image turns each KAFKA_A_B into the property a.b."""
    ports = {port: free_port() for port in ("19092", "9092", "9093")}
    properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): re.sub(
            r"[\w.]*:(1?909\d)", lambda found: f"127.0.0.1:{ports[found[1]]}", value
        )
        for name, value in service["environment"].items()
        if name != "KAFKA_LOG_DIRS"
    }
    return Broker(directory, port=ports["19092"], controller_port=ports["9093"], properties=properties)


def compose_jobs(service, workers):
    """Compose's scrape configuration, with each name resolved as Docker's DNS would."""
    addresses = {"workers:6066": workers["worker-1"].address}
    addresses |= {f"{name}:6066": worker.address for name, worker in workers.items()}
    jobs = yaml.safe_load(mounted(service, "/etc/prometheus/prometheus.yml").read_text())["scrape_configs"]
    for job in jobs:
        job.pop("dns_sd_configs", None)
        for static in job["static_configs"]:
            static["targets"] = [addresses[target] for target in static["targets"]]
    return jobs


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """The demo profile, and on the same topics a worker of the chart, whose names are prefixed."""
    directory = tmp_path_factory.mktemp("compose")
    services = compose_services("--profile=demo")
    broker = broker_of(services["kafka"], directory / "kafka")
    with Containers(directory) as containers:

        def start(service, **environment):
            assert service["environment"]["KUBEFOLD_BROKER"] == "kafka:19092"
            local = {"KUBEFOLD_BROKER": broker.address} | environment
            return containers.start(service["command"], service["environment"] | local)

        try:
            broker.start()
            start(services["demo"])
            workers = {name: start(services[name]) for name in ("worker-1", "worker-2")}
            # Its volume and its /tmp are apart from the disk on which the others must leave nothing.
            (volume,) = services["archiver"]["volumes"]
            store = services["archiver"]["environment"]["KUBEFOLD_STORE"].replace(volume["target"], str(directory))
            archiver = start(services["archiver"], KUBEFOLD_STORE=store, TMPDIR=directory)

            chart = render("chart", kafka={"broker": broker.address}, prometheusOperator={"enabled": True})
            secret = decoded(only(chart, "Secret"))
            prefixed = containers.start_pod(pod_of(chart, "worker"), lambda kind, name: secret)
            endpoints = {
                "/metrics": only(chart, "ScrapeConfig")["spec"],
                "/telemetry": only(chart, "PodMonitor")["spec"]["podMetricsEndpoints"][0],
            }
            jobs = compose_jobs(services["prometheus"], workers | {"archiver": archiver})
            jobs += [scrape_job(each, path, prefixed.address, secret["token"]) for path, each in endpoints.items()]
            with Prometheus(directory / "prometheus", jobs, CHART.glob("rules/*")) as prometheus:
                for worker in *workers.values(), prefixed, archiver:
                    wait_until_ready(worker)
                yield SimpleNamespace(
                    services=services,
                    start=start,
                    workers=workers,
                    store=store,
                    chart=chart,
                    prometheus=prometheus,
                    disk=containers.disk,
                )
        finally:
            broker.kill()


def test_sums_are_not_doubled_by_the_second_worker(stack):
    url = f"http://{stack.workers['worker-2'].address}/metrics"

    def sums_agree():
        assert stack.prometheus.value("sum(kueue_cluster_queue_info)") == scrape(url).count(
            "\nkueue_cluster_queue_info{"
        )

    eventually(sums_agree)
    eventually(lambda: stack.prometheus.value('sum(kubefold_ready{job="kubefold-telemetry"})') == 2)


def test_the_archiver_keeps_the_demos_past_on_its_volume(stack, kubefold):
    eventually(lambda: "nvidia.com/gpu" in kubefold.run("usage", "--store", stack.store).stdout, timeout=90)


def test_the_demo_raises_no_alert_about_kubefold_itself(stack):
    def all_quiet():
        group, _ = stack.prometheus.api("rules")["groups"]
        assert group["name"] == "kubefold"
        assert [rule["name"] for rule in group["rules"] if (rule["health"], rule["state"]) != ("ok", "inactive")] == []

    eventually(all_quiet)


def queries(dashboard, prometheus):
    """Each panel's, with the variables as Grafana sets them when the dashboard is first opened."""
    values = dict(GRAFANA_VARIABLES)
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            choices = {labels[label] for labels, _ in eventually(lambda each=selector: prometheus.query(each))}
            value = variable.get("allValue") or variable["current"]["value"]
            assert value in {*choices, ".*"}, variable["name"]
            values[f"${variable['name']}"] = value
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            yield re.sub(r"\$[a-z_]+", lambda found: values[found[0]], target["expr"])


@pytest.mark.parametrize("subject", ["queues", "pools", "experiments", "health"])
@pytest.mark.parametrize("source", ["compose", "chart"])
def test_every_dashboard_query_returns_data(stack, source, subject):
    if source == "chart":
        (text,) = only(stack.chart, "ConfigMap", f"-dashboard-{subject}")["data"].values()
    else:
        text = (CHART / f"dashboards/{subject}.json").read_text()
    for query in queries(json.loads(text), stack.prometheus):
        assert ('job="chart-kubefold' in query) == (source == "chart")

        def returns_data(query=query):
            assert stack.prometheus.query(query), query

        eventually(returns_data, timeout=30)


def test_dashboards_and_alerts_name_only_metrics_that_exist(stack):
    """A misspelt name would otherwise hide behind `or vector(0)`, or in an alert that never fires."""
    known = {metric.name for metric in Rules().metrics()} | set(stack.prometheus.api("label/__name__/values"))
    for file in *CHART.glob("dashboards/*"), *CHART.glob("rules/*"):
        named = set(re.findall(r"(\w+)\{job=", file.read_text()))
        assert named, file
        assert {name.removesuffix("_bucket") for name in named} <= known, file


def test_the_watcher_publishes_its_cluster_and_health_checks_pass(stack, cluster, tmp_path):
    assert not list(stack.disk.iterdir())  # The workers and the demo have written nothing.
    (tmp_path / "kubeconfig").write_text(cluster.kubectl("config", "view", "--minify", "--flatten"))
    service = compose_services(KUBECONFIG=tmp_path / "kubeconfig")["watcher"]
    assert service["tmpfs"] == ["/tmp"]
    watcher = stack.start(service, KUBEFOLD_KUBECONFIG=mounted(service, service["environment"]["KUBEFOLD_KUBECONFIG"]))
    wait_until_ready(watcher)
    eventually(lambda: stack.prometheus.query('kubefold_source_watched{job="kubefold", cluster=""}'))

    def is_healthy(service, process):
        _, _, *arguments = (word.replace("127.0.0.1:6066", process.address) for word in service["healthcheck"]["test"])
        return subprocess.run([sys.executable, *arguments], env={}, capture_output=True).returncode == 0

    assert is_healthy(stack.services["worker-1"], stack.workers["worker-1"])
    assert is_healthy(service, watcher)
    assert watcher.stop() == 0
    assert not is_healthy(service, watcher)
