"""What `kubefold watch` says when it cannot start, and how it finds a cluster."""

import orjson
import pytest
from kubernetes.config import incluster_config
from prometheus_client import CollectorRegistry

from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.rules import Rules
from streams.watch.api import Api
from streams.watch.credentials import Credentials
from streams.watch.settings import Settings
from streams.watch.watcher import Watcher, chosen_systems
from tests.support import free_port


def changed(cluster, server=None, user=None):
    config = orjson.loads(cluster.kubeconfig.read_bytes())
    config["clusters"][0]["cluster"] |= server or {}
    config["users"][0]["user"] = user or config["users"][0]["user"]
    return orjson.dumps(config)


PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "no-such-plugin"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda _: None, "there is no kubeconfig at"),
        (lambda _: b"", "file is empty"),
        (lambda _: b"users:\n- token: hunter2: [", "line 2 is not YAML"),
        (lambda _: b"just words", "not a well-formed kubeconfig"),
        (lambda _: b"{}", "Expected key current-context"),
        (lambda cluster: changed(cluster, {"server": "nonsense"}), "is not a URL"),
        (lambda cluster: changed(cluster, {"server": f"https://127.0.0.1:{free_port()}"}), "Connection refused"),
        (lambda cluster: changed(cluster, {"certificate-authority": "gone.crt"}), "File does not exist"),
        (lambda cluster: changed(cluster, {"tls-server-name": "another"}), "CERTIFICATE_VERIFY_FAILED"),
        (lambda cluster: changed(cluster, user={"token": "hunter2"}), "refused the credentials"),
        (lambda cluster: changed(cluster, user={"token": "hunter2\nhunter2"}), "line break"),
        (lambda cluster: changed(cluster, user={"exec": PLUGIN}), "credential plugin .* failed .*no-such-plugin"),
    ],
)
def test_a_bad_kubeconfig_is_explained_before_kafka_is_touched(cluster, tmp_path, caplog, content, message):
    if (text := content(cluster)) is not None:
        (tmp_path / "config").write_bytes(text)
    with pytest.raises(UserError, match=message) as raised:
        Watcher(Connection(""), Rules(), Settings(str(tmp_path / "config")), CollectorRegistry())
    assert "\n" not in str(raised.value)
    assert "hunter2" not in str(raised.value)
    assert not caplog.records


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "no answer from Kafka at"),
        (("--context", "other"), "Expected object with name other"),
        (("--systems", "kube"), "there is no system 'kube'"),
        (("--namespaces", "a/b"), "'a/b' is not the name of a namespace"),
    ],
)
def test_the_command_fails_in_one_line(cluster, kubefold, options, message):
    done = kubefold.run("watch", "--broker", f"127.0.0.1:{free_port()}", "--kubeconfig", cluster.kubeconfig, *options)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_a_kubeconfig_saved_on_windows_works(cluster, tmp_path):
    (tmp_path / "config").write_bytes(b"\xef\xbb\xbf" + cluster.kubeconfig.read_bytes().replace(b"\n", b"\r\n"))
    assert Api(Credentials(str(tmp_path / "config"), None), CollectorRegistry()).identity.uid


def test_a_plugin_is_asked_again_before_its_token_expires(cluster, tmp_path):
    def issue(token, expires):
        status = {"token": token, "expirationTimestamp": expires}
        answer.write_bytes(
            orjson.dumps({"apiVersion": PLUGIN["apiVersion"], "kind": "ExecCredential", "status": status})
        )

    answer = tmp_path / "answer"
    issue("old", "2020-01-01T00:00:00Z")
    (tmp_path / "config").write_bytes(
        changed(cluster, user={"exec": PLUGIN | {"command": "cat", "args": [str(answer)]}})
    )
    credentials = Credentials(str(tmp_path / "config"), None)
    for token in "new", "needless":
        issue(token, "2999-01-01T00:00:00Z")
        assert credentials.headers()["Authorization"] == "Bearer new"


def test_a_pod_uses_its_service_account(cluster, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(cluster.token)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(cluster.ca))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.url.rpartition(":")[2])
    outside = Api(Credentials(str(cluster.kubeconfig), None), CollectorRegistry())
    assert Api(Credentials(None, None), CollectorRegistry()).identity == outside.identity


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        ((), ["katib", "capsule", "kueue", "nfd"]),
        (("all",), ["katib", "capsule", "kueue", "nfd", "scheduler"]),
        (("scheduler", "kueue"), ["kueue", "scheduler"]),
    ],
)
def test_the_scheduler_is_watched_only_on_request(names, chosen):
    assert [system.name for system in chosen_systems(Rules(), names)] == chosen
