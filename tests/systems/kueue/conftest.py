import re

import pytest

from streams.rules import Rules
from tests.support import folding

RULES = {False: Rules(), True: Rules(local_queues=True)}


@pytest.fixture
def fold():
    """`fold(*events)(family)` gives {label values: value}, in the order of the labels' names, without the role."""

    def run(*events, local_queues=False):
        families = {}
        for series, value in folding.fold(*events, rules=RULES[local_queues]).items():
            name, _, labels = series.partition("{")
            values = [text for label, text in re.findall(r'(\w+)="([^"]*)"', labels) if label != "replica_role"]
            families.setdefault(re.sub("^(kubefold_)?(kueue_)?", "", name), {})[",".join(values)] = value
        return Families(families)

    return run


class Families(dict):
    def __call__(self, name):
        return self.get(name, {})
