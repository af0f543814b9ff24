import os
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import NewTopic

from streams.errors import UserError
from streams.local.kafka import Broker
from tests.support import eventually, free_port


def listening_hosts(pid):
    sockets = {str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir() if link.exists()}
    for table, family in ("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6):
        path = Path("/proc/net", table)
        for row in map(str.split, path.read_text().splitlines()[1:] if path.exists() else ()):
            if row[3] == "0A" and f"socket:[{row[9]}]" in sockets:
                host = row[1].partition(":")[0]
                words = (int(host[i : i + 8], 16).to_bytes(4, sys.byteorder) for i in range(0, len(host), 8))
                yield socket.inet_ntop(family, b"".join(words)).removeprefix("::ffff:")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    properties = {"log.flush.offset.checkpoint.interval.ms": "200", "log.initial.task.delay.ms": "200"}
    with Broker(tmp_path_factory.mktemp("broker") / "données 🗂 a\\b", properties=properties) as broker:
        yield broker


def test_both_listeners_are_on_loopback(broker):
    assert list(listening_hosts(broker.pid)) == ["127.0.0.1", "127.0.0.1"]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_data_survives_a_restart_on_another_port(broker, prefix, ending):
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
        admin.create_topics([NewTopic(prefix, 1, 1)])
    with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
        producer.send(prefix, b"kept").get(30)

    getattr(broker, ending)()
    assert broker.pid is None
    broker.port = free_port()
    broker.start()

    with closing(KafkaConsumer(bootstrap_servers=broker.address, consumer_timeout_ms=30_000)) as consumer:
        consumer.assign([TopicPartition(prefix, 0)])
        consumer.seek(TopicPartition(prefix, 0), 0)
        assert next(consumer).value == b"kept"


def test_what_is_acknowledged_is_synced_to_disk(broker, prefix):
    """A partition's recovery point is the offset up to which Kafka has synced it, and so what a power cut leaves."""
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
        admin.create_topics([NewTopic(prefix, 1, 1)])
    with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
        for _ in range(3):
            producer.send(prefix, b"kept").get(30)
    points = broker.data_dir / "storage/recovery-point-offset-checkpoint"
    eventually(lambda: f"{prefix} 0 3" in points.read_text().splitlines(), timeout=20)


def test_a_port_in_use_is_refused(broker, tmp_path):
    with pytest.raises(UserError, match=f"cannot listen on {broker.address}: Address already in use"):
        Broker(tmp_path, port=broker.port).start()


def test_a_data_directory_in_use_is_refused(broker):
    with pytest.raises(UserError, match="another broker is using"):
        Broker(broker.data_dir).start()
    assert broker.pid


def test_a_failed_start_and_a_crash_are_reported(tmp_path):
    with pytest.raises(UserError, match=r"\AKafka did not start: .*num\.io\.threads.*broker\.log\Z"):
        Broker(tmp_path, properties={"num.io.threads": "many"}).start()
    with Broker(tmp_path) as broker, pytest.raises(UserError, match="ended by itself, with status -9"):
        os.kill(broker.pid, signal.SIGKILL)
        broker.wait()
