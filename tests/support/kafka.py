"""Real Kafka brokers.

def test_on_the_shared_broker(kafka, prefix):   # `prefix` keeps this test's topics apart
    KafkaProducer(bootstrap_servers=kafka.address)

with KafkaCluster(tmp_path) as cluster:         # three brokers, replication 3
    cluster.brokers[0].kill()
    KafkaProducer(bootstrap_servers=cluster.address.split(","))
    cluster.brokers[0].start()

Broker(tmp_path, port=free_port(), controller_port=free_port(), properties={...})   # any other set-up

KUBEFOLD_TEST_BROKER=HOST:PORT makes the `kafka` fixture use a running broker instead of starting one.
"""

import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from streams.local.kafka import Broker, new_cluster_id
from tests.support.process import free_port

# Compaction really runs within a test: segments roll every two seconds, and any dirty one is cleaned.
EAGER_CLEANER = {
    "log.cleaner.backoff.ms": "500",
    "log.cleaner.min.cleanable.ratio": "0.01",
    "log.roll.ms": "2000",
    "log.segment.delete.delay.ms": "1000",
    "log.retention.check.interval.ms": "1000",
    "log.initial.task.delay.ms": "1000",
}

# No test cuts the power, and syncing each batch would slow them all.
NO_SYNC = {"log.flush.interval.messages": str(1 << 62)}

QUICK_FAILOVER = {
    "broker.session.timeout.ms": "3000",
    "replica.lag.time.max.ms": "5000",
    "controller.quorum.fetch.timeout.ms": "2000",
}


def cut_tail(broker, topic, partition, offset):
    """Do to a stopped broker what a power cut can: lose the batch that has this offset, and all after it."""
    folder = broker.data_dir / "storage" / f"{topic}-{partition}"
    for segment in folder.glob("*.log"):
        data, size = segment.read_bytes(), 0
        while size < len(data):
            first, length, last_delta = struct.unpack_from(">qi11xi", data, size)
            if first + last_delta >= offset:
                break
            size += 12 + length
        if size < len(data) or int(segment.stem) > offset:
            for path in folder.glob(f"{segment.stem}.*"):
                path.unlink()
            if int(segment.stem) <= offset:
                segment.write_bytes(data[:size])


class KafkaCluster:
    """Nodes that are each a broker and a controller, so a majority must be up."""

    def __init__(self, directory, size=3, properties=None):
        controller_ports = {node: free_port() for node in range(1, size + 1)}
        replicas, in_sync = str(min(size, 3)), str(min(size, 2))
        replication = {
            "controller.quorum.voters": ",".join(f"{node}@127.0.0.1:{port}" for node, port in controller_ports.items()),
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "transaction.state.log.min.isr": in_sync,
        }
        shared = NO_SYNC | EAGER_CLEANER | QUICK_FAILOVER | replication | (properties or {})
        cluster_id = new_cluster_id()
        self.brokers = [
            Broker(
                Path(directory) / f"broker-{node}",
                port=free_port(),
                controller_port=controller_port,
                properties=shared | {"node.id": str(node)},
                cluster_id=cluster_id,
            )
            for node, controller_port in controller_ports.items()
        ]

    @property
    def address(self):
        """Every broker's address, separated by commas. `brokers[i]` has the node id i + 1."""
        return ",".join(broker.address for broker in self.brokers)

    def start(self):
        """Start the brokers that are down, together: none is ready before a majority is up."""
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(Broker.start, [broker for broker in self.brokers if not broker.pid]))
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        # An orderly shutdown of the last node would wait for a quorum that is gone.
        for broker in self.brokers:
            broker.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
