import json
import time
from pathlib import Path

import pytest

from streams.errors import UserError
from streams.kafka.connection import Connection
from tests.support import katib
from tests.support.certs import Authority
from tests.support.process import Kubefold, eventually, free_port, scrape
from tests.support.secured_kafka import PASSWORD

DEBUG = {"KUBEFOLD_LOG_LEVEL": "debug"}


def experiment(name):
    return json.dumps(katib.experiment(name))


def count_of_experiments(text):
    return sum(float(line.split()[-1]) for line in text.splitlines() if line.startswith("katib_experiments_current{"))


def command_lines(pid):
    """Of a process and its children."""
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [Path(f"/proc/{each}/cmdline").read_text() for each in (pid, *children)]


def assert_refused(status, said, cause):
    assert status == 2, said
    assert said.splitlines()[-1].startswith("kubefold: ")
    assert cause in said.splitlines()[-1]
    assert "Traceback" not in said
    assert PASSWORD not in said


def test_printed_topics_and_acls_suffice_for_every_command(secured, kubefold, prefix, tmp_path):
    acls = secured.provision(kubefold, prefix, "alice")
    assert not {"Create", "Alter", "All"} & {operation for acl in acls for operation in acl["operations"]}
    env = secured.login("alice") | DEBUG | {"KUBEFOLD_TOPIC_PREFIX": prefix}
    address = f"127.0.0.1:{free_port()}"
    worker = kubefold.start("worker", "--listen", address, env=env)

    def run(*args, input=None):
        done = kubefold.run(*args, input=input, env=env)
        assert done.returncode == 0, done.stderr
        assert PASSWORD not in done.stdout + done.stderr
        return done.stdout

    run("publish", "-", input=experiment("first"))
    eventually(lambda: count_of_experiments(scrape(f"http://{address}/metrics")) == 1)
    assert f"{prefix}.events.katib" in run("status")
    assert "equal a replay" in run("verify")
    assert "rebuilt" in run("rebuild")
    assert "moved 1 records" in run("trim", "--before", "2100-01-01T00:00:00Z", "--archive", tmp_path / "old.jsonl")
    run("publish", "-", input=experiment("second"))
    assert count_of_experiments(run("replay")) == 2
    eventually(lambda: count_of_experiments(scrape(f"http://{address}/metrics")) == 2)

    lines = command_lines(worker.pid)
    assert len(lines) == 2
    assert PASSWORD not in "".join(lines)
    assert worker.stop() == 0
    assert "Authenticated as alice" in worker.log()  # so the libraries' own messages are in it
    assert PASSWORD not in worker.log()


def test_a_worker_folds_through_each_other_kind_of_login(secured, kubefold, prefix):
    logins = {
        "tls": secured.tls(),
        "mutual": secured.certificate("bob"),
        "plain": secured.login("bob", "PLAIN"),
        "scram256": secured.login("bob", "SCRAM-SHA-256"),
    }
    workers = {}
    for name, login in logins.items():
        secured.provision(kubefold, f"{prefix}-{name}", "bob", "CN=bob")
        env = login | DEBUG | {"KUBEFOLD_TOPIC_PREFIX": f"{prefix}-{name}"}
        assert kubefold.run("publish", "-", input=experiment(name), env=env).returncode == 0
        address = f"127.0.0.1:{free_port()}"
        workers[address] = kubefold.start("worker", "--listen", address, env=env)
    for address, worker in workers.items():
        eventually(lambda address=address: count_of_experiments(scrape(f"http://{address}/metrics")) == 1)
        worker.kill()
        assert PASSWORD not in worker.log()


def at(secured, listener):
    return {"KUBEFOLD_BROKER": secured.listeners[listener]}


def stranger(secured):
    return Authority(secured.authority.directory / "elsewhere", "stranger")


def with_strange_certificate(secured):
    identity = stranger(secured).issue("alice")
    return secured.tls("MUTUAL") | {"KUBEFOLD_KAFKA_CERT_FILE": identity.cert, "KUBEFOLD_KAFKA_KEY_FILE": identity.key}


