"""Builds the Kafka Streams peer, with the Java and the Maven of the private broker."""

import subprocess
from pathlib import Path

from streams.local.jars import KAFKA_VERSION, fetch_jars, java_prefix
from streams.local.toolchain import install_once

_HERE = Path(__file__).parent
_HEAP = "256m"  # With 160 MiB it runs out of memory.


def build(directory):
    """The command that runs it, once a broker and a topic are added."""
    jars = install_once(f"kafka-streams-{KAFKA_VERSION}", lambda home: fetch_jars(_HERE / "pom.xml", home))
    programs, classpath = java_prefix() / "bin", f"{directory}:{jars}/libs/*"
    subprocess.run([programs / "javac", "-cp", classpath, "-d", directory, _HERE / "FourFamilies.java"], check=True)
    # Of the collectors, the serial one costs the least CPU and memory.
    options = (
        "-XX:+UseSerialGC",
        f"-Xmx{_HEAP}",
        "-XX:+ExitOnOutOfMemoryError",
        "--enable-native-access=ALL-UNNAMED",
    )
    return [
        programs / "java",
        *options,
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-cp",
        classpath,
        "FourFamilies",
    ]
