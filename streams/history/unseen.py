"""What Workloads tell of, but the log did not see happen, in words."""

from streams.history.question import Sql, plural, some
from streams.history.window import Window

_WORDS = {
    "runs": "{count} held quota in runs that the log did not see{length}; those runs are left out: {names}",
    "end": "{count} ended between two dumps; they count only up to the last dump that has them: {names}",
    "reclaim": "{count} gave back pods at times that the log did not see; they count in full until it did: {names}",
    "release": "{count} gave back quota at times that the log did not see; they count until their next run: {names}",
}


def unseen(sql: Sql, window: Window) -> dict[str, str]:
    """A sentence for each value of the column `what` that may fall in the window."""
    rows = sql.rows(f"""
        SELECT what, count(*), sum(seconds), min(object, 3) FROM (
            SELECT what, namespace || '/' || name AS object, sum(seconds) AS seconds FROM ({window.rows("unseen")})
            WHERE epoch_ms(since) < {window.until} AND epoch_ms(until) > window_lo GROUP BY what, cluster, object, uid
        ) GROUP BY what ORDER BY what""")
    return {
        what: _WORDS[what].format(
            count=plural(count, "Workload"),
            length=f" (admitted for {seconds / 3600:,.1f} hours in all)" if seconds else "",
            names=some(names, count),
        )
        for what, count, seconds, names in rows
    }
