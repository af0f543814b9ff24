"""The log's own time, which is all that a fold knows of time."""

from msgspec import Struct

from streams.sequence.records import Event, Heartbeat, Record

# No API server remembers its changes for this long, so a watch that seems to resume after it has a wrong clock.
_LEAP_MS = 30 * 86_400_000
# Unless time goes on from there for this long: then the watcher really was away, and nothing had changed.
_CONFIRMATION_MS = 5 * 60_000


class LogTime(Struct):
    """The latest time in the records of one cluster and system, in milliseconds. It never runs backwards."""

    now: int = 0
    leap: int = 0  # the time that a watcher has leapt to, while that is not believed

    def advance(self, record: Record) -> bool:
        """Returns whether the record has moved the time on."""
        time = record.time
        if time <= self.now:
            return False
        if self.now and time > self.now + _LEAP_MS and _continues_a_watch(record):
            self.leap = min(self.leap or time, time)
            if time < self.leap + _CONFIRMATION_MS:
                return False
        self.now, self.leap = time, 0
        return True


def _continues_a_watch(record: Record) -> bool:
    return bool(record.epoch if isinstance(record, Event) else isinstance(record, Heartbeat) and record.sources)
