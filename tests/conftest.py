"""Fixtures that install and start real servers. The modules of tests/support show their use."""

import os
import uuid
from types import SimpleNamespace

import pytest

from streams.local.kafka import Broker
from tests.support import tools
from tests.support.cluster import ControlPlane
from tests.support.kafka import NO_SYNC
from tests.support.pipeline import Pipeline
from tests.support.process import Kubefold, free_port


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A broker that tests share: use its `.address`, and never stop it."""
    if address := os.environ.get("KUBEFOLD_TEST_BROKER"):
        yield SimpleNamespace(address=address)
        return
    directory = tmp_path_factory.mktemp("kafka")
    with Broker(directory, port=free_port(), controller_port=free_port(), properties=NO_SYNC) as broker:
        yield broker


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A control plane that tests share. To break one, or to begin with an empty one, start your own."""
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        yield control_plane


@pytest.fixture(scope="session")
def promtool():
    return tools.promtool()


@pytest.fixture(scope="session")
def chromium():
    return tools.chromium()


@pytest.fixture
def prefix():
    """A topic prefix that no other test has."""
    return f"test{uuid.uuid4().hex[:12]}"


@pytest.fixture
def kubefold(tmp_path_factory):
    with Kubefold(tmp_path_factory.mktemp("kubefold")) as runner:
        yield runner


@pytest.fixture
def pipeline(kubefold, kafka, prefix):
    return Pipeline(kubefold, kafka.address, prefix)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the logs of background processes with a failure."""
    report = yield
    if report.failed:
        for value in (getattr(item, "funcargs", None) or {}).values():
            if isinstance(value, Kubefold) and value.processes:
                report.sections.append(("kubefold processes", value.logs()))
    return report
