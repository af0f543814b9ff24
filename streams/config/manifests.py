"""Finding the configuration in a file: the file itself, or part of a ConfigMap, of Helm values or of any manifest."""

import re
from collections.abc import Iterator
from typing import Any

from streams.yaml_loader import List, Loader, Map, Scalar, YamlError

KIND = "CustomResourceStateMetrics"
_MAX_QUOTING = 3  # Text within text: a ConfigMap in a patch in a kustomization, say.
_FLAG = "--custom-resource-state-config="  # kube-state-metrics takes its whole configuration as an argument
_MENTIONS_CONFIG = re.compile(r'groupVersionKind"?\s*:|^ *sampling:\s+[-\[#]|"sampling"\s*:\s*\[', re.MULTILINE)
_NOT_FOUND = (
    "no configuration is found: expected 'spec.resources' with 'groupVersionKind', or 'sampling', "
    "at the top level or anywhere in a ConfigMap, Helm values or another manifest"
)


def configurations(data: bytes) -> list[Map]:
    """Raises YamlError, also if the file has documents and no configuration. Lines are those of the file."""
    documents = list(Loader(data, typed=False))
    found: list[Map] = []
    for line, document in documents:
        if inside := list(_search(document, _MAX_QUOTING)):
            found += inside
        elif type(document) is Map and "kind" in document:
            continue  # another manifest beside the one that has it
        elif type(document) is Map and (not document or "spec" in document or "sampling" in document):
            found.append(document)  # empty, or with a mistake that the reader will name
        else:
            raise YamlError(line, _NOT_FOUND)
    if documents and not found:
        raise YamlError(documents[0][0], _NOT_FOUND)
    return found


def _search(root: Any, quoting: int) -> Iterator[Map]:
    unvisited = [root]
    while unvisited:
        node = unvisited.pop()
        if type(node) is List:
            unvisited += reversed(node)
        elif type(node) is Map and _is_configuration(node):
            yield node
        elif type(node) is Map:
            # An annotation of `kubectl apply` has a copy of the manifest, which may be out of date.
            unvisited += (value for key, value in reversed(node.items()) if key != "metadata")
        elif type(node) is Scalar and quoting and _MENTIONS_CONFIG.search(node.text):
            for document in _documents_in(node):
                yield from _search(document, quoting - 1)


def _is_configuration(node: Map) -> bool:
    kind, spec = node.get("kind"), node.get("spec")
    return (
        (type(kind) is Scalar and kind.text == KIND)
        or (type(spec) is Map and _has_item_with(spec.get("resources"), "groupVersionKind"))
        or _has_item_with(node.get("sampling"), "url")
    )


def _has_item_with(items: Any, key: str) -> bool:
    return type(items) is List and any(type(item) is Map and key in item for item in items)


def _documents_in(scalar: Scalar) -> list[Any]:
    """A literal block starts on the line after its `|`. In other styles, only the first line is sure to be right."""
    padding = "\n" * (scalar.line - (scalar.style != "|"))
    return [document for _, document in Loader((padding + scalar.text.removeprefix(_FLAG)).encode(), typed=False)]
