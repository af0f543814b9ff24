import re
import signal
import socket
from pathlib import Path

import pytest

from tests.support import eventually, free_port


def accepts_connections(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def start_broker(kubefold, data_dir):
    port = free_port()
    command = kubefold.start("broker", "--listen", f"127.0.0.1:{port}", "--data-dir", data_dir)
    eventually(lambda: f"127.0.0.1:{port}" in command.log().splitlines(), timeout=300)
    assert accepts_connections(port)
    return command, port


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_shuts_kafka_down_in_order(kubefold, tmp_path, number):
    command, port = start_broker(kubefold, tmp_path)
    command.signal(number)
    assert command.wait() == 0
    assert not accepts_connections(port)
    assert Path(tmp_path, "storage/.kafka_cleanshutdown").exists()


def test_kafka_dies_with_a_killed_parent(kubefold, tmp_path):
    command, port = start_broker(kubefold, tmp_path)
    command.kill()
    eventually(lambda: not accepts_connections(port), timeout=10)


def test_a_port_in_use_is_one_line(kubefold, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        result = kubefold.run("broker", "--listen", address, "--data-dir", tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.fullmatch(f"kubefold: Kafka cannot listen on {address}: .*--listen\n", result.stderr)
