"""`why`: the story of one job, claim or Experiment, from the tables. `wording` puts it into sentences."""

from streams.errors import UserError
from streams.history.why import claims, experiments, names, workloads
from streams.history.why.sql import Database
from streams.history.why.story import Story, WhyQuestion

__all__ = ["Story", "WhyQuestion", "reads_changes", "why"]


def reads_changes(question: WhyQuestion) -> bool:
    """A Workload's story does without the largest table."""
    return names.parse(question).kind in (claims.KIND, experiments.KIND)


def why(db: Database, question: WhyQuestion) -> Story:
    asked = names.parse(question)
    found = names.find(db, asked)
    if not found:
        raise UserError(names.not_found(db, asked))
    if len(namespaces := sorted({each.namespace for each in found})) > 1:
        raise UserError(f"{question.name} is in several namespaces, so name one with -n: {', '.join(namespaces[:10])}")
    story, newest = Story(), found[-names.MOST :]
    if len(found) > len(newest):
        story.notes.append(f"{len(found)} objects have had this name or owner. These are the newest {len(newest)}.")
    if asked.kind == claims.KIND:
        story.claims = [claims.story(db, each) for each in newest]
    elif asked.kind == experiments.KIND:
        story.experiments = [experiments.story(db, each) for each in newest]
    else:
        for cluster in dict.fromkeys(each.cluster for each in newest):
            story.workloads += workloads.stories(db, [each for each in newest if each.cluster == cluster])
    return story
