"""The tables as they stand in their changelogs, for commands that run beside the workers."""

from collections.abc import Iterator, Mapping

from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from streams.kafka.reader import Reader
from streams.sequence.partitions import Place
from streams.worker import control
from streams.worker.changelog import Generation
from streams.worker.replica import Changelog, Replica


class StoredTables:
    def __init__(self, connection: Connection) -> None:
        layout = connection.layout
        with Admin(connection) as admin:
            admin.require_log()
            topic_ids = admin.topic_ids()
        with Reader(connection) as reader:

            def latest(topic: str, partition: int) -> Mapping[bytes, bytes]:
                return reader.latest(topic, partition) if topic in topic_ids else {}

            stored = latest(layout.control, 0)
            self._changelogs: dict[Place, Changelog] = {
                place: Changelog(latest(layout.changelog(place.system), place.partition).items())
                for place in layout.places
            }
        self.identity = control.identity(layout, topic_ids)
        self.stored_identity = stored.get(control.LOG_KEY)
        self.rebuild = control.rebuild_number(stored.get(control.REBUILD_KEY))

    def of_rules(self, digest: str) -> Replica | None:
        """What workers with these rules serve, if any has written tables."""
        wanted = control.generation(digest, self.identity, self.rebuild)
        return self._replica(wanted) if any(generation == wanted for _, generation in self._writes()) else None

    def last_written(self) -> Replica | None:
        """What workers serve, whatever their rules."""
        writes = [(written, generation) for written, generation in self._writes() if generation.rebuild == self.rebuild]
        return self._replica(max(writes)[1]) if writes else None

    def _writes(self) -> Iterator[tuple[int, Generation]]:
        for changelog in self._changelogs.values():
            for generation, chains in changelog.chains.items():
                for steps in chains.values():
                    yield steps[max(steps)].written, generation

    def _replica(self, generation: Generation) -> Replica:
        replica = Replica(generation, self._changelogs)
        replica.catch_up()
        return replica
