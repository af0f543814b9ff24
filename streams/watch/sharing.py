"""Each kind is logged once: by the built-in system that owns it, or else by `custom`.

A kind that the log of a cluster already has in `custom` stays there, since totals never move between partitions.
"""

from collections.abc import Iterable
from contextlib import suppress

from streams.kafka.connection import Connection, KafkaUnavailable
from streams.kafka.reader import RecordsDeleted
from streams.watch.discovery import Catalogue, Missing
from streams.watch.logged_kinds import kinds_in_custom
from streams.watch.system_watch import SystemWatch, Targets


def left_to_custom(
    custom: SystemWatch, watches: Iterable[SystemWatch], catalogue: Catalogue, connection: Connection
) -> Targets:
    """Those of the configuration's kinds that `custom` must watch itself."""
    targets, view = custom.targets(catalogue), custom.view
    hosted = {kind_id for watch in watches for kind_id in _hosted_by(watch, catalogue)}
    spare = {kind_id for kind_id in hosted.intersection(targets) if not custom.has_stream(kind_id)}
    if spare - view.kinds and not view.has_all_kinds:
        with suppress(KafkaUnavailable, RecordsDeleted):  # The next catalogue brings another try.
            found = kinds_in_custom(connection, custom.channel.cluster)
            with custom.channel.lock:
                view.kinds |= found
                view.has_all_kinds = custom.channel.has_news = True
    return {kind_id: target for kind_id, target in targets.items() if kind_id not in spare or kind_id in view.kinds}


def _hosted_by(watch: SystemWatch, catalogue: Catalogue) -> Iterable[str]:
    """The configured kinds that a built-in system logs, or may yet: `custom` could never give one back."""
    targets = watch.targets(catalogue)
    for guest in watch.system.guests:
        host, target = guest.host, targets[guest.host.id]
        if isinstance(target, Missing):
            yield guest.id
        elif target.resource.version in guest.kind.versions:
            undecided = host.requires and catalogue[host.requires.group] is None
            if target.needed or undecided or watch.has_listed(host.id):
                yield guest.id
