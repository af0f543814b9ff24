"""The demo's cluster on the topics: its past at once, and then its activity in real time."""

import logging
import threading
from collections.abc import Mapping
from importlib.resources import files

from streams.api.system import System
from streams.clock import now_ms
from streams.errors import UserError
from streams.kafka.admin import Admin, Span
from streams.kafka.connection import Connection, KafkaUnavailable
from streams.kafka.reader import Reader
from streams.kafka.writer import Writer, message_for
from streams.local.simulation import NFD, Capsule, Katib, Kueue, Namespaces, Pods, Simulation
from streams.local.simulation.watcher import SimulatedWatcher
from streams.sequence import codec
from streams.sequence.records import Record

log = logging.getLogger(__name__)

CLUSTER = "demo"
PRICES = files(__package__) / "prices.yaml"
PAST_MS = 14 * 86_400_000
_WARM_UP_MS = 86_400_000
_ACTIVITIES = (Namespaces(), Kueue(), Katib(), Capsule(claims_per_pool=4), NFD(), Pods(10))


def demo_watcher(systems: Mapping[str, System], now: int, logged_until: int | None) -> SimulatedWatcher:
    """A new log begins with a cluster in full swing. In an old one, nothing may date from before its end."""
    if logged_until is None:
        start, listed = now - PAST_MS - _WARM_UP_MS, now - PAST_MS
    else:
        start = listed = max(now - PAST_MS, logged_until + 1)
    # Versions that follow the clock are above those of any earlier run, so the fold takes this run's lists.
    simulation = Simulation(_ACTIVITIES, start=start, version=start * 1000, present=now)
    for _ in simulation.events(until=listed):
        pass
    return SimulatedWatcher(simulation, systems, CLUSTER)


class DemoPublisher:
    """Call `publish_past` once, and then `run`."""

    def __init__(self, connection: Connection, systems: Mapping[str, System]) -> None:
        self._connection = connection
        self._watcher = demo_watcher(systems, now_ms(), _logged_until(connection))

    def publish_past(self) -> None:
        with Writer(self._connection) as writer:
            writer.write(message_for(each, self._connection.layout) for each in self._watcher.records(now_ms()))

    def run(self, stop: threading.Event) -> None:
        """What Kafka did not acknowledge is sent again: the cursors make repeats harmless."""
        unsent: list[Record] = []
        while not stop.is_set():
            try:
                with Writer(self._connection, timeout=5) as writer:
                    while not stop.wait(0.5):
                        unsent = unsent or list(self._watcher.records(now_ms()))
                        writer.write(message_for(record, self._connection.layout) for record in unsent)
                        unsent = []
            except KafkaUnavailable as error:
                log.warning("%s; trying again", error)
                stop.wait(2)


def _logged_until(connection: Connection) -> int | None:
    """The time of an earlier demo's last record. Someone else's log is refused: it could never be cleaned."""
    with Admin(connection) as admin:
        admin.ensure_topics()
        ends = {place: span for place, span in admin.spans().items() if span.end > span.start}
    times = []
    with Reader(connection) as reader:
        for (system, partition), (_, end) in ends.items():
            for batch in reader.messages(connection.layout.events(system), partition, Span(end - 1, end)):
                times += _demo_time(batch[-1].value)
    if ends and not times:
        raise UserError(
            f"the topics {connection.layout.prefix}.* at {connection.broker} hold records that are not the demo's: "
            "choose another --topic-prefix"
        )
    return max(times, default=None)


def _demo_time(value: bytes | None) -> list[int]:
    try:
        record = codec.decode(value or b"")
    except ValueError:
        return []
    return [record.time] if record.cluster == CLUSTER else []
