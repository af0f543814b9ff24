"""The page docs/tables.md."""

from streams.tables.groups import WIDENED
from streams.tables.schema import TABLE_OF, TABLES

_INTRODUCTION = """\
# Tables

[`usage`, `waits`, `jobs`](history.md) and `why` are SQL on these tables, and `kubefold sql` runs your own.
`make generate` writes this page from `streams/tables/rows.py`.

```console
$ kubefold sql "SELECT outcome, count(*) AS n FROM attempts GROUP BY 1 ORDER BY 2" examples/workloads.json --format csv
outcome,n
preempted,1
succeeded,2
```

- Times are in UTC. Text that is not known is empty, and a time that is not known or has not come is NULL.
- A row of `holdings` has `amount * epoch(until - since) / 3600` resource-hours.
- Work that has not ended has no end. Count it up to `coverage.until` of its cluster, as `usage` does.
- `holdings` can reach back before `coverage.since`, but only for objects that still existed then.
"""


def reference() -> str:
    lines = [_INTRODUCTION]
    for table in TABLES.values():
        lines += [f"## {table.name}", "", table.description, ""]
        if table.row.__base__ not in TABLE_OF:
            lines += ["| Column | Type | Holds |", "|---|---|---|"]
            lines += [f"| `{name}` | `{sql_type}` | {text} |" for name, sql_type, text in table.columns]
            lines.append("")
        if table.name == "holdings":
            columns = ", ".join(f"`{name}`" for name in WIDENED)
            lines += [f"`kubefold sql` adds the columns {columns}. The store's files lack them.", ""]
    return "\n".join(lines)
