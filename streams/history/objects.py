"""Objects as they stood at a past moment, from the table `changes`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson
from msgspec import Struct

from streams.api.system import System
from streams.clock import timestamp
from streams.errors import UserError
from streams.history.changes import name_and_group, spellings, unknown_kind
from streams.history.label_selector import label_selector
from streams.history.text import in_cluster
from streams.history.timeline import before_start
from streams.rules import Rules
from streams.sequence.changes import ENDS
from streams.tables.coverage import PATIENCE_MS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class GetQuestion(Struct, frozen=True):
    kind: str
    name: str = ""
    namespace: str = ""  # empty for all
    selector: str = ""
    at: int | None = None
    cluster: str = ""  # empty for all


class Found(Struct):
    cluster: str
    namespace: str
    name: str
    object: dict[str, Any]


class Objects(Struct):
    resource: str  # as in kubectl's `-o name`
    time: int
    rows: list[Found]
    findings: list[str]


# An object that takes another's name has the same offset as that one's end. A kind may also be logged a second
# time, with fewer fields, for custom metrics.
_LATEST = """
    SELECT cluster, namespace, name, arg_min(latest.object, system = 'custom') FROM (
        SELECT cluster, system, namespace, name,
            arg_max({'object': object, 'type': type}, ("offset", NOT list_contains($ends, type))) AS latest
        FROM changes
        WHERE kind = $kind AND list_contains($ids, kind_id) AND time <= make_timestamptz($at * 1000::BIGINT)
            AND $cluster IN ('', cluster) AND ($namespace = '' OR namespace IN ('', $namespace)) AND $name IN ('', name)
        GROUP BY ALL
    )
    WHERE NOT list_contains($ends, latest.type) GROUP BY ALL ORDER BY ALL
"""
_GAPS = f"""
    SELECT cluster, epoch_ms(until) FROM coverage
    WHERE state = 'watched' AND list_contains($systems, system) AND $cluster IN ('', cluster)
        AND epoch_ms(until) + {PATIENCE_MS} < $at
    UNION SELECT cluster, epoch_ms(since) FROM gaps
    WHERE kind IN ('', $kind) AND list_contains($systems, system) AND $cluster IN ('', cluster)
        AND ($namespace = '' OR scope IN ('', $namespace))
        AND epoch_ms(since) < $at AND coalesce(epoch_ms(until) > $at, true)
    ORDER BY ALL
"""
_LATER_DUMPS = """
    SELECT DISTINCT cluster FROM coverage
    WHERE origin = 'dump' AND list_contains($systems, system) AND $cluster IN ('', cluster) AND epoch_ms(until) > $at
    ORDER BY ALL
"""


def get(db: "DuckDBPyConnection", question: GetQuestion, systems: Mapping[str, System] | None = None) -> Objects:
    """`systems` knows the plurals of configured kinds."""
    is_selected = label_selector(question.selector)
    at = _moment(db, question)
    kinds = _kinds(db, question.kind, systems or Rules().systems)
    kind, group = name_and_group(kinds[0][1])
    wanted: dict[str, Any] = {"kind": kind, "at": at, "cluster": question.cluster, "namespace": question.namespace}
    latest = latest_objects(db, ids=[kind_id for _, kind_id in kinds], name=question.name, **wanted)
    found = [Found(cluster, space, name, orjson.loads(body or "{}")) for cluster, space, name, body in latest]
    where = {"at": at, "cluster": question.cluster, "systems": [system for system, _ in kinds]}
    gaps = db.execute(_GAPS, wanted | where).fetchall()
    findings = [f"changes{in_cluster(cluster)} since {timestamp(since)} may be missing" for cluster, since in gaps]
    findings += [
        f"a dump{in_cluster(cluster)} has only each object's last version, so those that changed later may be missing"
        for (cluster,) in db.execute(_LATER_DUMPS, where).fetchall()
    ]
    return Objects(
        f"{kind.lower()}.{group}".rstrip("."),
        at,
        [each for each in found if is_selected(_labels(each.object))],
        findings,
    )


def latest_objects(
    db: "DuckDBPyConnection", kind: str, ids: list[str], at: int, cluster: str = "", namespace: str = "", name: str = ""
) -> list[tuple[str, str, str, str | None]]:
    """The cluster, namespace, name and JSON of each object of a kind that existed then."""
    chosen = {"kind": kind, "ids": ids, "at": at, "cluster": cluster, "namespace": namespace, "name": name}
    return db.execute(_LATEST, {**chosen, "ends": list(ENDS)}).fetchall()


def _moment(db: "DuckDBPyConnection", question: GetQuestion) -> int:
    query = """
        SELECT min(epoch_ms(since)), max(epoch_ms(until)), max(epoch_ms(since)) FILTER (origin = 'snapshot')
        FROM coverage WHERE $cluster IN ('', cluster)
    """
    ((start, end, trimmed),) = db.execute(query, {"cluster": question.cluster}).fetchall()
    if start is None:
        raise UserError("the log is empty, so it has no objects")
    if question.at is not None and question.at < (trimmed or start):
        raise before_start(question.at, trimmed or start)
    return int(end if question.at is None else question.at)


def _kinds(db: "DuckDBPyConnection", spelling: str, systems: Mapping[str, System]) -> list[tuple[str, str]]:
    """The systems and ids of the one kind that is spelt so."""
    known = {(name, kind.id) for name, system in systems.items() for kind in system.kinds}
    known.update(db.execute("SELECT DISTINCT system, kind_id FROM changes").fetchall())
    names = {}
    for system, kind_id in known:
        kind = systems[system].kind(kind_id) if system in systems else None  # Its plug-in may not be installed.
        names[system, kind_id] = spellings(kind_id, kind.plural if kind else "")
    found = sorted(key for key, each in names.items() if spelling.lower() in each)
    if not found:
        raise unknown_kind(spelling, set().union(*names.values()))
    groups = sorted({"{}.{}".format(*name_and_group(kind_id)).lower().rstrip(".") for _, kind_id in found})
    if len(groups) > 1:
        raise UserError(f"{spelling} could be {' or '.join(groups)}: write one of those")
    return found


def _labels(obj: dict[str, Any]) -> dict[str, Any]:
    metadata = obj.get("metadata")
    labels = metadata.get("labels") if isinstance(metadata, dict) else None
    return labels if isinstance(labels, dict) else {}
