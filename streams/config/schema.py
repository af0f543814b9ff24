"""The JSON Schema of configuration files."""

import re
from typing import Any

import msgspec

from streams.systems.custom.model import File


def config_schema() -> bytes:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **_loosened(msgspec.json.schema(File))}
    schema["$defs"]["File"]["patternProperties"] = {r"^(x-|\.)": {"description": "A place for YAML anchors."}}
    return msgspec.json.format(msgspec.json.encode(schema), indent=2) + b"\n"


def _loosened(part: Any) -> Any:
    """Let in what the reader does: any scalar as text, null as unset, and names in any letter case."""
    if type(part) is list:
        return [_loosened(item) for item in part]
    if type(part) is not dict:
        return part
    loose = {key: value if key == "default" else _loosened(value) for key, value in part.items()}
    if loose.get("type") == "string":
        loose["type"] = ["string", "number", "boolean", "null"]
    elif loose.get("type") in ("array", "object", "boolean", "integer"):
        loose["type"] = [loose["type"], "null"]
    if names := loose.pop("enum", None):
        pattern = re.sub("[a-z]", lambda found: f"[{found[0]}{found[0].upper()}]", "|".join(names).lower())
        loose["anyOf"] = [{"enum": names}, {"type": "string", "pattern": f"^({pattern})$"}]
    return loose
