"""No figure is reported for a contender whose result differs from the others'."""

from collections import Counter

from benchmarks.peers import plain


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
    """The series that the recount has. A peer need not store one that has only ever been 0."""
    return {name: value for name, value in series.items() if value and name.partition("{")[0] in plain.SERIES}


def recount(records):
    """From parsed records."""
    objects, totals = {}, Counter()
    for record in filter(plain.is_workload, records):
        objects[record["name"]], increments = plain.step(objects.get(record["name"]), record)
        for series, amount in increments:
            totals[series] += amount
    return compared(totals)
