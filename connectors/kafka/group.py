"""Membership of the consumer group, which decides who works on what. Safety is the ledger's job."""

import threading
import time
from collections.abc import Iterable

from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.errors import KafkaError

from graphtide.connectors.kafka.cluster import Cluster

_STUCK_SECONDS = 300  # a worker that has not asked for this long stops polling, so that a standby takes over


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """A consumer that reads nothing. It polls in its own thread, so a long window never costs the worker its place."""

    def __init__(self, cluster: Cluster, group: str, topic: str) -> None:
        self._owned: frozenset[int] | None = None
        self._error: Exception | None = None
        self._asked = time.monotonic()
        self._closing = threading.Event()
        self._consumer = cluster.consumer(
            group_id=group,
            # Ranges are dealt in the order of these ids, so a newcomer never takes partition 0 from an elder.
            client_id=f"{cluster.client_id}-{time.time_ns():020}",
            partition_assignment_strategy=[RangePartitionAssignor],
            auto_offset_reset="earliest",
            isolation_level="read_uncommitted",
        )
        self._consumer.subscribe([topic], listener=self)
        self._thread = threading.Thread(target=self._poll, name="membership", daemon=True)
        self._thread.start()

    def owned(self) -> frozenset[int] | None:
        """This worker's partitions, or None until it has joined. Raises an error that retrying will not mend."""
        self._asked = time.monotonic()
        if (error := self._error) is not None:
            self._error = None
            raise error
        return self._owned

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._owned = frozenset(key.partition for key in assigned)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Most partitions come straight back, so work goes on until the new assignment is known."""

    def on_partitions_lost(self, lost: Iterable[TopicPartition]) -> None:
        self._owned = None

    def close(self) -> None:
        self._closing.set()
        self._thread.join(5)

    def _poll(self) -> None:
        while not self._closing.is_set():
            try:
                if time.monotonic() - self._asked < _STUCK_SECONDS:
                    self._consumer.poll(timeout_ms=500)
                else:
                    self._closing.wait(1)
            except Exception as error:
                if not (isinstance(error, KafkaError) and error.retriable):
                    self._error = error
                self._closing.wait(1)
        self._consumer.close(autocommit=False, timeout_ms=2000)
