"""The resource-seconds of each run so far, which are counted under its outcome when it ends.

They go by the log's time, as `kubefold_kueue_resource_seconds_total` does, so the two agree once all runs have ended.
"""

from collections import Counter
from datetime import datetime

from msgspec import Struct

from streams.systems.kueue.amounts import Amounts


class Run(Struct, frozen=True, array_like=True, gc=False):
    reserved_at: datetime | None  # tells it from the next run
    since: int  # when it began to be charged for `amounts`
    amounts: Amounts
    earlier: Amounts = ()  # thousandths times milliseconds, before `since`
    dispatched: bool = False  # Some version has shown the Workload to be a MultiKueue manager's copy.

    def total(self, now: int) -> Amounts:
        elapsed = max(now - self.since, 0)
        if not self.earlier:
            return tuple([(flavor, resource, amount * elapsed) for flavor, resource, amount in self.amounts])
        totals = Counter({(flavor, resource): amount for flavor, resource, amount in self.earlier})
        totals.update({(flavor, resource): amount * elapsed for flavor, resource, amount in self.amounts})
        return tuple([(*key, amount) for key, amount in totals.items()])


DISPATCHED = Run(None, 0, (), (), True)


def continued(run: Run | None, reserved_at: datetime | None, amounts: Amounts, now: int) -> Run:
    """The run of a Workload that holds `amounts` from now on."""
    if run is None or run.reserved_at != reserved_at:
        return Run(reserved_at, now, amounts)
    return run if run.amounts == amounts else Run(reserved_at, now, amounts, run.total(now))
