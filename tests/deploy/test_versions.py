"""The main job at both ends of what is supported: the newest Python, and the oldest Kafka."""

import pytest

from streams.local.kafka import Broker
from tests.support import tools, watching
from tests.support.folding import series
from tests.support.pipeline import Pipeline
from tests.support.process import ROOT, Kubefold, eventually, free_port, scrape
from tests.support.sampling import Endpoint


class OldestKafka(Broker):
    version = "3.3.2"


@pytest.fixture
def namespace(cluster):
    crd = watching.install(cluster)
    yield cluster.create_namespace()
    cluster.remove_crd(crd)


def test_the_manual_names_the_versions_that_are_tested():
    manual = (ROOT / "docs/deploying.md").read_text()
    assert f"Kafka {OldestKafka.version.rpartition('.')[0]} or newer" in manual
    assert f"Python 3.11 to {tools.NEWEST_PYTHON}" in manual


def test_the_newest_python_takes_certificates_without_key_identifiers(cluster, namespace, secured, prefix, tmp_path):
    identity, address = secured.authority.issue("target"), f"127.0.0.1:{free_port()}"
    env = secured.tls() | {"KUBEFOLD_TOPIC_PREFIX": prefix}
    with Kubefold(tmp_path, tools.newest_python()) as kubefold, Endpoint(b"depth 7\n", identity) as target:
        config = tmp_path / "config.yaml"
        config.write_text(
            f"sampling: [{{name: t, url: '{target.url}', caFile: {secured.authority.ca}, families: [depth]}}]"
        )
        options = "--kubeconfig", cluster.kubeconfig, "--systems", "katib", "--config", config
        watcher = kubefold.start("watch", *options, env=env)
        worker = kubefold.start("worker", "--listen", address, env=env)

        def shows(wanted):
            assert series(scrape(f"http://{address}/metrics")).items() >= wanted.items(), kubefold.logs()

        eventually(lambda: shows({watching.watched(): 1, 'depth{target="t"}': 7}) or True, timeout=180)
        cluster.create(watching.experiment("a", namespace))
        eventually(lambda: shows({watching.created(namespace): 1}) or True)
        assert (watcher.stop(), worker.stop()) == (0, 0)
        assert "Traceback" not in kubefold.logs()
        assert "Warning" not in kubefold.logs()


def test_every_command_works_on_the_oldest_kafka(cluster, namespace, kubefold, prefix, tmp_path):
    with OldestKafka(tmp_path, port=free_port(), controller_port=free_port()) as kafka:
        pipeline, created = Pipeline(kubefold, kafka.address, prefix), watching.created(namespace)
        watcher = pipeline.start("watch", "--kubeconfig", cluster.kubeconfig, "--systems", "katib")
        worker = pipeline.worker()
        eventually(lambda: worker.series().get(watching.watched()) == 1)
        cluster.create(watching.experiment("a", namespace))
        eventually(lambda: worker.series().get(created) == 1)
        assert watcher.stop() == 0
        assert f"{prefix}.events.katib" in kubefold.run("status", *pipeline.options).stdout
        assert "equal a replay" in pipeline.run("verify").stdout
        assert "moved" in pipeline.run("trim", "--before", "now", "--archive", tmp_path / "archive").stdout
        assert "rebuilt" in pipeline.run("rebuild").stdout
        assert series(pipeline.run("replay").stdout)[created] == 1
        kafka.kill()
