"""For the tests of a system: `fold(added(obj), deleted(obj), system=SYSTEM)` gives the series of a scrape."""

from streams.testing import added, deleted, fold, heartbeat, modified, seen

__all__ = ["added", "deleted", "fold", "heartbeat", "modified", "seen"]
