"""`kubefold why`."""

import click
import msgspec

from streams.cli import source
from streams.history import why as stories
from streams.history.why import wording


@click.command()
@click.argument("name", metavar="KIND/NAME")
@click.option("-n", "--namespace", default="", help="Needed only if several namespaces have the name.")
@click.option("--format", "output_format", default="text", type=click.Choice(["text", "json"]))
@source.log_or_server
def why(log: source.Log, name: str, namespace: str, output_format: str) -> None:
    """Tell one job's story: what it waited for, who had the quota, who preempted it, and what it used.

    KIND/NAME is a Workload or any of its owners, such as job/train or rayjob/tune, also after it is deleted.
    It may also be a Capsule claim (claim/NAME) or a Katib Experiment (experiment/NAME).
    """
    question = stories.WhyQuestion(name, namespace, "" if log.files else log.cluster)
    if log.server:
        story = log.server.answer("/why", question, stories.Story)
    else:
        with log.database(changes=stories.reads_changes(question)) as db:
            story = stories.why(db, question)
    if output_format == "json":
        # As from a server, a whole number in a field for floats is written as a float.
        typed = msgspec.convert(msgspec.to_builtins(story), stories.Story)
        click.echo(msgspec.json.format(msgspec.json.encode(typed)))
    else:
        click.echo("\n".join(wording.lines(story)))
