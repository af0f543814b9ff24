import pytest

from tests.support.secured_kafka import SecuredKafka


@pytest.fixture(scope="session")
def secured(tmp_path_factory):
    broker = SecuredKafka(tmp_path_factory.mktemp("secured")).start()
    yield broker
    broker.kill()
