"""Files into a `Config`, with every mistake that can be found without a cluster."""

import re
from collections.abc import Mapping
from itertools import pairwise
from math import isfinite

from streams.api.fields import EVERY, Field, field_name, plain_name
from streams.api.metrics import Histogram
from streams.config.document import read_documents
from streams.config.findings import Finding, Findings
from streams.rules import Rules
from streams.systems.custom import model
from streams.systems.custom.definitions import ANY, Config, Definition, Watched
from streams.systems.custom.paths import fields_of, is_secret, loggable
from streams.systems.sampled.targets import Target

_METRIC_NAME = re.compile(r"[a-zA-Z_:][\w:]*", re.ASCII)
_RESERVED = ("customresource_group", "customresource_version", "customresource_kind")
_HISTOGRAM_SUFFIXES = ("", "_bucket", "_count", "_sum")


def check_config(files: Mapping[str, bytes]) -> tuple[Config, list[Finding]]:
    """The configuration is complete only if no finding is fatal."""
    findings = Findings()
    documents = [document for name, data in files.items() for document in read_documents(name, data, findings)]
    checker = _Checker(findings)
    for document in documents:
        for resource in document.spec.resources:
            checker.add_resource(resource)
        for target in document.sampling:
            checker.add_target(target)
    config = Config(
        checker.resources,
        tuple(definition for _, definition in sorted(checker.definitions.items())),
        checker.helps,
        tuple(checker.targets.values()),
    )
    return config, findings.in_order()


