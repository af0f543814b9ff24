"""A list that gives the log's objects this watcher's fields, and leaves the cursor where it is.

An ordinary list would take the cursor past changes that another watcher has yet to log, and they would never count.
"""

from typing import Any

from streams.api.system import AnyKind
from streams.sequence import records
from streams.sequence.codec import ordered_version
from streams.sequence.records import FORMAT
from streams.watch.formats import Binding
from streams.watch.stream_writer import DIGEST, ListRecords, StreamWriter, kind_shape


class Refresh:
    """Call its methods with the channel's lock held. The writer changes only at the end."""

    def __init__(
        self,
        writer: StreamWriter,
        binding: Binding,
        kind: AnyKind,
        namespaces: tuple[str, ...],
        rv: int,
        api_version: str,
    ) -> None:
        """`rv` is the list's own."""
        writer.check_not_ahead_of(rv)
        self._writer, self._shape = writer, kind_shape(kind, api_version)
        self._rivals = writer.others.rivals(self._shape)
        self._digests: dict[str, int] = {}
        if writer.logged < writer.rv:  # The cursor must have reached the versions that follow.
            channel, sources = writer.channel, (writer.status("watching", 0),)
            channel.write(
                records.Heartbeat(
                    v=FORMAT, cluster=channel.cluster, system=channel.system, time=channel.now(), sources=sources
                )
            )
        self._records = ListRecords(writer)
        self._records.start(
            binding,
            namespaces,
            epoch=writer.epoch,
            prev=writer.logged,
            rv=0,
            refreshes=writer.rv,
            shape=self._shape,
            fields=kind.fields,
        )

    def page(self, kind: AnyKind, api_version: str, items: list[dict[str, Any]]) -> None:
        for obj in items:
            # The watch will bring a later version, and log it, since there is no digest to compare it with.
            if ordered_version(obj["metadata"].get("resourceVersion")) <= self._writer.rv:
                name, version = self._records.add(kind, api_version, obj)
                # Without its rv, the next ordinary list sends the body again. A refresh adds no object to the log, so
                # after a restore that is not yet noticed, the log may lack this one.
                self._digests[name] = version & DIGEST

    def end(self) -> None:
        writer = self._writer
        self._records.write(records.ListEnd, count=len(self._digests))
        writer.shape, writer.whole_at = self._shape, 0
        writer.versions, writer.unsaved = self._digests, len(self._digests) + 1
        writer.others.forget(self._rivals, writer.rv)
        writer.channel.has_news = True