WRONG = {"KUBEFOLD_KAFKA_PASSWORD": f"not-{PASSWORD}"}
REFUSALS = {
    "wrong SCRAM password": (lambda k: k.login("alice") | WRONG, "refused the password of alice"),
    "wrong PLAIN password": (lambda k: k.login("alice", "PLAIN") | WRONG, "refused the password of alice"),
    "unknown CA": (lambda k: k.login("alice") | {"KUBEFOLD_KAFKA_CA_FILE": stranger(k).ca}, "cannot be trusted"),
    "plaintext against TLS": (lambda k: at(k, "SASL"), "this port speaks PLAINTEXT"),
    "TLS against plaintext": (lambda k: k.tls("CLIENT"), "this port speaks SSL"),
    "no login": (lambda k: k.tls("SASL"), "this port speaks SSL; for another protocol"),
    "login without SASL": (lambda k: k.login("alice") | at(k, "TLS"), "has no SASL"),
    "no client certificate": (lambda k: k.tls("MUTUAL"), "wants a client certificate"),
    "unknown client certificate": (with_strange_certificate, "wants a client certificate"),
    "no ACL at all": (lambda k: k.login("erin"), "apply what `kubefold topics` prints"),
}


@pytest.mark.parametrize(("login", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_a_refused_worker_exits_at_once_with_the_cause(secured, kubefold, login, cause):
    began = time.monotonic()
    done = kubefold.run("worker", "--listen", "127.0.0.1:0", env=login(secured))
    assert_refused(done.returncode, done.stderr, cause)
    assert len(done.stderr.splitlines()) == 1
    assert time.monotonic() - began < 20


@pytest.fixture(scope="module")
def used_log(secured, tmp_path_factory):
    """Topics that a worker has started on before, so that the next one has nothing to write until it folds."""
    kubefold = Kubefold(tmp_path_factory.mktemp("used"))
    acls = secured.provision(kubefold, "used")
    env = secured.tls() | {"KUBEFOLD_TOPIC_PREFIX": "used"}
    with kubefold:
        worker = kubefold.start("worker", "--listen", "127.0.0.1:0", env=env)
        eventually(lambda: "serving" in worker.log())
    assert kubefold.run("publish", "-", input=experiment("unfolded"), env=env).returncode == 0
    return acls


@pytest.mark.parametrize(
    ("resource", "operation", "cause"),
    [
        ("group", "Read", "deny the workers their consumer group"),
        ("topic", "Read", "deny access to a topic"),
        ("topic", "Write", "Kafka's ACLs deny"),
        ("topic", "DescribeConfigs", "deny DescribeConfigs"),
    ],
)
def test_a_worker_that_lacks_one_acl_exits_with_the_cause(secured, used_log, kubefold, resource, operation, cause):
    user = f"no-{resource}-{operation}"
    kept = [
        acl | {"operations": [each for each in acl["operations"] if (acl["resource"], each) != (resource, operation)]}
        for acl in used_log
    ]
    secured.grant(f"CN={user}", kept)
    worker = kubefold.start("worker", "--listen", "127.0.0.1:0", "--topic-prefix=used", env=secured.certificate(user))
    assert_refused(worker.wait(60), worker.log(), cause)


def test_a_broker_that_is_down_is_not_a_refusal():
    Connection(f"127.0.0.1:{free_port()}", tls=True).require_welcome()


def test_a_password_on_the_command_line_is_refused_without_repeating_it(kubefold):
    done = kubefold.run("status", "--broker", f"127.0.0.1:{free_port()}", "--kafka-password", PASSWORD)
    assert_refused(done.returncode, done.stderr, "--kafka-password-file")
    assert PASSWORD not in repr(Connection("kafka:9092", password=PASSWORD))


def test_tls_files_that_cannot_be_used_are_named(tmp_path):
    identity = Authority(tmp_path).issue("client")
    with pytest.raises(UserError, match="needs --kafka-cert-file"):
        Connection("kafka:9093", key_file=identity.key).ssl_context()
    with pytest.raises(UserError, match=r"client\.key.*must be PEM"):
        Connection("kafka:9093", ca_file=identity.key).ssl_context()
