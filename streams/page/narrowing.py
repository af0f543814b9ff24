"""What a tenant's question can read. Every table is replaced by a narrower view, so no question can show more.

A table that is not named here is empty, and so is a column of other teams' rows. The tenant's own rows are whole
unless `_OWN` changes a column, so name there any new one that could tell of another team.
"""

import secrets

from duckdb import DuckDBPyConnection as Database

from streams.page.access import Scope
from streams.systems.capsule.claims import CLAIM
from streams.systems.kueue import WORKLOAD
from streams.systems.scheduler import POD
from streams.tables.schema import TABLES

HIDDEN = "other:"
"""The start of a made-up name. No queue or pool can have a colon in its own."""


def _granted(kind: str, created: str = "t.created_at", namespace: str = "t.namespace") -> str:
    """An object that is older than its namespace was in an earlier one of that name, perhaps another team's."""
    # The first condition only saves time: DuckDB applies it as it reads.
    return f"""({namespace} IN (SELECT namespace FROM grants) AND EXISTS (
        FROM grants g WHERE g.kind = {kind} AND g.namespace = {namespace} AND g.since <= epoch_ms({created})))"""


_OWN_WORKLOAD = _granted(f"'{WORKLOAD.id}'")
# A pool's holding is a namespace's share of the pool, which may be older than the namespace.
_OWN_HOLDING = _granted(
    f"CASE t.system WHEN 'kueue' THEN '{WORKLOAD.id}' WHEN 'capsule' THEN '{CLAIM.id}' WHEN 'pods' THEN '{POD.id}' END",
    "if(t.system = 'capsule', t.since, t.created_at)",
)
_OWN_OBJECT = _granted("t.kind_id", "try((t.object ->> '$.metadata.creationTimestamp')::TIMESTAMPTZ)")
_OWN_GAP = "system NOT IN ('custom', 'sampled') AND (scope = '' OR scope IN (SELECT namespace FROM grants))"
# Controllers name other teams' jobs and queues in their messages.
_MESSAGE = r'''"message"\s*:\s*"(?:[^"\\]|\\.)*"'''
_WITHOUT_MESSAGES = rf"regexp_replace(regexp_replace(object, ',\s*{_MESSAGE}', '', 'g'), '{_MESSAGE}\s*,?', '', 'g')"
_OWN_PREEMPTOR = _granted(f"'{WORKLOAD.id}'", "t.ended_at", "split_part(t.preempted_by, '/', 1)")

# For each table, the tenant's own rows, and the columns that are changed in them.
_OWN: dict[str, tuple[str, dict[str, str]]] = {
    "changes": (_OWN_OBJECT, {"object": _WITHOUT_MESSAGES}),
    "attempts": (
        _OWN_WORKLOAD,
        {
            "message": "''",
            "preempted_by": f"if({_OWN_PREEMPTOR}, preempted_by, '')",
            "preempted_by_uid": f"if({_OWN_PREEMPTOR}, preempted_by_uid, opaque(preempted_by_uid))",
        },
    ),
    "wait_reasons": (_OWN_WORKLOAD, {"message": "''"}),
    "unseen": (_OWN_WORKLOAD, {}),
    "holdings": (_OWN_HOLDING, {"labels": "if(system = 'capsule', MAP {}, labels)"}),
    "dispatched": (_OWN_WORKLOAD, {}),
    "namespaces": (_granted("g.kind", namespace="t.name"), {}),
    "tenants": (_granted("g.kind", "coalesce(t.until, now())"), {}),
    "gaps": (_OWN_GAP, {}),
    "delays": (_OWN_GAP, {}),
    "coverage": ("true", {}),
    "field_sets": ("true", {}),
}
# Of other teams' rows in the tenant's queues, pools and cohorts, the columns that are amounts and times.
_AMOUNTS = {
    "attempts": "cluster created_at priority resources attempt queued_at reserved_at admitted_at ended_at outcome "
    "dispatched",
    "holdings": "cluster system created_at attempt outcome resource amount since until",
    "dispatched": "cluster system created_at attempt outcome resource amount since until",
    "quotas": "cluster system kind resource amount since until",
}
# These stay apart under made-up names, unless the tenant uses a thing of that name.
_PSEUDONYMS = {"cluster_queue": "queue", "pool": "pool", "flavor": "flavor", "cohort": "cohort"}


