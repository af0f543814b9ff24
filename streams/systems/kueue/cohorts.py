"""The trees of cohorts. Users can make them deep, or make a cycle, so nothing here recurses."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from streams.api.metrics import Join, Read, Row
from streams.systems.kueue import families
from streams.systems.kueue.amounts import reading
from streams.systems.kueue.queues import CHILD_COHORTS, CHILD_QUEUES, COHORT_QUOTAS, COHORTS, PARENT, Quotas, only

_Totals = Counter[tuple[str, str]]


def path_to_root(cohort: str | None, read: Read) -> Collection[str]:
    """The cohort and all above it. Empty if they end in a cycle: Kueue admits nothing there."""
    path: dict[str, None] = {}
    while cohort:
        if cohort in path:
            return ()
        path[cohort] = None
        cohort = only(read, PARENT, cohort)
    return path


def _tree_rows(root: str, read: Read) -> Iterator[Row]:
    """A root speaks for its whole tree. A cohort has one parent, so no cycle can be reached from a root."""
    if read(PARENT, root):
        return
    tree = [(root, "")]
    for cohort, _ in tree:
        tree.extend([(child, cohort) for child in read(CHILD_COHORTS, cohort)])
    lent: dict[str, _Totals] = defaultdict(Counter)
    for cohort, parent in reversed(tree):
        yield families.COHORT_INFO, (cohort, parent, root), 1
        for queue, quotas in read(CHILD_QUEUES, cohort):
            yield families.INFO, (queue, cohort, root), 1
            lent[cohort].update(_lendable(_nominal(quotas), quotas))
        own = only(read, COHORT_QUOTAS, cohort) or ()
        subtree = lent.pop(cohort, Counter()) + _nominal(own)
        for (flavor, resource), amount in subtree.items():
            yield families.COHORT_QUOTA, (cohort, flavor, resource), reading(resource, amount)
        lent[parent].update(_lendable(subtree, own))


def _nominal(quotas: Quotas) -> _Totals:
    return Counter({(flavor, resource): nominal for flavor, resource, nominal, _, _ in quotas})


def _lendable(totals: _Totals, quotas: Quotas) -> dict[tuple[str, str], int]:
    limits = {(flavor, resource): lending for flavor, resource, _, _, lending in quotas if lending is not None}
    return {key: min(amount, limits.get(key, amount)) for key, amount in totals.items()}


TREE = Join(COHORTS, _tree_rows)
