"""Simulated cluster activity, as the watch events that an API server would send.

    simulation = Simulation([Kueue(cluster_queues=1000, workloads=50_000)], seed=7)
    for event in islice(simulation.events(), 1_000_000):
        event.type  # "ADDED", "MODIFIED" or "DELETED"
        event.time  # simulated, in milliseconds since the Unix epoch
        event.body  # the whole object as JSON; `event.object` decodes it, `event.line` is the watch's line

`Kueue`, `Katib`, `Capsule`, `NFD`, `Pods` and `Namespaces` are independent: give any of them, each at most once.
Their fields are their sizes.

- The same activities, seed and start give the same bytes. Nothing reads a clock or does I/O.
- The cluster starts empty, so each object's first event is ADDED. The whole population is created at `start`,
  and whatever is deleted is replaced, so the number of live objects stays steady. Waiting, running and finished
  objects reach their steady mix within some 30 simulated minutes.
- Time is linear in the number of events, and memory in the number of live objects.
- `events(until=TIME)` ends at that time, and the next call carries on. `objects()` then gives what a list
  would, at the resourceVersion `version`. To begin in a steady state: run for a while, list, and run on.

`watcher.SimulatedWatcher(simulation, Rules().systems).records(until)` gives the records that a watcher would log.
"""

from streams.local.simulation.capsule import Capsule
from streams.local.simulation.engine import Activity, Event, Simulation
from streams.local.simulation.katib import Katib
from streams.local.simulation.kueue import Kueue
from streams.local.simulation.namespaces import Namespaces
from streams.local.simulation.nfd import NFD
from streams.local.simulation.pods import Pods

__all__ = ["NFD", "Activity", "Capsule", "Event", "Katib", "Kueue", "Namespaces", "Pods", "Simulation"]
