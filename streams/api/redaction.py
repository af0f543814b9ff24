"""The places where secrets live, which a stored field loses even if it includes them.

Operators embed Pods and Jobs wherever they like, so these places are known by their shape. A key's name alone
decides nothing: a label may be called "env", and a namespace "containers".
"""

import re
from typing import Any

CONTAINER_LISTS = frozenset({"containers", "initContainers", "ephemeralContainers"})
_IN_CONTAINER_LIST = frozenset(f"{name}[]" for name in CONTAINER_LISTS)

_COMMAND_KEYS = frozenset({"env", "envFrom", "command", "args", "httpHeaders"})
_VARIABLE_KEYS = frozenset({"value", "valueFrom", "secretRef", "configMapRef"})
# Annotations in which kubectl and other appliers keep a copy of the whole object.
_COPIES = re.compile(r"last-applied|last-handled-configuration|^kapp\.k14s\.io/original|cattle\.io/applied$")

OF_METADATA = frozenset({"annotations", "managedFields"})
_OF_POD_SPEC = frozenset({"volumes", "imagePullSecrets"})
_OF_CONTAINER = frozenset({"livenessProbe", "readinessProbe", "startupProbe", "lifecycle"})
ONLY_IF_NAMED = OF_METADATA | _OF_POD_SPEC | _OF_CONTAINER
TEXT_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector"})  # These lose none of those keys.

NOTABLE_KEYS = _COMMAND_KEYS | ONLY_IF_NAMED
NOTABLE_MAPS = frozenset({"annotations", "terminated"})  # A map under another name can lose only notable keys.


def _secrets_pattern() -> bytes:
    """It stops only at the ends of keys, and looks at three letters there before it tries each name."""
    names = sorted({*NOTABLE_KEYS, "terminated"})
    last_letters = "".join(f"[{''.join(sorted({name[at] for name in names}))}]" for at in (-3, -2, -1))
    notable = "|".join(f'(?<="{name}":)' for name in sorted(NOTABLE_KEYS))
    without_message = r'\{(?:"(?!message")[^"\\]*+"|[^{}"])*+\}'
    return f'":(?<={last_letters}":)(?:{notable}|(?<="terminated":)(?!{without_message}))'.encode()


may_have_secrets = re.compile(_secrets_pattern()).search
"""Takes compact JSON. If it finds nothing, nothing would be removed."""


def never_stored(parent: dict[str, Any], name: str, key: str) -> bool:
    """`name` is the key under which `parent` stands, followed by "[]" if it is an element of a list."""
    value = parent[key]
    if name == "annotations":
        return bool(_COPIES.search(key))
    if key not in _COMMAND_KEYS:
        return name == "terminated" and key == "message" and type(value) is str
    if name in _IN_CONTAINER_LIST:
        return True
    if type(value) is list:
        return any(type(item) is str or (type(item) is dict and not _VARIABLE_KEYS.isdisjoint(item)) for item in value)
    return type(value) is dict and _has_image(parent)


def only_if_named(parent: dict[str, Any], name: str, key: str) -> bool:
    """Whether a wider field, or "*", passes over this key. The arguments are those of `never_stored`."""
    if type(parent[key]) not in (dict, list) or name in TEXT_MAPS:
        return False
    if key in OF_METADATA:
        return name == "metadata"
    if key in _OF_CONTAINER:
        return name in _IN_CONTAINER_LIST
    is_list = type(parent[key]) is list
    return key in _OF_POD_SPEC and is_list and ((name, key) == ("spec", "volumes") or _has_containers(parent))


def _has_image(value: Any) -> bool:
    return type(value) is dict and type(value.get("image")) is str


def _has_containers(spec: dict[str, Any]) -> bool:
    return any(_has_image(each) for name in CONTAINER_LISTS if type(spec.get(name)) is list for each in spec[name])


def leads_to_secret(steps: tuple[str, ...]) -> bool:
    """Whether these keys, with "*" for the elements of a list, name something that is never stored."""
    return any(
        (holder in CONTAINER_LISTS and above == "*" and key in _COMMAND_KEYS)
        or (above, key) == ("terminated", "message")
        or (above == "annotations" and _COPIES.search(key))
        for holder, above, key in zip(("", "", *steps), ("", *steps), steps, strict=False)
    )
