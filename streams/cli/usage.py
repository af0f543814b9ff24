"""`kubefold usage`."""

from pathlib import Path

import click

from streams.cli import answers, options, source
from streams.history import prices, wording
from streams.history import usage as questions
from streams.history.grouping import SYSTEMS
from streams.tables.groups import LABEL

_PLAIN_GROUPS = ("cluster", "flavor", "resource", "cluster_queue", "local_queue", "pool", "namespace")


@click.command()
@answers.since
@answers.until
@answers.by(
    "cluster_queue, pool, or namespace",
    "With commas: cluster_queue, local_queue, cohort, pool, namespace, tenant, workload, owner, node, outcome, "
    "priority_class, label:KEY, namespace_label:KEY.",
)
@click.option("--system", type=click.Choice(list(SYSTEMS)), show_default="kueue; capsule by pool; pods by node")
@answers.namespace
@answers.step
@answers.timezone
@click.option("--prices", "price_file", type=options.EXISTING_FILE, help="A price list, for the column `cost`.")
@click.option("--idle", is_flag=True, help="Add idle and borrowed quota, so that the rows add up to the quota.")
@answers.output_format
@source.log_or_server
def usage(
    log: source.Log,
    since: int | None,
    until: int | None,
    by: tuple[str, ...],
    system: str | None,
    namespace: str,
    step: str | None,
    timezone: str,
    price_file: Path | None,
    idle: bool,
    output_format: str,
) -> None:
    """Report what was held, in cores, bytes or devices times hours, and what it cost.

    Rows are always split by cluster, flavor and resource. If the window has gaps or reaches outside
    the log, the report is still printed, standard error says where, and the exit status is 1.
    """
    question = questions.UsageQuestion(
        since=since,
        until=until,
        namespace=namespace,
        system=system or "",
        by=by,
        step=step or "",
        timezone=timezone,
        prices=prices.text_of(price_file) if price_file else None,
        idle=idle,
    )
    # Scripts read the table that these options give, so it has neither units nor totals.
    is_plain = not (namespace or step or price_file or idle or system == "pods") and all(
        group in _PLAIN_GROUPS or group.startswith(LABEL) for group in by
    )
    answer = answers.ask(log, questions.usage, question)
    answers.show(answer, output_format, wording.hours_table if is_plain else wording.bill_table)
