import json
import shlex

import pytest
import yaml
from kafka import KafkaAdminClient

from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from tests.support.kafka import KafkaCluster
from tests.support.process import eventually


def printed(kubefold, *options):
    done = kubefold.run("topics", "--topic-prefix", "ML_team", *options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def values_of(words, option):
    return [words[index + 1] for index, word in enumerate(words) if word == option]


def test_shell_commands_say_what_the_json_says(kubefold):
    wanted = json.loads(printed(kubefold, "--format=json"))
    commands = [shlex.split(line, comments=True) for line in printed(kubefold, "--kafka-username=O=a b").splitlines()]
    topics = [words for words in commands if words[:1] == ["kafka-topics.sh"]]
    acls = [words for words in commands if words[:1] == ["kafka-acls.sh"]]
    assert wanted["topics"] == [
        {
            "name": values_of(words, "--topic")[0],
            "partitions": int(values_of(words, "--partitions")[0]),
            "replicas": int(values_of(words, "--replication-factor")[0]),
            "config": dict(setting.split("=") for setting in values_of(words, "--config")),
        }
        for words in topics
    ]
    for acl, words in zip(wanted["acls"], acls, strict=True):
        assert values_of(words, f"--{acl['resource']}") == [acl["prefix"]]
        assert values_of(words, "--operation") == acl["operations"]
        assert values_of(words, "--allow-principal") == ["User:O=a b"]


@pytest.mark.parametrize(("user", "authentication"), [("metrics", "scram-sha-512"), ("CN=metrics", "tls")])
def test_strimzi_resources_say_what_the_json_says(kubefold, user, authentication):
    wanted = json.loads(printed(kubefold, "--format=json"))
    *topics, account = yaml.safe_load_all(printed(kubefold, "--format=strimzi", "--kafka-username", user))
    assert [topic["spec"] for topic in topics] == [{"topicName": each.pop("name"), **each} for each in wanted["topics"]]
    assert len({topic["metadata"]["name"] for topic in topics}) == len(topics)
    assert topics[0]["metadata"]["name"] == "ml-team-events-katib"
    assert (account["metadata"]["name"], account["spec"]["authentication"]) == ("metrics", {"type": authentication})
    assert account["spec"]["authorization"]["acls"] == [
        {
            "resource": {"type": acl["resource"], "name": acl["prefix"], "patternType": "prefix"},
            "operations": acl["operations"],
        }
        for acl in wanted["acls"]
    ]


@pytest.mark.parametrize(("replicas", "in_sync"), [(1, "1"), (2, "1"), (3, "2")])
def test_writes_go_on_with_one_replica_down(kubefold, replicas, in_sync):
    topics = json.loads(printed(kubefold, "--format=json", "--replicas", replicas))["topics"]
    assert {(topic["replicas"], topic["config"]["min.insync.replicas"]) for topic in topics} == {(replicas, in_sync)}


def test_topics_that_kubefold_creates_on_three_brokers_have_three_replicas(tmp_path):
    with KafkaCluster(tmp_path) as cluster, KafkaAdminClient(bootstrap_servers=cluster.address.split(",")) as client:
        eventually(lambda: len(client.describe_cluster()["brokers"]) == 3)
        with Admin(Connection(cluster.address)) as admin:
            admin.ensure_topics()
        eventually(
            lambda: (
                {len(each["replica_nodes"]) for topic in client.describe_topics() for each in topic["partitions"]}
                == {3}
            )
        )
