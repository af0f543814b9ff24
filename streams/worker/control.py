"""The control topic: which generation of tables is the present one."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Literal

import msgspec

from streams.errors import UserError
from streams.kafka.layout import Layout
from streams.kafka.workers import Generation
from streams.kafka.writer import Message
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.records import FORMAT

REBUILD_KEY, LOG_KEY = b"rebuild", b"log"


class Rebuild(msgspec.Struct):
    """Written when a rebuild has finished. Its number is the time at which it began, in milliseconds."""

    v: Literal[1]
    number: int


class LogIdentity(msgspec.Struct):
    """Kafka's ids of the event topics, by system, so that one that was deleted and made again is noticed."""

    v: Literal[1]
    topics: dict[str, str]


def identity(layout: Layout, topic_ids: Mapping[str, str]) -> LogIdentity:
    return LogIdentity(FORMAT, {system: topic_ids[layout.events(system)] for system in layout.tables})


def message(layout: Layout, value: Rebuild | LogIdentity) -> Message:
    return Message(layout.control, 0, REBUILD_KEY if type(value) is Rebuild else LOG_KEY, codec.encode(value))


def rebuild_number(stored: bytes | None) -> int:
    return _decode(stored, Rebuild).number if stored else 0


def generation(rules_digest: str, log: LogIdentity, rebuild: int) -> Generation:
    """Plug-ins' topics are left out, so that installing one refolds no other system. `check_identity` covers them."""
    built_in = Rules(plugins=()).systems
    log = LogIdentity(log.v, {system: topic_id for system, topic_id in log.topics.items() if system in built_in})
    return Generation(rules_digest, sha256(codec.encode(log)).hexdigest()[:8], rebuild)


def extended(stored: bytes | None, present: LogIdentity) -> LogIdentity | None:
    """The identity to store, if `present` has topics that are new. Those of plug-ins that are not installed stay."""
    known = _decode(stored, LogIdentity).topics if stored else {}
    return None if present.topics.keys() <= known.keys() else LogIdentity(FORMAT, known | present.topics)


def check_identity(layout: Layout, stored: bytes | None, present: LogIdentity) -> None:
    for system, topic_id in _decode(stored, LogIdentity).topics.items() if stored else ():
        if present.topics.get(system, topic_id) != topic_id:
            raise UserError(
                f"topic {layout.events(system)} was deleted and made again, so its records are missing and totals "
                "would be wrong: `kubefold publish` an export if you have one, then `kubefold rebuild --accept-loss`"
            )


def _decode(stored: bytes, expected: type[codec.T]) -> codec.T:
    try:
        return codec.decode_as(stored, expected)
    except ValueError as error:
        raise UserError(f"a record of the control topic is malformed ({error}): delete that topic") from None
