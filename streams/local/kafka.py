"""A private Apache Kafka broker: one KRaft node, run as a child process."""

import base64
import fcntl
import os
import re
import socket
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from streams.errors import UserError
from streams.local.children import end, spawn
from streams.local.jars import KAFKA_VERSION, Kafka, install_kafka

LOOPBACK = "127.0.0.1"
_START_SECONDS = 180
_STOP_SECONDS = 60
_READY = "Kafka Server started"

_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "CLIENT",
    "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    # A lone broker has no replica to recover from, so it syncs each batch to disk before it acknowledges it.
    "log.flush.interval.messages": "1",
    # The rest shortens the start and keeps a small machine's memory and CPU for kubefold.
    "offsets.topic.num.partitions": "2",
    "transaction.state.log.num.partitions": "2",
    "group.initial.rebalance.delay.ms": "0",
    "metadata.max.idle.interval.ms": "0",  # Or it writes and syncs an empty record twice a second.
    "num.network.threads": "2",
    "num.io.threads": "4",
    "group.coordinator.threads": "1",
    "background.threads": "2",
    "log.index.size.max.bytes": str(1 << 20),
    "log.cleaner.dedupe.buffer.size": str(32 << 20),
}

_JVM_OPTIONS = (
    "-Xms128m",
    "-Xmx1g",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Xlog:cds*=off",
    "--enable-native-access=ALL-UNNAMED",
    "-Djava.awt.headless=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # says _READY
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSZ",
)


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class Broker:
    """A broker whose data outlives it in `data_dir`, and which does not outlive this process.

        with Broker(Path("kafka")) as broker:
            print(broker.address)

    Port 0 picks a free port at the first start. `properties` override the broker's settings; its listeners
    are named CLIENT and CONTROLLER. `format_options` go to Kafka's storage tool when `data_dir` is new.
    """

    version = KAFKA_VERSION

    def __init__(
        self,
        data_dir: Path,
        host: str = LOOPBACK,
        port: int = 0,
        *,
        controller_port: int = 0,
        properties: Mapping[str, str] | None = None,
        cluster_id: str | None = None,
        format_options: Sequence[str] = (),
    ) -> None:
        self.data_dir = data_dir.absolute()
        self.host = host
        self.port = port
        self.properties = dict(properties or {})
        self.log_file = self.data_dir / "broker.log"
        self._config_file = self.data_dir / "broker.properties"
        self._storage = self.data_dir / "storage"
        self._controller_port = controller_port
        self._format_options = [f"--cluster-id={cluster_id or new_cluster_id()}", *format_options]
        self._process: subprocess.Popen[bytes] | None = None
        self._cleanup = ExitStack()

    @property
    def address(self) -> str:
        """HOST:PORT, as clients should name it."""
        return _join(socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host, self.port)

    @property
    def pid(self) -> int | None:
        """The JVM's process id, or None when it is not running."""
        return self._process.pid if self._process and self._process.poll() is None else None

    def start(self) -> Self:
        """Install Kafka if need be, start it, and return once it serves clients."""
        self.stop()
        with ExitStack() as cleanup:
            self._lock_data_dir(cleanup)
            self.port = _available_port(self.host, self.port)
            kafka = install_kafka(self.version)
            self._write_config()
            if not (self._storage / "meta.properties").exists():
                self._format_storage(kafka)
            self._launch(kafka, cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def stop(self) -> None:
        """Shut down in order. Does nothing if the broker is not running."""
        self._process = None
        self._cleanup.close()

    def wait(self) -> None:
        """Block while the broker runs. Raises UserError if something other than `stop` ends it."""
        process = self._process
        if not process:
            return
        process.wait()
        if self._process is process:
            raise UserError(f"Kafka ended by itself, with status {process.returncode}; see {self.log_file}")

    def kill(self) -> None:
        """End the broker as a crash would. Its next start recovers what it had acknowledged."""
        if self._process:
            self._process.kill()
        self.stop()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _lock_data_dir(self, cleanup: ExitStack) -> None:
        try:
            self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = cleanup.enter_context((self.data_dir / "broker.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another broker is using {self.data_dir}; stop it, or choose another --data-dir") from None
        except OSError as error:
            raise UserError(
                f"cannot keep Kafka's data in {self.data_dir}: {error.strerror}; choose another --data-dir"
            ) from error

    def _write_config(self) -> None:
        if "," in str(self._storage):  # Kafka would read it as a list of directories
            raise UserError(f"Kafka cannot keep data in {self.data_dir}; choose a --data-dir without a comma")
        controller = _join(LOOPBACK, self._controller_port or _available_port(LOOPBACK, 0))
        settings = _PROPERTIES | {
            "log.dirs": str(self._storage),
            "listeners": f"CLIENT://{_join(self.host, self.port)},CONTROLLER://{controller}",
            "advertised.listeners": f"CLIENT://{self.address}",
            # A static quorum is not stored with the data, so the ports may differ at the next start.
            "controller.quorum.voters": f"1@{controller}",
        }
        lines = (f"{key}={_escape(value)}\n" for key, value in (settings | self.properties).items())
        self._config_file.write_text("".join(lines))
        if self.log_file.exists():
            self.log_file.replace(self.log_file.with_suffix(".log.1"))

    def _java(self, kafka: Kafka, *arguments: str | Path) -> subprocess.Popen[bytes]:
        archive = [f"-XX:SharedArchiveFile={kafka.class_archive}"] if kafka.class_archive.exists() else []
        # In an ASCII locale, Java cannot open a path that has other characters.
        env = os.environ | {"CLASSPATH": kafka.classpath, "LC_ALL": "C.UTF-8"}
        return spawn([kafka.java, *_JVM_OPTIONS, *archive, *arguments], self.log_file, env)

    def _format_storage(self, kafka: Kafka) -> None:
        tool = self._java(
            kafka, "kafka.tools.StorageTool", "format", "--config", self._config_file, *self._format_options
        )
        try:
            if tool.wait():
                raise self._failure()
        finally:
            end(tool, grace=0)

    def _launch(self, kafka: Kafka, cleanup: ExitStack) -> None:
        # The JVM writes its class archive as it exits. Only a whole one gets the name that later starts read.
        draft = kafka.home / f"classes-{uuid.uuid4().hex}.draft"
        wanted = not kafka.class_archive.exists() and os.access(kafka.home, os.W_OK)
        options = [f"-XX:ArchiveClassesAtExit={draft}"] if wanted else []
        process = self._process = self._java(kafka, *options, "kafka.Kafka", self._config_file)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while _READY not in self._log():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise self._failure()
                time.sleep(0.1)
        except BaseException:
            end(process, grace=0)
            draft.unlink(missing_ok=True)
            raise

        @cleanup.callback
        def shut_down() -> None:
            end(process, _STOP_SECONDS)
            if draft.exists() and process.returncode >= 0:
                draft.replace(kafka.class_archive)
            draft.unlink(missing_ok=True)

    def _log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def _failure(self) -> UserError:
        causes = re.findall(r"^(?:Caused by: |Exception in .*? )?[\w.$]+(?:Exception|Error): (.+)", self._log(), re.M)
        cause = f": {causes[-1].strip()[:200]}" if causes else ""
        return UserError(f"Kafka did not start{cause}; see {self.log_file}")


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _available_port(host: str, port: int) -> int:
    """Return `port`, or a free one for 0. Kafka takes seconds to find out that it cannot listen."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
            return int(probe.getsockname()[1])
    except OSError as error:
        raise UserError(
            f"Kafka cannot listen on {_join(host, port)}: {error.strerror}; "
            "stop what is using it, or choose another address with --listen"
        ) from error


def _escape(value: str) -> str:
    """Java reads a properties file as Latin-1, with other characters as escaped UTF-16 units."""
    return re.sub(r"[^ -\[\]-~]", lambda m: "\\u" + m[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u"), value)
