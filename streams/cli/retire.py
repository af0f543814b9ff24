"""`kubefold retire`."""

from typing import TYPE_CHECKING

import click

from streams.cli import options
from streams.clock import now_ms
from streams.errors import UserError

if TYPE_CHECKING:
    from streams.kafka.connection import Connection


@click.command()
@click.argument("cluster", type=options.CLUSTER_NAME)
@options.kafka()
def retire(cluster: str, connection: "Connection") -> None:
    """End the series and alerts of a CLUSTER that is gone. Its past stays in the log.

    Stop its watcher first: one that runs, or is started later, lists the cluster again and brings it back.
    """
    from streams.kafka.events import KafkaLog
    from streams.kafka.writer import Writer, message_for
    from streams.sequence.partitions import places_of
    from streams.sequence.records import FORMAT, Malformed, Retired

    with KafkaLog(connection) as log:
        systems = [
            place.system
            for place in places_of(connection.layout.tables, cluster)
            if any(
                record.cluster == cluster and type(record) is not Malformed
                for record in log.records({place: log.spans[place].end})
            )
        ]
    if not systems:
        raise UserError(f"the log has no cluster {cluster!r}: `kubefold status` lists them")
    ends = [Retired(v=FORMAT, cluster=cluster, system=system, time=now_ms()) for system in systems]
    with Writer(connection) as writer:
        writer.write(message_for(record, connection.layout) for record in ends)
    click.echo(f"retired the cluster {cluster!r}")