def narrow(db: Database, scope: Scope, *, amounts: bool) -> None:
    """With `amounts`, other teams' attempts and holdings are there too, with no names."""
    kinds, namespaces, times = zip(*scope.grants, strict=True) if scope.grants else ((), (), ())
    db.execute(
        """CREATE TABLE grants AS SELECT unnest($kinds::VARCHAR[]) AS kind, unnest($namespaces::VARCHAR[]) AS namespace,
                                         unnest($times::BIGINT[]) AS since""",
        {"kinds": kinds, "namespaces": namespaces, "times": times},
    )
    db.execute("CREATE TABLE reviewed AS SELECT $cluster::VARCHAR AS cluster", {"cluster": scope.cluster})
    # The salt keeps a guessed name from being confirmed by its hash.
    salted = f"left(md5('{secrets.token_hex()}' || name), 16)"
    db.execute(f"CREATE MACRO opaque(name) AS if(name = '', '', '{HIDDEN}' || {salted})")
    own = {}
    for name in TABLES:
        db.execute(f"ALTER VIEW {name} RENAME TO whole_{name}")
        condition, changed = _OWN.get(name, ("false", {}))
        own[name] = _select(name, condition, {each.name: f'"{each.name}"' for each in TABLES[name].columns} | changed)
    _note_known_names(db, own, scope)
    for name, query in own.items():
        others = f" UNION ALL {_anonymous(name)}" if name == "quotas" or (amounts and name in _AMOUNTS) else ""
        db.execute(f"CREATE VIEW {name} AS {query}{others}")


def _select(table: str, condition: str, columns: dict[str, str]) -> str:
    listed = ", ".join(f'{expression} AS "{name}"' for name, expression in columns.items())
    return f"SELECT {listed} FROM whole_{table} t WHERE t.cluster = (FROM reviewed) AND {condition}"


def _note_known_names(db: Database, own: dict[str, str], scope: Scope) -> None:
    """The queues and pools that the tenant's objects are in, with their cohorts and flavors; and those near."""
    has_claims = any(grant.kind == CLAIM.id for grant in scope.grants)
    db.execute(f"""
        CREATE TABLE known AS
        SELECT 'queue' AS sort, cluster_queue AS name FROM ({own["attempts"]})
        UNION SELECT 'pool', object ->> '$.status.pool.name' FROM ({own["changes"]})
              WHERE {has_claims} AND kind_id = '{CLAIM.id}' AND (object ->> '$.status.pool.name') IS NOT NULL
        UNION SELECT unnest(['pool', 'flavor']), unnest([pool, flavor]) FROM ({own["holdings"]});
        INSERT INTO known
        SELECT DISTINCT unnest(['cohort', 'flavor']), unnest([cohort, flavor]) FROM whole_quotas t
        WHERE cluster = (FROM reviewed) AND kind = 'ClusterQueue'
            AND name IN (SELECT name FROM known WHERE sort = 'queue');
        CREATE TABLE near AS
        SELECT name FROM known WHERE sort IN ('queue', 'pool') UNION SELECT name FROM whole_quotas
        WHERE cluster = (FROM reviewed) AND cohort IN (SELECT name FROM known WHERE sort = 'cohort' AND name <> '')
    """)


def _anonymous(table: str) -> str:
    def pseudonym(column: str, sort: str) -> str:
        return f"if(t.{column} IN (SELECT name FROM known WHERE sort = {sort}), t.{column}, opaque(t.{column}))"

    columns = {}
    for name, sql_type, _ in TABLES[table].columns:
        if name in _AMOUNTS[table].split():
            columns[name] = f'"{name}"'
        elif name in _PSEUDONYMS:
            columns[name] = pseudonym(name, f"'{_PSEUDONYMS[name]}'")
        elif (table, name) == ("quotas", "name"):
            sort = "CASE t.kind WHEN 'ClusterQueue' THEN 'queue' WHEN 'Cohort' THEN 'cohort' ELSE 'pool' END"
            columns[name] = pseudonym(name, sort)
        elif name == "uid":
            columns[name] = "opaque(uid)"
        else:
            empty = (
                "''"
                if sql_type == "VARCHAR"
                else "MAP {}"
                if "MAP" in sql_type
                else "[]"
                if "[" in sql_type
                else "NULL"
            )
            columns[name] = f"CAST({empty} AS {sql_type})"
    queue = {"quotas": "t.name", "attempts": "t.cluster_queue"}.get(table, "concat(t.cluster_queue, t.pool)")
    return _select(table, f"{queue} IN (FROM near) AND NOT {_OWN.get(table, ('false',))[0]}", columns)
