"""The Faust app: for each system a topic, an agent and a changelog-backed table.

    system     topic                     table
    katib      PREFIX.events.katib       experiments_by_status
    capsule    PREFIX.events.capsule     pool_allocations
    kueue      PREFIX.events.kueue       admitted_workloads
    ...        as streams/rules.py lists them

A table holds, for each partition that this worker owns, checkpoints and totals (see changelog.py).
"""

from typing import Any

import faust
import faust.auth

from streams.kafka.connection import Connection
from streams.kafka.oauth import AsyncTokens
from streams.kafka.workers import Generation
from streams.sequence.partitions import PARTITIONS
from streams.worker.faust_internals import App


def new_app(connection: Connection, generation: Generation) -> App:
    context = connection.ssl_context()
    credentials: Any = context
    if connection.oauth:
        credentials = faust.auth.OAuthCredentials(oauth_cb=AsyncTokens(connection.oauth), ssl_context=context)
    elif connection.sasl_mechanism:
        credentials = faust.SASLCredentials(
            username=connection.username,
            password=connection.password,
            mechanism=connection.sasl_mechanism,
            ssl_context=context,
        )
    return App(
        # Each generation is a consumer group of its own, so old and new rules never share a partition's state.
        f"{connection.layout.group_prefix}{generation}",
        broker=[f"kafka://{server}" for server in connection.broker.split(",")],
        broker_credentials=credentials,
        broker_client_id="kubefold",
        # The least that a broker allows by default. A needless rebalance costs time, never a wrong number.
        broker_session_timeout=6,
        broker_heartbeat_interval=1,
        broker_request_timeout=15,
        broker_rebalance_timeout=10,
        broker_commit_interval=3600,  # No offsets are committed: they are stored with the state.
        consumer_max_fetch_size=512 << 10,
        producer_request_timeout=10,
        key_serializer="raw",
        value_serializer="raw",
        store="memory://",
        table_standby_replicas=0,
        topic_partitions=PARTITIONS,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
