"""`kubefold topics`."""

import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import orjson

from streams.cli import options

if TYPE_CHECKING:
    from streams.kafka.layout import Layout


class Acl(NamedTuple):
    resource: str
    prefix: str
    operations: tuple[str, ...]
    purpose: str


def acls(layout: "Layout") -> list[Acl]:
    return [
        Acl("topic", f"{layout.prefix}.", ("Read", "Write", "Describe", "DescribeConfigs"), "every command"),
        Acl("group", layout.group_prefix, ("Read",), "workers: each generation of tables is a consumer group"),
        Acl("topic", layout.events(""), ("Delete",), "trim and --keep-in-kafka only"),
    ]


@click.command()
@options.topic_prefix
@click.option("--format", "output_format", default="shell", type=click.Choice(["shell", "strimzi", "json"]))
@click.option("--broker", default="localhost:9092", help="Only for the printed commands: Kafka is not asked.")
@click.option("--replicas", default=3, type=click.IntRange(1), help="Replication factor.")
@click.option("--kafka-username", default="kubefold", help="The user to grant access to; with mutual TLS, CN=NAME.")
@click.option("--strimzi-cluster", default="kafka", help="Name of the Kafka resource.")
def topics(
    topic_prefix: str, output_format: str, broker: str, replicas: int, kafka_username: str, strimzi_cluster: str
) -> None:
    """Print the topics and ACLs that kubefold needs, for an administrator to apply.

    With the right to Create topics, kubefold makes them itself.
    """
    from streams.kafka.layout import Layout

    layout = Layout(topic_prefix)
    if output_format == "shell":
        click.echo("\n".join(_commands(layout, broker, replicas, kafka_username)))
    elif output_format == "strimzi":
        import yaml

        resources = _strimzi(layout, replicas, kafka_username, strimzi_cluster)
        click.echo(yaml.safe_dump_all(resources, sort_keys=False), nl=False)
    else:
        wanted = [
            {
                "name": topic.name,
                "partitions": topic.partitions,
                "replicas": replicas,
                "config": topic.settings(replicas),
            }
            for topic in layout.topics()
        ]
        document = {"topics": wanted, "acls": [acl._asdict() for acl in acls(layout)]}
        click.echo(orjson.dumps(document, option=orjson.OPT_INDENT_2))


def _commands(layout: "Layout", broker: str, replicas: int, user: str) -> Iterator[str]:
    server = ["--bootstrap-server", broker]
    for topic in layout.topics():
        size = ["--partitions", str(topic.partitions), "--replication-factor", str(replicas)]
        settings = [word for key, value in topic.settings(replicas).items() for word in ("--config", f"{key}={value}")]
        yield shlex.join(["kafka-topics.sh", *server, "--create", "--topic", topic.name, *size, *settings])
    for acl in acls(layout):
        who = ["--add", "--allow-principal", f"User:{user}"]
        what = [f"--{acl.resource}", acl.prefix, "--resource-pattern-type", "prefixed"]
        operations = [word for operation in acl.operations for word in ("--operation", operation)]
        yield f"# For {acl.purpose}."
        yield shlex.join(["kafka-acls.sh", *server, *who, *what, *operations])


def _strimzi(layout: "Layout", replicas: int, user: str, cluster: str) -> Iterator[dict[str, Any]]:
    def resource(kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
        metadata = {"name": name, "labels": {"strimzi.io/cluster": cluster}}
        # Strimzi serves v1 since 0.49, and nothing else since 1.0.
        return {"apiVersion": "kafka.strimzi.io/v1", "kind": kind, "metadata": metadata, "spec": spec}

    for topic in layout.topics():
        spec = {"topicName": topic.name, "partitions": topic.partitions, "replicas": replicas}
        name = re.sub(r"[^a-z0-9]+", "-", topic.name.lower()).strip("-")
        yield resource("KafkaTopic", name, {**spec, "config": topic.settings(replicas)})
    rules = [
        {
            "resource": {"type": acl.resource, "name": acl.prefix, "patternType": "prefix"},
            "operations": list(acl.operations),
        }
        for acl in acls(layout)
    ]
    # Strimzi gives a certificate the subject CN=<name of the KafkaUser>.
    authentication = {"type": "tls" if user.startswith("CN=") else "scram-sha-512"}
    access = {"authentication": authentication, "authorization": {"type": "simple", "acls": rules}}
    yield resource("KafkaUser", user.removeprefix("CN="), access)
