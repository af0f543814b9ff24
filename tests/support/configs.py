"""Configurations of custom metrics, written briefly, and objects for them.

rules = widget_rules("{name: n, each: {type: Count}}")
fold(added(widget("a", status={"phase": "Ready"})), rules=rules)
"""

from streams.config.loading import load_config
from streams.rules import Rules
from tests.support.pods import timestamp
from tests.support.process import ROOT

EXAMPLES = ROOT / "examples"
EXAMPLE_CONFIGS = sorted(path for path in EXAMPLES.glob("*.yaml") if path.name != "prices.yaml")
WIDGET = "{group: example.com, version: v1, kind: Widget}"


def config_text(*metrics, kind=WIDGET, keep="[]"):
    """The first metric is on line 7."""
    head = (
        f'spec:\n  resources:\n  - groupVersionKind: {kind}\n    metricNamePrefix: ""\n    keep: {keep}\n    metrics:\n'
    )
    return head + "".join(f"    - {metric}\n" for metric in metrics)


def rules_of(*texts):
    return Rules(config=load_config({f"{index}.yaml": text.encode() for index, text in enumerate(texts)}))


def widget_rules(*metrics, **options):
    return rules_of(config_text(*metrics, **options))


def example_rules(name):
    return rules_of((EXAMPLES / name).read_text())


def widget(name="a", *, created=0, labels=None, **parts):
    metadata = {"name": name, "namespace": "default", "uid": name, "creationTimestamp": timestamp(created)}
    metadata |= {"labels": labels} if labels else {}
    return {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, **parts}
