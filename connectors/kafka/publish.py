"""Writes edge events to a topic."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import polars as pl
from kafka.errors import KafkaError
from kafka.partitioner import murmur2

from graphtide.connectors.kafka.cluster import Address, Cluster, client_settings
from graphtide.stream.progress import as_json_lines

_IN_FLIGHT = 20_000  # records; the producer itself would buffer without limit


def publish_edges(address: str, batches: Iterable[pl.DataFrame], *, edges_per_record: int = 1) -> None:
    """Send SCHEMA batches as JSON. Records are keyed by `graph` if there is one, and otherwise dealt out in turn."""
    target = Address.parse(address)
    cluster = Cluster(target.servers, {"compression_type": "lz4"} | client_settings())
    partitions, sent = cluster.require(target.topic), 0
    producer = cluster.producer()
    try:
        pending: deque[Any] = deque()
        for batch in batches:
            keyed = "graph" in batch.columns
            for part in batch.partition_by("graph") if keyed else [batch]:
                key = part["graph"][0].encode() if keyed else None
                home = None if key is None else (murmur2(key) & 0x7FFFFFFF) % partitions
                lines = as_json_lines(part)
                for start in range(0, len(lines), edges_per_record):
                    value = "\n".join(lines[start : start + edges_per_record]).encode()
                    partition = sent % partitions if home is None else home
                    pending.append(producer.send(target.topic, value, key, partition=partition))
                    sent += 1
                    if len(pending) > _IN_FLIGHT:
                        pending.popleft().get()
        for future in pending:
            future.get()
    except KafkaError as error:
        raise OSError(f"cannot write to {address}: {error}") from error
    finally:
        producer.close(timeout=10)
