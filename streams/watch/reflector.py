"""The list-and-watch loop of one kind in one scope."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from streams.sequence.records import Absence, SourceState, SourceStatus
from streams.watch.absence import NOT_GRANTED, UNCONFIRMED, UNNEEDED, UNSERVED, ask_for_crd
from streams.watch.api import SILENCE_SECONDS, WATCH_SECONDS, Api, ApiError, Watch, version_of
from streams.watch.bodies import parse
from streams.watch.discovery import ABSENT, MOVED, Missing, Served
from streams.watch.epochs import ClusterEpoch
from streams.watch.listing import Listing, Refresh
from streams.watch.paging import pages
from streams.watch.quiet import QuietProbe
from streams.watch.stream_writer import StreamWriter, WentBack, kind_shape

log = logging.getLogger(__name__)

_GRACE_SECONDS = 3  # A CRD that has just been installed, edited or removed gives errors for a moment.
_LONGEST_PAUSE_SECONDS = 3
_FAILED_LIST_PAUSE_SECONDS = 30  # Each try has the server read the pages before the one that fails.
_FORBIDDEN_PAUSE_SECONDS = 15  # Each refusal is a line in the audit log.
_UNCONFIRMED_PAUSE_SECONDS = 300  # Here a refusal is the rule, so the audit log is spared even more.
_DRAINED_SECONDS = 1  # A server sends its backlog at once, so a watch that is silent for this long has none.


@dataclass(frozen=True)
class Surroundings:
    """What all streams of a watcher share."""

    api: Api
    cluster_epoch: ClusterEpoch
    namespaces: tuple[str, ...]
    doubt_discovery: Callable[[], None]


class Reflector:
    def __init__(self, surroundings: Surroundings, writer: StreamWriter, target: Served | Missing) -> None:
        self.writer = writer
        self.state: SourceState | None = None  # None until the first answer
        self._around = surroundings
        self._channel = writer.channel
        self._target = target
        self._stopped = threading.Event()
        self._disturbed = threading.Event()
        self._watch: Watch | None = None
        self._gone = False  # The server has forgotten the writer's rv.
        self._list_broke_off = False  # The last list logged some pages, and never ended.
        self._gets_bookmarks = False
        self._live = 0  # start of the present unbroken run of watches; 0 if there is none
        self._backlog_end = 0  # the server's rv when the run began
        self._backlog = True
        self._heard = 0.0  # when the open watch last showed life
        self._heard_at = 0  # the same, in the log's time
        self._current = 0
        self._failing_since: float | None = None
        self._pause = 0.0

    def retarget(self, target: Served | Missing) -> None:
        if target != self._target:
            self._target = target
            self.disturb()

    def stop(self) -> None:
        self._stopped.set()
        self.disturb()

    def disturb(self) -> None:
        """Have the loop look at its circumstances again."""
        self._disturbed.set()
        if watch := self._watch:
            watch.interrupt()

    def look_up(self) -> None:
        """Notice what time has brought, which the stream's own thread would only with the next event.

        Call it with the channel's lock held.
        """
        if self._watch and self.writer.needs_refresh(self.writer.shape):
            self.disturb()
        drained = self.writer.rv >= self._backlog_end or time.monotonic() > self._heard + _DRAINED_SECONDS
        if self._live and self._backlog and drained:
            self._backlog, self._channel.has_news = False, True

    def status(self) -> SourceStatus | None:
        """Call it with the channel's lock held, and write the result at once."""
        if self._live and not self._backlog:
            # Silence proves nothing: a server that hangs keeps its connections open.
            self._current = self._heard_at
        state = "stopped" if self._stopped.is_set() else self.state
        return self.writer.status(state, self._current) if state else None

    def run(self) -> None:
        while True:
            self._disturbed.clear()
            if self._stopped.is_set():
                return
            asked_pause = 0
            try:
                if self._step(self._target):
                    continue
            except WentBack as evidence:
                self._around.cluster_epoch.restored(self.writer.epoch, str(evidence))
            except ApiError as error:
                if not self._disturbed.is_set():
                    self._failed(error)
                asked_pause = error.retry_after
            self._live = 0
            self._stopped.wait(asked_pause)
            self._disturbed.wait(self._pause * random.uniform(0.7, 1))
            longest = _FAILED_LIST_PAUSE_SECONDS if self._list_broke_off else _LONGEST_PAUSE_SECONDS
            longest = _FORBIDDEN_PAUSE_SECONDS if self.state == "forbidden" else longest
            self._pause = min(max(2 * self._pause, 0.1), longest)

    def _step(self, target: Served | Missing) -> bool:
        """Returns whether the run of watches is unbroken."""
        writer = self.writer
        if isinstance(target, Missing):
            return self._rest(target)
        if not (target.needed or writer.epoch):
            # No empty list: the objects exist, and would later count as created. Once listed, a kind stays watched.
            return self._rest(UNNEEDED)
        self._channel.outbox.wait_for_room(self._stopped)
        if not self._live and writer.epoch:
            self._around.api.confirm_identity()
        must_list = self._gone or writer.absent or self._is_void()
        with self._channel.lock:
            must_refresh = writer.needs_refresh(kind_shape(target.kind, target.resource.api_version))
        if must_list or must_refresh:
            self._live = 0
            self._list(target, only_fields=not must_list)
        if not self._live:
            # A watch from a future rv would stay silent, so ask where the server is.
            self._backlog_end = version_of(self._around.api.get(target.resource.path(writer.scope), limit=1))
            self._backlog = True
            writer.check_not_ahead_of(self._backlog_end)
        return self._follow(target)

    def _is_void(self) -> bool:
        writer = self.writer
        return writer.relist or not writer.epoch or self._around.cluster_epoch.has_ended(writer.epoch)

    def _rest(self, missing: Missing) -> bool:
        self._live = 0
        writer, pause = self.writer, None
        unlogged = self._is_void() or not writer.absent
        if missing in (ABSENT, MOVED) and (unlogged or writer.unconfirmed):
            absence = "moved" if missing is MOVED else ask_for_crd(self._around.api, writer.kind, writer.resource)
            if absence is None:
                # Discovery does not show the removal of a CRD that it did not show.
                missing, pause = UNSERVED, _LONGEST_PAUSE_SECONDS
            elif unlogged or absence != "unknown":
                self.log_absence(absence)
            if absence == "unknown":
                missing, pause = UNCONFIRMED, _UNCONFIRMED_PAUSE_SECONDS
        self._report(missing.state, missing.reason)
        self._disturbed.wait(pause)
        self._failing_since, self._pause = None, 0
        return False

    def log_absence(self, absence: Absence) -> None:
        """The empty list must be no older than the sequencer's cursor, and there is no server to ask for an rv."""
        writer, around = self.writer, self._around
        with self._channel.lock:
            binding = around.cluster_epoch.binding
            rv = 0 if 0 < writer.epoch <= binding.restores else max(writer.rv, writer.others.reached())
            if not self._stopped.is_set():
                Listing(writer, binding, absence, around.namespaces, rv).end()

    def _list(self, target: Served, *, only_fields: bool) -> None:
        writer, around, kind, api_version = self.writer, self._around, target.kind, target.resource.api_version
        path, binding = target.resource.path(writer.scope), around.cluster_epoch.binding
        if self._list_broke_off:
            # Log nothing until a list gets to its end, or each try would log the first pages again.
            for _ in pages(around.api, path, self._wait_between_pages):
                pass
        listing: Listing | Refresh | None = None
        try:
            for rv, items in pages(around.api, path, self._wait_between_pages):
                with self._channel.lock:
                    form = Refresh if only_fields else Listing
                    listing = listing or form(writer, binding, kind, around.namespaces, rv, api_version)
                    listing.page(kind, api_version, items)
        except ApiError:
            self._list_broke_off = self._list_broke_off or listing is not None
            raise
        assert listing, "every list has a page"
        with self._channel.lock:
            listing.end()
        self._gone = self._list_broke_off = False

    def _wait_between_pages(self, seconds: float) -> None:
        self._channel.outbox.wait_for_room(self._stopped)
        if self._stopped.wait(seconds):
            raise ApiError(0, "stopped")

    def _follow(self, target: Served) -> bool:
        """Log the events of one watch request. Returns whether it ran its full time, and no longer."""
        writer, channel, outbox = self.writer, self._channel, self._channel.outbox
        with closing(self._around.api.watch(target.resource.path(writer.scope), writer.rv)) as watch:
            self._watch = watch
            if self._disturbed.is_set():
                return False
            with channel.lock:
                self._live = self._live or channel.now()
                self._heard = opened = time.monotonic()
                self._heard_at = channel.now()
            self._report("watching", target.resource.api_version)
            probe = QuietProbe(self._around.api, target.resource, writer.scope)
            if not self._gets_bookmarks:
                probe.start()
            self._gets_bookmarks = False
            try:
                for lines in watch.lines():
                    if (now := time.monotonic()) > opened + SILENCE_SECONDS:
                        return False  # We were paused, or have fallen behind: these events are not fresh.
                    with channel.lock:
                        self._heard, self._heard_at = now, channel.now()
                        for line in lines:
                            self._take(target, line)
                    if outbox.is_full:
                        log.debug("%s waits for room in the buffer", self._name)
                        return False
            finally:
                self._watch = None
                probe.cancel()
                lasted = time.monotonic() - opened
                if lasted > _GRACE_SECONDS:
                    self._failing_since, self._pause = None, 0
        self._failing_since = None
        if self._disturbed.is_set() or not WATCH_SECONDS - 1 < lasted < SILENCE_SECONDS:
            return False
        with channel.lock:
            writer.rv = max(writer.rv, probe.bookmark(self._heard))
        return True

    def _take(self, target: Served, line: bytes) -> None:
        try:
            event = parse(line)
            event_type, obj = event["type"], event["object"]
        except (ValueError, KeyError, TypeError):
            raise ApiError(0, "a watch sent something that is not an event") from None
        if event_type == "ERROR":
            raise ApiError(obj.get("code", 0), obj.get("message", ""), obj.get("details", {}).get("retryAfterSeconds"))
        self._gets_bookmarks |= event_type == "BOOKMARK"
        rv = version_of(obj)
        if rv > self.writer.rv:
            self.writer.event(target.kind, event_type, obj, rv, self._live if rv > self._backlog_end else 0)

    def _failed(self, error: ApiError) -> None:
        log.debug("%s: %s", self._name, error)
        if error.code == 410:
            if not self._gone:
                log.info("%s is listed again, since the API server no longer holds all its changes", self._name)
            self._gone = True
            return
        if error.code == 403 and isinstance(self._target, Served) and self._target.optional:
            self._report(NOT_GRANTED.state, NOT_GRANTED.reason)
            self._pause = _UNCONFIRMED_PAUSE_SECONDS
            return
        if error.code == 403:
            self._report("forbidden", f"{error}; grant the verbs list and watch on it")
            return
        if error.code == 404:
            self._around.doubt_discovery()
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        if now > self._failing_since + _GRACE_SECONDS or (self._live and now > self._heard + SILENCE_SECONDS):
            self._report("unreachable", str(error))

    def _report(self, state: SourceState, detail: str) -> None:
        if state == self.state or self._stopped.is_set():
            return
        self.state = state
        self._channel.has_news = True
        if state == "watching":
            log.info("watching %s (%s)", self._name, detail)
        else:
            log.log(logging.INFO if state == "absent" else logging.WARNING, "%s is %s: %s", self._name, state, detail)

    @property
    def _name(self) -> str:
        writer = self.writer
        return f"{writer.resource} in {writer.scope}" if writer.scope else writer.resource
