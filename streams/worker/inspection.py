"""The tables as they stand in their changelogs, for commands that run beside the workers."""

from collections.abc import Iterator, Mapping
from time import monotonic, sleep

from streams.errors import UserError
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from streams.kafka.reader import Reader
from streams.kafka.workers import Generation, running_generations
from streams.rules import Rules
from streams.sequence.partitions import Place
from streams.worker import control
from streams.worker.replica import Changelog, Replica

# A worker serves the stored tables a few seconds before its folding process has joined its group.
_JOINING_SECONDS = 10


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

    def last_generation(self) -> Generation | None:
        """The generation that was last written to, whatever its rules."""
        writes = [(written, generation) for written, generation in self.writes() if generation.rebuild == self.rebuild]
        return max(writes)[1] if writes else None

    def replica(self, generation: Generation) -> Replica:
        replica = Replica(generation, self._changelogs)
        replica.catch_up()
        return replica

    def last_written(self) -> Replica | None:
        generation = self.last_generation()
        return self.replica(generation) if generation else None

    def of_rules(self, digest: str) -> Replica | None:
        """The tables of these rules, if any worker has written some."""
        wanted = control.generation(digest, self.identity, self.rebuild)
        return self.replica(wanted) if any(generation == wanted for _, generation in self.writes()) else None

    def writes(self) -> Iterator[tuple[int, Generation]]:
        """When each generation's totals were written."""
        for changelog in self._changelogs.values():
            for generation, chains in changelog.chains.items():
                for steps in chains.values():
                    yield steps[max(steps)].written, generation
            for generation, (withdrawal, _) in changelog.withdrawals.items():
                yield withdrawal.written, generation


def served_tables(connection: Connection, rules: Rules) -> Replica:
    """The tables that a running worker with these rules serves."""
    deadline = monotonic() + _JOINING_SECONDS
    stored = StoredTables(connection)
    written = any(rules.folds_like(generation.rules) for _, generation in stored.writes())
    while True:
        running = running_generations(connection)
        if ours := [generation for generation in running if rules.folds_like(generation.rules)]:
            # After a rebuild, a worker changes to the new generation at once, and to its group a little later.
            if live := stored.of_rules(max(ours, key=lambda generation: generation.rules == rules.digest).rules):
                return live
            raise UserError("the workers have written no tables yet: let them catch up, then try again")
        if not written or monotonic() > deadline:
            cause = "the running workers have other rules" if running else "no worker is running"
            raise UserError(
                f"nobody serves tables of these rules, as {cause}: start a worker, "
                "and use the same kubefold release, --config, --kueue-label and --local-queue-metrics as it does"
            )
        sleep(0.5)
