"""Apache Kafka's own jars, fetched by Maven, and the Java that runs them."""

import os
import shutil
import ssl
import time
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from streams.errors import UserError
from streams.local.children import end, spawn
from streams.local.toolchain import conda_prefix, install_once

KAFKA_VERSION = "4.4.0"
_JAVA_PACKAGES = ("openjdk=25", "maven=3.9")
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_RESOURCES = Path(__file__).parent


@dataclass(frozen=True)
class Kafka:
    """An installed Kafka."""

    java: Path
    home: Path

    @property
    def classpath(self) -> str:
        # In a fixed order, or the JVM refuses its class archive.
        return os.pathsep.join(sorted(map(str, self.home.glob("libs/*.jar"))))

    @property
    def class_archive(self) -> Path:
        """Classes already parsed and verified by an earlier run, which shortens the start."""
        return self.home / "classes.jsa"


def install_kafka(version: str = KAFKA_VERSION) -> Kafka:
    """Install Java and Kafka, unless they are in the cache already."""
    java = java_prefix() / "bin/java"
    return Kafka(java, install_once(f"kafka-{version}", lambda home: fetch_jars(_RESOURCES / "pom.xml", home, version)))


def java_prefix() -> Path:
    return conda_prefix(*_JAVA_PACKAGES)


def fetch_jars(pom: Path, home: Path, version: str = KAFKA_VERSION) -> None:
    """Copy what `pom` depends on into `home`/libs."""
    prefix, work = java_prefix(), home / "maven"
    work.mkdir()
    log = home / "install.log"
    trust_store = work / "trust-store"
    # conda's JDK trusts only the authorities that it ships, which a company's proxy is not among.
    make_trust_store: list[str | Path] = [
        prefix / "bin/java",
        _RESOURCES / "TrustStore.java",
        trust_store,
        *_system_authorities(),
    ]
    copy_jars: list[str | Path] = [
        prefix / "bin/mvn",
        "--batch-mode",
        "--strict-checksums",
        f"--file={shutil.copy(pom, work)}",
        f"-Djavax.net.ssl.trustStore={trust_store}",
        "-Djavax.net.ssl.trustStorePassword=changeit",
        f"-Dmaven.repo.local={work / 'repository'}",
        "-Daether.dependencyCollector.impl=bf",  # fetches POMs in parallel
        f"-Dkafka.version={version}",
        f"-DoutputDirectory={home / 'libs'}",
        "-DincludeScope=runtime",
        _COPY_JARS,
    ]
    env = os.environ | {"JAVA_HOME": str(prefix / "lib/jvm"), "MAVEN_SKIP_RC": "1"}
    with tqdm(desc="Fetching Kafka with Maven", unit=" files", disable=None) as progress:
        for command in make_trust_store, copy_jars:
            child = spawn(command, log, env)
            try:
                while child.poll() is None:
                    time.sleep(0.2)
                    progress.update(log.read_bytes().count(b"Downloaded from") - progress.n)
            finally:
                end(child, grace=2)
            if child.returncode:
                raise UserError(
                    f"Maven could not fetch Kafka {version} (see {log}); check the network, "
                    "name your mirror or proxy in ~/.m2/settings.xml, or use your own broker with --broker"
                )
    shutil.rmtree(work)


def _system_authorities() -> list[Path]:
    """The PEM files that OpenSSL trusts here, which follows SSL_CERT_FILE and SSL_CERT_DIR."""
    paths = ssl.get_default_verify_paths()
    bundle = [Path(paths.cafile)] if paths.cafile else []
    hashed = Path(paths.capath).glob("*.[0-9]") if paths.capath else ()
    return [path for path in (*bundle, *hashed) if os.access(path, os.R_OK)]
