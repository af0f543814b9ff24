"""From the API server's JSON to the bodies of records. No object may hold up its stream."""

import logging
import re
from typing import Any

import orjson
from msgspec import Raw

from streams.api.system import AnyKind
from streams.sequence import codec

log = logging.getLogger(__name__)

_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[\[\]{}]')
# Still too deep for the codec, which so refuses an object unless the part that was cut is not kept anyway.
_PRUNE_AT = codec.MAX_NESTING + 50
_IDENTITY = ("name", "namespace", "uid", "resourceVersion")


def parse(text: bytes) -> Any:
    """An API server stores objects that are nested ten times deeper than orjson reads."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return orjson.loads(_pruned(text))


def _pruned(text: bytes) -> bytes:
    pieces, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == _PRUNE_AT:
                pieces += [text[start : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            if depth == _PRUNE_AT:
                start = token.end()
            depth -= 1
    return b"".join([*pieces, text[start:]])


def body_of(kind: AnyKind, obj: dict[str, Any]) -> tuple[Raw, bool]:
    """What the log keeps of `obj`, which is used up, and whether that is only its identity."""
    metadata = obj["metadata"].copy()
    api_version = obj.get("apiVersion")
    try:
        return codec.encode_object(kind.store(obj)), False
    except (ValueError, RecursionError) as error:
        cause = str(error) if isinstance(error, ValueError) else "nested too deeply"
    identity = {key: metadata[key] for key in _IDENTITY if key in metadata}
    name = codec.object_name(metadata.get("namespace", ""), metadata["name"])
    log.warning("%s %s is logged without its content: %s", kind.name, name, cause)
    return codec.encode_object({"apiVersion": api_version, "kind": kind.name, "metadata": identity}), True
