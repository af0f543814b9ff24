"""From the name that a user knows to the objects that have had it."""

from typing import NamedTuple

from streams.errors import UserError
from streams.history.why.sql import Database, query
from streams.history.why.story import WhyQuestion

MOST = 10  # stories for one name

_KINDS = {
    "wl": "workload",
    "kwl": "workload",
    "po": "pod",
    "sts": "statefulset",
    "lws": "leaderworkerset",
    **dict.fromkeys(("claim", "claims", "resourcepoolclaim", "resourcepoolclaims"), "ResourcePoolClaim"),
    **dict.fromkeys(("experiment", "experiments"), "Experiment"),
}
_IN_CHANGES = ("ResourcePoolClaim", "Experiment")


class Asked(NamedTuple):
    kind: str  # as in the table `changes` if the story comes from there, and otherwise in lower case
    name: str
    namespace: str
    cluster: str


class Found(NamedTuple):
    cluster: str
    namespace: str
    name: str
    uid: str
    since: int  # when it was created, or first seen


def parse(question: WhyQuestion) -> Asked:
    """Like kubectl, it takes a kind in any case, in the plural, and with its group: jobs.batch/train."""
    kind, slash, name = question.name.rpartition("/")
    if not name or "/" in kind or (slash and not kind):
        raise UserError(f"{question.name!r} is not KIND/NAME, such as job/train; a namespace goes after -n")
    if not (text := f"{question.name} {question.namespace} {question.cluster}".strip()).isprintable():
        raise UserError(f"{text!a} has a character that no name has")
    kind = kind.partition(".")[0].lower()
    return Asked(_KINDS.get(kind, kind), name, question.namespace, question.cluster)


def _known(asked: Asked, *, exactly: bool, anywhere: bool = False) -> str:
    """A query for the objects of the sort that is asked for, once under each name by which they are known."""
    place = ["cluster = $cluster" if asked.cluster else "true"]
    place += ["namespace = $namespace"] if asked.namespace and not anywhere else []
    conditions = [*place, "name <> ''"]  # A tenant's tables have other teams' rows, with no names.
    if asked.kind in _IN_CHANGES:
        table, since, alias = "changes", "time", "kind || '/' || name"
        conditions += [f"kind = '{asked.kind}'", *(["name = $name"] if exactly else [])]
    else:
        table, since, alias = "attempts", "created_at", "unnest(list_append(owners, 'Workload/' || name))"
        if exactly:  # Only the names are read whole. The times then lead to the few rows that matter.
            times = f"SELECT created_at FROM attempts WHERE {' AND '.join(place)} AND"
            ways = ["name = $name"] if asked.kind in ("", "workload", "workloads") else []
            if asked.kind not in ("workload", "workloads"):
                ways.append("contains(array_to_string(owners, ' '), '/' || $name)")
            conditions.append(f"created_at IN ({' UNION '.join(f'{times} {way}' for way in ways)})")
    return f"""SELECT *, lower(split_part(alias, '/', 1)) AS known_kind, split_part(alias, '/', 2) AS known_name
               FROM (SELECT cluster, namespace, name, uid, {since} AS since, {alias} AS alias
                     FROM {table} WHERE {" AND ".join(conditions)})"""


def find(db: Database, asked: Asked) -> list[Found]:
    """Oldest first. Workloads with no uid are told apart by their creation."""
    creation = "" if asked.kind in _IN_CHANGES else ", known.since"
    rows = query(
        db,
        f"""SELECT cluster, namespace, name, uid, epoch_ms(min(since)) AS since
            FROM ({_known(asked, exactly=True)}) AS known
            WHERE known_name = $name AND lower($kind) IN ('', known_kind, known_kind || 's')
            GROUP BY cluster, namespace, name, uid{creation} ORDER BY since, cluster, name, uid""",
        **asked._asdict(),
    )
    return [Found(**vars(row)) for row in rows]


def not_found(db: Database, asked: Asked) -> str:
    """Suggests like names in the namespace, and the same name in others."""
    near = query(
        db,
        f"""SELECT namespace, known_kind, known_name, jaro_winkler_similarity(known_name, $name) AS likeness
            FROM (({_known(asked, exactly=False)}) UNION ALL
                  ({_known(asked, exactly=True, anywhere=True)} WHERE known_name = $name))
            WHERE likeness > 0.8
            GROUP BY ALL ORDER BY likeness DESC, max(since) DESC, namespace, known_kind, known_name LIMIT 5""",
        **asked._asdict(),
    )
    what = f"{asked.kind.lower()}/{asked.name}" if asked.kind else asked.name
    where = f" in the namespace {asked.namespace}" if asked.namespace else ""
    suggestions = ", ".join(f"{row.known_kind}/{row.known_name} -n {row.namespace}" for row in near)
    return f"the log has no {what}{where}" + (f"; did you mean {suggestions}?" if near else "")
