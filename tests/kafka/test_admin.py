"""Topics and their settings, on real Kafka."""

import pytest
from kafka.admin import ConfigResource

from streams.errors import UserError
from streams.kafka.admin import Admin
from streams.sequence.partitions import PARTITIONS, place_of

KEEP_ALL = {"retention.ms": "-1", "max.message.bytes": "5000000"}


def test_topics_are_made_to_keep_everything(pipeline):
    pipeline.write()
    events, changelog = pipeline.layout.events("kueue"), pipeline.layout.changelog("kueue")
    with pipeline.admin() as admin:
        resources = [ConfigResource("topic", name) for name in (events, changelog)]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]

    assert changelog.endswith(".admitted_workloads-changelog")
    assert configs[changelog]["cleanup.policy"]["value"] == "compact"
    settings = [configs[events][key]["value"] for key in ("cleanup.policy", "retention.ms", "retention.bytes")]
    assert settings == ["delete", "-1", "-1"]


@pytest.mark.parametrize(
    ("partitions", "configs", "remedy"),
    [
        (PARTITIONS, {"cleanup.policy": "compact"}, "--add-config cleanup.policy=delete"),
        (PARTITIONS, {"retention.ms": "604800000"}, "--add-config retention.ms=-1"),
        (PARTITIONS, {"retention.bytes": "1000000"}, "--add-config retention.bytes=-1"),
        (PARTITIONS, {"max.message.bytes": "1048588"}, "--add-config max.message.bytes=4194304"),
        (PARTITIONS + 1, {}, "has 9 partitions, not 8"),
    ],
)
def test_a_topic_that_would_lose_data_is_refused_with_the_remedy(pipeline, partitions, configs, remedy):
    topic = {"num_partitions": partitions, "configs": KEEP_ALL | configs}
    with pipeline.admin() as admin:
        admin.create_topics({pipeline.layout.events("kueue"): topic}, wait_for_metadata=True)

    with Admin(pipeline.connection) as admin, pytest.raises(UserError, match=remedy):
        admin.ensure_topics()


def test_stored_logs_stay_in_their_partitions():
    assert [place_of("katib", ""), place_of("kueue", "east")] == [("katib", 4), ("kueue", 0)]
