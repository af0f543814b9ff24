"""The archiver's own metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge

from streams.store.manifest import Manifest


class Telemetry:
    def __init__(self, registry: CollectorRegistry) -> None:
        def gauge(name: str, description: str) -> Gauge:
            return Gauge(f"kubefold_archive_{name}", description, registry=registry)

        def counter(name: str, description: str) -> Counter:
            return Counter(f"kubefold_archive_{name}", description, registry=registry)

        self.records = counter("records", "Records that this archiver has read from Kafka.")
        self.failures = counter("failures", "Times that Kafka, the disk or the bucket has failed.")
        self.trimmed = counter("trimmed_records", "Records that --keep-in-kafka has removed from Kafka.")
        self.trim_blocked = gauge("trim_blocked", "1 while --keep-in-kafka cannot trim. The log says why.")
        self._caught_up = gauge(
            "caught_up_timestamp_seconds", "This archiver has stored all that Kafka had at this time; 0 until it has."
        )
        self._files = gauge("store_files", "Files that the newest manifest names.")
        self._bytes = gauge("store_bytes", "Size of the files that the newest manifest names.")

    def caught_up(self, time: float, manifest: Manifest) -> None:
        self._caught_up.set(time)
        self._files.set(len(manifest.files()))
        self._bytes.set(sum(file.bytes for file in manifest.files()))
