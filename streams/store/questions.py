"""A store's tables, as views in DuckDB."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import duckdb
from duckdb import ColumnExpression as Column
from duckdb import ConstantExpression as Constant

from streams.errors import UserError
from streams.store.columns import FOR_EVER
from streams.store.contents import FROM_FILES, Contents, opened
from streams.store.log import BEFORE_ALL, StoredLog
from streams.store.manifest import File
from streams.store.store import Store
from streams.tables.schema import TABLES, VERSION

_RESTORED_AS_CHANGES = """
    cluster, system, regexp_extract(kind, '[^/]*$') AS kind, kind AS kind_id,
    regexp_extract(record ->> 'name', '^(.*)/', 1) AS namespace, regexp_extract(record ->> 'name', '[^/]*$') AS name,
    coalesce(record ->> 'uid', '') AS uid, make_timestamptz(time * 1000) AS time, seq AS "offset", type,
    false AS counts, true AS first, '' AS field_set, (record -> 'object')::VARCHAR AS object
"""


@contextmanager
def database(
    store: Store,
    since: int | None = None,
    until: int | None = None,
    cluster: str | None = None,
    *,
    state_at: int | None = None,
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Each table is a view. It has at least the rows that touch the window, so a query must still filter by time.

    With `state_at`, all that `changes` promises is each object's latest row at that time, which is quick to find.
    """
    with opened(store) as contents:
        require_current_tables(contents)
        yield with_views(contents, since, until, cluster, state_at)


def require_current_tables(contents: Contents) -> None:
    version, url = contents.manifest.tables_version, contents.store.url
    if version > VERSION:
        raise UserError(f"a newer kubefold has made the tables of {url}: upgrade this one")
    if version < VERSION:
        raise UserError(
            f"an older kubefold made the tables of {url}: upgrade its archiver, which makes them again, "
            f"or run `kubefold archive --store {url}`"
        )


def with_views(
    contents: Contents,
    since: int | None,
    until: int | None,
    cluster: str | None,
    state_at: int | None = None,
    only: Collection[str] = TABLES,
) -> duckdb.DuckDBPyConnection:
    manifest = contents.manifest
    contents.db.execute("SET parquet_metadata_cache = true")  # A question takes several queries.
    since, until = since or 0, FOR_EVER if until is None else until
    for name in only:
        if name == "changes" and state_at is not None:
            rows = _changes_since_snapshots(contents, state_at)
        else:
            rows = table_of(contents, name, [f for f in manifest.tables[name] if f.until >= since and f.since <= until])
        if name == "coverage" and manifest.kept_from:
            start = f"make_timestamptz({manifest.kept_from * 1000})"
            rows = rows.filter(f"until >= {start}").project(f"* REPLACE (greatest(since, {start}) AS since)")
        if cluster is not None:
            rows = rows.filter(Column("cluster") == Constant(cluster))
        rows.create_view(name)
    return contents.db


def narrow_changes(contents: Contents, name: str) -> None:
    """Leave only the files of `changes` that have objects of this name, if any has, and check those in full."""
    files = contents.manifest.tables["changes"]
    query = f"SELECT DISTINCT parse_filename(filename) {FROM_FILES} WHERE name = $name"
    if names := {each for (each,) in contents.rows(query, files, whole=False, name=name)}:
        contents.manifest.tables["changes"] = [file for file in files if file.path.rpartition("/")[2] in names]
        contents.addresses(contents.manifest.tables["changes"])


def table_of(contents: Contents, name: str, files: list[File]) -> duckdb.DuckDBPyRelation:
    if not files:
        nulls = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in TABLES[name].columns)
        return contents.db.sql(f"SELECT {nulls} LIMIT 0")
    # Questions read a few pages of `changes`, which is by far the largest table.
    return contents.db.read_parquet(contents.addresses(files, whole=name != "changes"), hive_partitioning=False)


def _changes_since_snapshots(contents: Contents, time: int) -> duckdb.DuckDBPyRelation:
    """Each partition's latest snapshot as rows of `changes`, and then the rows that came after it."""
    db, stored = contents.db, StoredLog(contents)
    snapshots, files = stored.snapshots(time), set[File]()
    db.execute("CREATE TEMP TABLE _starts (system VARCHAR, cluster VARCHAR, seq BIGINT, rules VARCHAR)")
    for each in stored.manifest.partitions.values():
        seq, _, rules = snapshots.get(each.place, (BEFORE_ALL, 0, ""))
        if each.clusters:
            db.execute("INSERT INTO _starts SELECT ?, unnest(?), ?, ?", [each.system, list(each.clusters), seq, rules])
            later = (file for file in stored.manifest.tables["changes"] if seq < min(file.last, each.last))
            files |= {file for file in later if file.first <= each.last and file.since <= time}
    contents.addresses(files)
    table_of(contents, "changes", list(files)).create_view("_later")
    query = """SELECT _later.* FROM _later JOIN _starts USING (system, cluster) WHERE "offset" > seq"""
    if snapshots:
        addresses = contents.addresses({file for each in snapshots.values() for file in stored.files_of(each)})
        db.read_parquet(addresses, hive_partitioning=False).create_view("_snapshots")
        query += f"""
            UNION ALL BY NAME SELECT {_RESTORED_AS_CHANGES}
            FROM _snapshots SEMI JOIN _starts USING (system, cluster, seq, rules) WHERE type = 'RESTORED'
        """
    return db.sql(query)
