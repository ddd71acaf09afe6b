"""Commits output, input offsets and the name of a checkpoint in one Kafka transaction.

Each unit of state has one transactional id. Opening a ledger fences whoever held that id and settles their last
transaction; only then is the committed checkpoint read. So commits form a single chain, each starting from the one
before, whatever the consumer group believes about who owns what.
"""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError

from graphtide.connectors.kafka.cluster import Cluster
from graphtide.stream.events import AnyEvent

_MARK = "graphtide:"
_COMMIT_SECONDS, _MESSAGE_SECONDS = 10, 0.001  # that a commit may take, and for each of its messages on top
_CONNECT_MS = 3000
_READ_TIMEOUT_MS = 10_000


class Message(NamedTuple):
    topic: str
    value: bytes | None  # None is a tombstone
    key: bytes | None
    headers: list[tuple[str, bytes]]


def event_message(topic: str, job: str, event: AnyEvent) -> Message:
    """The event as a CloudEvent in binary mode: the value stays the plain event. Ids are unique only within a job."""
    headers = {
        "ce_specversion": "1.0",
        "ce_id": event.id,
        "ce_source": f"/graphtide/{job}/{quote(event.graph, safe='')}",
        "ce_type": event.type,
        "ce_time": msgspec.to_builtins(event.time),
        "ce_dataschema": f"urn:graphtide:event:{event.schema}",
        "content-type": "application/json",
    }
    encoded = [(name, value.encode()) for name, value in headers.items()]
    return Message(topic, msgspec.json.encode(event), event.graph.encode(), encoded)


class Ledger:
    """After any error the ledger is spent: close it, and open another to learn what was committed."""

    def __init__(self, cluster: Cluster, group: str, topic: str, partitions: list[int]) -> None:
        self.cluster, self.group, self._topic, self.partitions = cluster, group, topic, partitions
        self.messages: list[Message] = []
        self.waiting_bytes = 0
        self._job = "/".join(quote(name, safe="") for name in (cluster.identity, group))
        self._producer = cluster.producer(transactional_id=f"{group}.{partitions[0]}")
        _keep_requests_for_a_lost_coordinator(self._producer)
        try:
            _within(_COMMIT_SECONDS * 2, self._producer.init_transactions)
        except KafkaError as error:
            self.close()
            if isinstance(error, KafkaTimeoutError):
                raise KafkaTimeoutError(
                    "no transaction coordinator answers (a cluster of under three brokers needs a lower"
                    " transaction.state.log.replication.factor and .min.isr)"
                ) from None
            raise

    def add_events(self, topic: str, events: list[AnyEvent]) -> None:
        self.add([event_message(topic, self._job, event) for event in events])

    def add_letters(self, topic: str, letters: list[bytes]) -> None:
        headers = [("content-type", b"application/json")]
        self.add([Message(topic, letter, None, headers) for letter in letters])

    def add(self, messages: list[Message]) -> None:
        self.messages += messages
        self.waiting_bytes += sum(len(message.value or b"") for message in messages)

    def committed(self) -> tuple[str | None, dict[int, int]]:
        """The pointer that the last commit left, and the group's offsets."""
        consumer = self.cluster.consumer(group_id=self.group)
        try:
            keys = [TopicPartition(self._topic, partition) for partition in self.partitions]
            found = {key.partition: consumer.committed(key, True, _READ_TIMEOUT_MS) for key in keys}
        finally:
            consumer.close(autocommit=False, timeout_ms=1000)
        offsets = {partition: entry.offset for partition, entry in found.items() if entry is not None}
        metadata = getattr(found[self.partitions[0]], "metadata", None) or ""
        return metadata.removeprefix(_MARK) if metadata.startswith(_MARK) else None, offsets

    def commit(self, pointer: str | None, positions: Mapping[int, int]) -> None:
        offsets = {
            TopicPartition(self._topic, partition): OffsetAndMetadata(offset, f"{_MARK}{pointer}", -1)
            for partition, offset in positions.items()
        }
        messages, self.messages, self.waiting_bytes = self.messages, [], 0

        def transact() -> None:
            self._producer.begin_transaction()
            futures = [self._producer.send(*message) for message in messages]
            self._producer.flush()
            for future in futures:  # kafka-python would commit even after one of these had failed
                future.get()
            if pointer is not None:
                self._producer.send_offsets_to_transaction(offsets, self.group)
            self._producer.commit_transaction()

        if messages or pointer is not None:
            _within(_COMMIT_SECONDS + _MESSAGE_SECONDS * len(messages), transact)

    def close(self) -> None:
        with suppress(KafkaError):
            self._producer.close(timeout=0)


def _keep_requests_for_a_lost_coordinator(producer: Any) -> None:
    """kafka-python's sender looks for a new coordinator and retries if `await_ready` returns False.

    But that raises instead, and on this path the sender drops its request, so the commit never ends.
    """
    client = producer._sender._client
    await_ready = client.await_ready

    def is_ready(node: object, timeout_ms: float) -> bool:
        try:
            return bool(await_ready(node, timeout_ms=min(timeout_ms, _CONNECT_MS)))
        except KafkaError:
            client.poll(timeout_ms=100)
            return False

    client.await_ready = is_ready


def _within(seconds: float, work: Callable[[], None]) -> None:
    """kafka-python's transactional calls have no timeout of their own."""
    outcome: Future[None] = Future()

    def attempt() -> None:
        try:
            work()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, name="commit", daemon=True).start()
    try:
        outcome.result(seconds)
    except TimeoutError:
        raise KafkaTimeoutError(f"no answer to a commit in {seconds:.0f} s") from None
