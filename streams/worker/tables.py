"""Reading a Faust table by its name. docs/operating.md has an example."""

from streams.errors import UserError
from streams.exposition.series import Series
from streams.exposition.tables import EVERYTHING, families
from streams.kafka.connection import Connection
from streams.kafka.layout import Layout
from streams.worker.inspection import StoredTables


def read_table(name: str, broker: str | Connection, topic_prefix: str = "kubefold") -> dict[str, list[Series]]:
    """The series of each family in a table, as the workers last wrote them. A secured Kafka needs a `Connection`."""
    connection = Connection(broker, Layout(topic_prefix)) if isinstance(broker, str) else broker
    tables = connection.layout.tables
    if name not in tables.values():
        raise UserError(f"there is no table {name!r}: the tables are {', '.join(tables.values())}")
    live = StoredTables(connection).last_written()
    if live is None:
        raise UserError("no worker has written tables yet: start `kubefold worker`")
    ours = [copy.table for place, copy in live.partitions.items() if tables[place.system] == name]
    return {
        family.name: [series for section in sections for series in section.series()]
        for family, sections in families(ours, EVERYTHING)
    }
