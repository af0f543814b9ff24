"""The parts of Faust and aiokafka that streams/worker/faust_internals.py overrides or reads."""

import inspect
from importlib.metadata import version

import aiokafka.client
import faust
import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from faust.stores.memory import Store
from faust.tables.recovery import Recovery
from faust.transport.consumer import Consumer, ThreadDelegateConsumer
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread
from mode import Service


def test_the_release_is_the_one_that_was_read():
    assert version("faust-streaming") == "0.15.3"


@pytest.mark.parametrize(
    ("owner", "relied_on"),
    [
        (faust.App.transport.fget, "self._new_transport()"),
        (faust.App.on_first_start, "self._create_directories()"),
        (ThreadDelegateConsumer.__init__, "self._thread = self._new_consumer_thread()"),
        (Consumer.perform_seek, "await self.seek_to_committed()"),
        (Consumer._drain_messages, "offset >= r_offset"),
        (AIOKafkaConsumerThread.getmany, "self._fetch_records"),
        (Recovery.on_recovery_completed, "table.on_recovery_completed"),
        (Recovery.on_recovery_completed, "consumer.perform_seek()"),
        (Recovery.__init__, "self.active_offsets"),
        (Store.on_recovery_completed, "self._key_partition"),
        (Service._crash, "self.crash_reason = reason"),
        (AIOKafkaConsumer.start, "self._fetcher = Fetcher"),
        (Fetcher.__init__, "self._fetch_max_wait_ms"),
        (Fetcher.__init__, "self._prefetch_backoff"),
        (Fetcher.__init__, "self._fetcher_timeout"),
        (GroupCoordinator.check_errors, "raise exc"),
        (GroupCoordinator._maybe_leave_group, "LeaveGroupRequest"),
        (GroupCoordinator.reset_generation, "self.request_rejoin()"),
        (aiokafka.client.AIOKafkaClient._metadata_update, "MetadataRequest("),
        (aiokafka.client.AIOKafkaClient._get_conn, "del self._conns[conn_id]"),
    ],
)
def test_it_still_works_as_we_assume(owner, relied_on):
    assert relied_on in inspect.getsource(owner)
