"""`kubefold jobs` and `kubefold waits`."""

import click

from streams.cli import answers, options, source
from streams.history import jobs as attempts
from streams.history import waits as wait_times
from streams.history import wording

_TABLE_LIMIT = 1000


@click.command()
@answers.since
@answers.until
@answers.namespace
@click.option("--name", default="", help="Only Workloads with this text in their name, or in an owner's.")
@click.option("--queue", default="", help="Only this ClusterQueue or LocalQueue.")
@click.option(
    "-l",
    "--selector",
    "--label",
    "labels",
    multiple=True,
    callback=options.comma_separated,
    metavar="LABELS",
    help="Only Workloads with these labels, with commas: KEY=VALUE, KEY!=VALUE, KEY or !KEY.",
)
@click.option(
    "--outcome",
    "outcomes",
    multiple=True,
    callback=options.comma_separated,
    metavar="OUTCOMES",
    help=f"Only these, with commas: {', '.join(attempts.OUTCOMES)}.",
)
@click.option(
    "--limit",
    type=click.IntRange(0),
    show_default=f"{_TABLE_LIMIT} in a table, else all",
    help="Only so many of the newest; 0 for all.",
)
@answers.output_format
@source.log_or_server
def jobs(
    log: source.Log,
    since: int | None,
    until: int | None,
    namespace: str,
    name: str,
    queue: str,
    labels: tuple[str, ...],
    outcomes: tuple[str, ...],
    limit: int | None,
    output_format: str,
) -> None:
    """List the attempts of Kueue's Workloads that waited or ran in the window, oldest first.

    An attempt is one stay in a queue, with the run that followed. A preempted job has several.
    """
    if limit is None:
        limit = _TABLE_LIMIT if output_format == "table" else 0
    question = attempts.JobsQuestion(
        since=since,
        until=until,
        namespace=namespace,
        name=name,
        queue=queue,
        labels=labels,
        outcomes=outcomes,
        limit=limit,
    )
    answers.show(answers.ask(log, attempts.jobs, question), output_format, wording.jobs_table)


@click.command()
@answers.since
@answers.until
@answers.by(
    "cluster_queue",
    "With commas: cluster_queue, local_queue, cohort, namespace, tenant, workload, owner, outcome, priority_class, "
    "label:KEY, namespace_label:KEY.",
)
@answers.namespace
@answers.step
@answers.timezone
@answers.output_format
@source.log_or_server
def waits(
    log: source.Log,
    since: int | None,
    until: int | None,
    by: tuple[str, ...],
    namespace: str,
    step: str | None,
    timezone: str,
    output_format: str,
) -> None:
    """Report exact percentiles of the time from queued to admitted, in the period of the admission.

    `waiting` counts the attempts that still waited at the period's end, and `gave_up` those that were
    deleted, failed or were deactivated in it without an admission.
    """
    question = wait_times.WaitsQuestion(
        since=since, until=until, namespace=namespace, by=by, step=step or "", timezone=timezone
    )
    answers.show(answers.ask(log, wait_times.waits, question), output_format, wording.waits_table)
