"""The files that are made from the code. `make generate` rewrites them, and a test fails while one is stale."""

import subprocess
import sys

import msgspec

from streams.config.schema import config_schema
from streams.fold.checkpoint import Checkpoint
from streams.sequence.records import AnyRecord
from streams.store.manifest import Manifest
from streams.systems.sampled.sample import Sample
from streams.tables.reference import reference
from streams.watch.formats import Binding, KnownObjects, Position
from streams.worker.changelog import Totals, Withdrawal
from streams.worker.control import LogIdentity, Rebuild
from tests.support.process import ROOT

STORED = {
    "record.v1": AnyRecord,
    "sample.v1": Sample,
    "checkpoint.v2": Checkpoint,
    "totals.v2": Totals,
    "withdrawal.v1": Withdrawal,
    "control-log.v1": LogIdentity,
    "control-rebuild.v1": Rebuild,
    "binding.v1": Binding,
    "position.v1": Position,
    "known-objects.v1": KnownObjects,
    "manifest.v1": Manifest,
}


def generated_files():
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    files = {
        f"schemas/{name}.json": msgspec.json.format(msgspec.json.encode(header | msgspec.json.schema(type))) + b"\n"
        for name, type in STORED.items()
    }
    for page, command in ("metrics", ["metrics"]), ("stored-fields", ["config", "fields"]):
        arguments = [sys.executable, "-m", "streams", *command, "--format", "markdown"]
        files[f"docs/{page}.md"] = subprocess.check_output(arguments, cwd=ROOT)
    files["docs/tables.md"] = reference().encode()
    return files | {"schemas/config.v1.json": config_schema()}


if __name__ == "__main__":
    for path, content in generated_files().items():
        (ROOT / path).write_bytes(content)
