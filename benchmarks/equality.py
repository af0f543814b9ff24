"""No figure is reported for a contender whose result differs from the others'."""

from collections import Counter

from benchmarks.peers import fold


class Unequal(AssertionError):
    """An AssertionError, so that `eventually` waits for a contender that is still catching up."""


def require_equal(who, found, expected):
    """Both are {series: value}. Two empty results prove nothing, so they fail too."""
    if not expected:
        raise Unequal(f"there is nothing to compare {who} with")
    if found != expected:
        wrong = sorted(name for name in found.keys() | expected.keys() if found.get(name) != expected.get(name))
        first = wrong[0]
        raise Unequal(
            f"{who} differs in {len(wrong):,} of {len(expected):,} series: "
            f"{first} is {found.get(first)}, not {expected.get(first)}"
        )


def compared(series):
    """The series that the peers' fold has. A peer need not store one that has only ever been 0."""
    return {name: value for name, value in series.items() if value and name.partition("{")[0] in fold.SERIES}


def recount(records):
    """What the peers' fold makes of parsed records, with no framework around it."""
    objects, totals = {}, Counter()
    for record in filter(fold.is_workload, records):
        objects[record["name"]], increments = fold.step(objects.get(record["name"]), record)
        for series, amount in increments:
            totals[series] += amount
    return compared(totals)
