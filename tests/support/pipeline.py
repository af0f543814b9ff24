"""Topics, workers and commands under one prefix.

def test_worker(pipeline):
    pipeline.write(*ScriptedWatcher().list(1, [experiment()]))
    worker = pipeline.worker()
    eventually(lambda: worker.metrics() == pipeline.run("replay").stdout)
"""

from contextlib import closing
from pathlib import Path

import urllib3
from kafka import KafkaAdminClient

from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from streams.kafka.layout import Layout
from streams.kafka.writer import Message, Writer, message_for
from tests.support.folding import series
from tests.support.process import free_port, scrape


class WorkerProcess:
    def __init__(self, kubefold, *args):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.process = kubefold.start(*args, "--listen", self.address)

    def metrics(self, timeout=30):
        return scrape(f"{self.url}/metrics", timeout=timeout)

    def series(self, prefix=""):
        return series(self.metrics(), prefix)

    def telemetry(self, prefix=""):
        return series(scrape(f"{self.url}/telemetry"), prefix)

    def get(self, path, **options):
        try:
            return urllib3.request("GET", self.url + path, retries=False, **options)
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(str(error)) from None

    def folding_pids(self):
        """The worker's own child."""
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for children in tasks for pid in children.read_text().split()]


class Pipeline:
    def __init__(self, kubefold, address, prefix):
        self.kubefold = kubefold
        self.layout = Layout(prefix)
        self.connection = Connection(address, self.layout)
        self.options = ("--broker", address, "--topic-prefix", prefix)

    def write(self, *records):
        """Records, or ready-made Messages."""
        with Admin(self.connection) as admin:
            admin.ensure_topics()
        with Writer(self.connection) as writer:
            writer.write(each if type(each) is Message else message_for(each, self.layout) for each in records)

    def run(self, command, *args, status=0, **options):
        result = self.kubefold.run(command, *self.options, *args, **options)
        assert result.returncode == status, f"{command} exited {result.returncode}:\n{result.stdout}{result.stderr}"
        assert "Traceback" not in result.stderr
        return result

    def start(self, command, *args):
        return self.kubefold.start(command, *self.options, *args)

    def worker(self, *args):
        return WorkerProcess(self.kubefold, "worker", *self.options, *args)

    def admin(self):
        """Kafka's own admin client, to do what kubefold never would."""
        return closing(KafkaAdminClient(bootstrap_servers=self.connection.broker.split(",")))
