"""Making, checking and measuring the topics."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import ConfigResource, OffsetSpec
from kafka.errors import (
    KafkaError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from streams.errors import UserError
from streams.kafka.connection import Connection, access_denied
from streams.kafka.layout import Topic
from streams.sequence.partitions import Place

# For a moment after a topic is made or a leader is lost, brokers disagree about who has what.
_patiently = retry(
    retry=retry_if_exception_type(KafkaError), stop=stop_after_delay(10), wait=wait_fixed(0.2), reraise=True
)
_MISSING_OR_HIDDEN = UnknownTopicOrPartitionError.errno, TopicAuthorizationFailedError.errno


class MissingTopic(UserError):
    pass


class Span(NamedTuple):
    """The offsets that a partition holds: from `start`, up to but not including `end`."""

    start: int
    end: int


class Admin:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._layout = connection.layout
        if connection.sasl_mechanism or connection.ssl_context():
            connection.require_welcome()  # kafka-python would try a wrong password again and again
        with self._explaining():
            self._client = KafkaAdminClient(
                **connection.client_settings(), bootstrap_timeout_ms=5000, request_timeout_ms=15_000
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def ensure_topics(self) -> None:
        """Create the topics that are missing, and refuse any whose settings would lose data."""
        topics = self._layout.topics()
        with self._explaining():
            found = self._describe()
            self._check([topic for topic in topics if topic.name in found], found)
            if missing := [topic for topic in topics if topic.name not in found]:
                self._create(missing)

    def require_log(self) -> None:
        """For commands that only read: they create nothing."""
        with self._explaining():
            found = self._describe()
        for name in (*map(self._layout.events, self._layout.tables), self._layout.snapshots):
            if name not in found:
                raise MissingTopic(
                    f"Kafka at {self._connection.broker} has no topic {name}: "
                    "check --topic-prefix and the ACLs, or start `kubefold watch` or `kubefold publish` first"
                )

    def require_group_access(self) -> None:
        """Without access to its consumer group, Faust would wait for ever and say nothing."""
        try:
            self._client.describe_groups([f"{self._layout.group_prefix}probe"])
        except KafkaError as error:  # Any other failure passes: a broker checks the ACLs first.
            if denied := access_denied(error):
                raise denied from None

    def groups_with_members(self) -> list[str]:
        """The workers' consumer groups that are in use. Kafka lists those that this user may read."""
        with self._explaining():
            listed = [group["group_id"] for group in _patiently(self._client.list_groups)()]
            ours = [name for name in listed if name.startswith(self._layout.group_prefix)]
            described = _patiently(self._client.describe_groups)(ours) if ours else {}
        return [name for name, group in described.items() if group["members"]]

    def missing_plugins(self) -> tuple[str, ...]:
        """The systems that have a topic of events, and are not installed here."""
        start = self._layout.events("")
        with self._explaining():
            systems = [name.removeprefix(start) for name in self._client.list_topics() if name.startswith(start)]
        return tuple(sorted(name for name in systems if name not in self._layout.tables and "." not in name))

    def topic_ids(self) -> dict[str, str]:
        """A topic that is deleted and made again has a new id, and its offsets mean something else."""
        with self._explaining():
            return {name: str(topic.get("topic_id")) for name, topic in self._describe().items()}

    def spans(self, systems: Collection[str] | None = None) -> dict[Place, Span]:
        """Of every partition of the event topics, or of those of some systems."""
        places = [place for place in self._layout.places if systems is None or place.system in systems]
        partitions = {self._partition(place): place for place in places}
        with self._explaining():
            list_offsets = _patiently(self._client.list_partition_offsets)
            starts = list_offsets(dict.fromkeys(partitions, OffsetSpec.EARLIEST))
            ends = list_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
        return {place: Span(starts[each].offset, ends[each].offset) for each, place in partitions.items()}

    def sizes(self) -> dict[Place, int]:
        """Bytes on disk, of one replica. Empty without the right to describe the cluster."""
        wanted = {self._layout.events(system): system for system in self._layout.tables}
        sizes: Counter[Place] = Counter()
        with self._explaining():
            brokers = self._client.describe_log_dirs(list(wanted))
        for topic in (topic for broker in brokers for folder in broker["log_dirs"] for topic in folder["topics"]):
            for partition in topic["partitions"]:
                place = Place(wanted[topic["name"]], partition["partition_index"])
                sizes[place] = max(sizes[place], partition["partition_size"])
        return sizes

    def delete_before(self, offsets: Mapping[Place, int]) -> None:
        with self._explaining():
            self._client.delete_records({self._partition(place): offset for place, offset in offsets.items()})

    def _partition(self, place: Place) -> Any:
        return TopicPartition(self._layout.events(place.system), place.partition)

    def _explaining(self) -> AbstractContextManager[None]:
        return self._connection.explaining(KafkaError, OSError)

    def _describe(self) -> dict[str, Any]:
        # By name, since a shared Kafka may have thousands of others. kafka-python forbids the broker to create them.
        described = self._client.describe_topics([topic.name for topic in self._layout.topics()])
        return {topic["name"]: topic for topic in described if topic["error_code"] not in _MISSING_OR_HIDDEN}

    def _create(self, topics: list[Topic]) -> None:
        # kafka-python's `describe_cluster` fails before Kafka 3.7, and counts brokers that are down.
        replicas = min(3, len(self._client._manager.cluster.brokers()))
        wanted = {
            topic.name: {
                "num_partitions": topic.partitions,
                "replication_factor": replicas,
                "configs": topic.settings(replicas),
            }
            for topic in topics
        }
        for result in self._client.create_topics(wanted, raise_errors=False)["topics"]:
            error = for_code(result["error_code"])
            if error is TopicAuthorizationFailedError:
                raise UserError(
                    f"topic {result['name']} is missing or hidden, and Kafka does not let this user create it: "
                    "have an administrator apply what `kubefold topics` prints"
                )
            if result["error_code"] and error is not TopicAlreadyExistsError:
                raise UserError(f"Kafka would not create {result['name']}: {result['error_message'] or error.__name__}")
        _patiently(self._client.wait_for_topics)(list(wanted), timeout_ms=30_000)

    def _check(self, topics: list[Topic], found: Mapping[str, Any]) -> None:
        if not topics:
            return
        resources = [ConfigResource("topic", topic.name) for topic in topics]
        configs = _patiently(self._client.describe_configs)(resources, config_filter="all")["topic"]
        for topic in topics:
            partitions = len(found[topic.name]["partitions"])
            if partitions != topic.partitions:
                raise UserError(
                    f"topic {topic.name} has {partitions} partitions, not {topic.partitions}, which would break the "
                    "order of its records: `kubefold export` them, delete the topic, and `kubefold publish` them again"
                )
            allowed = found[topic.name].get("authorized_operations")
            if not configs[topic.name] and allowed and "DESCRIBE_CONFIGS" not in allowed:
                raise UserError(
                    f"Kafka's ACLs deny DescribeConfigs on {topic.name}, so nothing shows that it keeps its records: "
                    "grant what `kubefold topics` prints"
                )
            actual = {key: setting["value"] for key, setting in configs[topic.name].items()}
            if wrong := {key: value for key, value in topic.required.items() if _falls_short(key, actual, value)}:
                has = ", ".join(f"{key}={actual[key]}" for key in wrong)
                needs = ",".join(f"{key}={value}" for key, value in wrong.items())
                raise UserError(
                    f"topic {topic.name} has {has}, which would lose data: run `kafka-configs.sh --bootstrap-server "
                    f"{self._connection.broker} --alter --topic {topic.name} --add-config {needs}`"
                )


def _falls_short(key: str, actual: Mapping[str, str], required: str) -> bool:
    if key not in actual:
        return False  # Hosted services hide the settings that they fix.
    return int(actual[key]) < int(required) if key == "max.message.bytes" else actual[key] != required