class _Checker:
    def __init__(self, findings: Findings) -> None:
        self.resources: dict[model.GroupVersionKind, Watched] = {}
        self.definitions: dict[str, Definition] = {}  # by digest, so that a file given twice counts nothing twice
        self.helps: dict[str, str] = {}
        self.targets: dict[str, Target] = {}
        self._findings = findings
        self._report = findings.about
        # For each name that a sample has: the family that owns it, as (name, type, buckets), and its place.
        self._taken: dict[str, tuple[object, str]] = {
            metric.name + suffix: (None, "a built-in metric")
            for metric in Rules(local_queues=True).metrics()
            for suffix in (_HISTOGRAM_SUFFIXES if isinstance(metric, Histogram) else ("",))
        }

    def add_target(self, target: Target) -> None:
        """Two processes under one name would look like restarts, and be counted again and again."""
        if (first := self.targets.setdefault(target.name, target)) != target:
            file, line = self._findings.where(first, "name")
            self._report(target, "name", f"another target is named {target.name!r} ({file}:{line}): rename one")

    def add_resource(self, resource: model.Resource) -> None:
        pattern = self._pattern(resource)
        keep = fields_of(resource.keep)
        self._warn_of_secrets(resource, "keep", keep)
        if pattern:
            earlier = self.resources.get(pattern, Watched())
            self.resources[pattern] = Watched(earlier.plural or resource.resource_plural, earlier.keep | loggable(keep))
            for metric in resource.metrics:
                self._add_metric(pattern, resource, metric)

    def _pattern(self, resource: model.Resource) -> model.GroupVersionKind | None:
        named = resource.group_version_kind
        group, version, kind = named.group, named.version or ANY, named.kind or ANY
        if group == ANY:
            self._report(named, "group", "the group cannot be '*', so this entry is left out", fatal=False)
        elif "/" in group + version + kind:
            self._report(named, "", "no part has a '/': apiVersion batch/v1 is group 'batch', version 'v1'")
        elif group == "core":
            self._report(named, "group", 'the core group has no name: write group: ""')
        elif not group and (kind.lower() in ("secret", "secrets") or resource.resource_plural in ("secrets", ANY)):
            self._report(named, "kind", "Secrets are never watched: remove this entry")
        elif not group and kind == ANY:
            self._report(named, "kind", "name a kind or a group: in the core group, '*' would take in Secrets")
        else:
            return model.GroupVersionKind(group, version if group or version != ANY else "v1", kind)
        return None

    def _add_metric(self, pattern: model.GroupVersionKind, resource: model.Resource, metric: model.Metric) -> None:
        name = f"{resource.metric_name_prefix}_{metric.name}" if resource.metric_name_prefix else metric.name
        if not _METRIC_NAME.fullmatch(name):
            self._report(metric, "name", f"{name!r} is no metric name: use letters, digits and '_'")
        if (rule := self._rule(metric.each)) is None:
            return
        common_labels = {key: value for key, value in resource.common_labels.items() if key not in _RESERVED}
        definition = Definition(
            pattern,
            name,
            common_labels | metric.common_labels,
            resource.labels_from_path | metric.labels_from_path,
            metric.when,
            rule,
        )
        if isinstance(rule, model.Elements) and pattern.version == ANY:
            message = f"{name} would count each object once for every served version: name one in groupVersionKind"
            self._report(metric.each, "type", message)
        self._check_rule(definition)
        self._claim_name(definition, metric)
        self._warn_of_secrets(metric, "name", definition.mentions)
        self.definitions[definition.digest] = definition
        self.helps.setdefault(name, metric.help)

    def _rule(self, each: model.Each) -> model.Rule | None:
        key = each.type[0].lower() + each.type[1:]
        rule: model.Rule | None = getattr(each, "state_set" if key == "stateSet" else key)
        if rule is None and key in ("count", "integral"):
            return model.Count() if key == "count" else model.Integral()
        if rule is None:
            self._report(each, "type", f"type {each.type} needs its settings under the key {key!r}")
        return rule

    def _check_rule(self, definition: Definition) -> None:
        match rule := definition.rule:
            case model.StateSet(label_name=""):
                self._report(rule, "", "a stateSet needs 'labelName'")
            case model.Sum(path=(), value_from=()):
                self._report(rule, "", "a sum needs 'valueFrom' or 'path'")
            case model.Transitions():
                if rule.to is not None and rule.value_from is None:
                    self._report(rule, "to", "'to' needs 'valueFrom', the field that takes those values")
                elif rule.event == "Changed" and not (rule.path or rule.value_from or rule.when or definition.when):
                    self._report(rule, "", "say what to count: 'event', 'valueFrom', 'when' or 'path'")
            case model.Duration():
                self._check_duration(definition, rule)

    def _check_duration(self, definition: Definition, rule: model.Duration) -> None:
        if rule.start.timestamp is None and not rule.start.when:
            self._report(rule, "start", "'start' needs 'timestamp' or 'when'")
        if rule.end.deleted == (rule.end.timestamp is not None or bool(rule.end.when)):
            self._report(rule, "end", "'end' needs 'timestamp' or 'when', or else 'deleted: true' alone")
        if not all(map(isfinite, rule.buckets)) or any(low >= high for low, high in pairwise(rule.buckets)):
            self._report(rule, "buckets", "'buckets' must be finite numbers of seconds, each above the last")
        if "le" in (*definition.common_labels, *definition.labels_from_path, *rule.labels_from_path):
            self._report(rule, "", "a histogram has its own label 'le': give yours another name")

    def _claim_name(self, definition: Definition, metric: model.Metric) -> None:
        """Several definitions may feed one family, if their series combine in the same way."""
        rule, name = definition.rule, definition.name
        buckets = getattr(rule, "buckets", ())
        family = name, type(rule) if isinstance(rule, model.Elements) else None, buckets
        file, line = self._findings.where(metric, "name")
        for suffix in _HISTOGRAM_SUFFIXES if buckets else ("",):
            claim = family, f"a metric with another type or other buckets ({file}:{line})"
            owner, place = self._taken.setdefault(name + suffix, claim)
            if owner != family:
                self._report(metric, "name", f"{name + suffix} is already {place}: choose another name or prefix")
                return

    def _warn_of_secrets(self, part: object, attribute: str, fields: set[Field]) -> None:
        secrets = [field for field in fields if is_secret(field) and field[0] != EVERY]
        if secret := min(secrets, key=field_name, default=None):
            message = f"{plain_name(field_name(secret))} may hold secrets, so it is never logged and reads as absent"
            self._report(part, attribute, message, fatal=False)
