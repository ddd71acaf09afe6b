"""Turns a topic's records into batches of edges."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from kafka import TopicPartition
from kafka.errors import StaleMetadata
from kafka.partitioner import murmur2

from graphtide.connectors.kafka.cluster import Cluster
from graphtide.connectors.kafka.records import Records, read_whole_batches, unpack
from graphtide.connectors.records import ReadOptions, decode
from graphtide.connectors.uniform import read_uniform
from graphtide.core.arrays import Bools, Ints
from graphtide.stream.batch import DEFAULT_GRAPH, Reject
from graphtide.stream.grid import DAY
from graphtide.stream.progress import Progress

RECORD_LIMIT = 16 << 20  # bytes, after decompression
AHEAD_LIMIT = 366 * DAY  # how far an event's time may be ahead of its record's timestamp
_YEAR_2000 = 10_957 * DAY  # an earlier timestamp is a producer's mistake, and no yardstick
_TIMEOUT_MS = 5000

PARTITIONERS: dict[str, Callable[[bytes], int]] = {
    "murmur2": lambda key: murmur2(key) & 0x7FFFFFFF,
    "crc32": zlib.crc32,
}


@lru_cache(maxsize=1 << 16)
def home_of(graph: str, partitioner: str, partitions: int) -> int:
    return PARTITIONERS[partitioner](graph.encode()) % partitions


@dataclass(slots=True)
class Delivery:
    """What one poll brought from one partition."""

    partition: int
    edges: pl.DataFrame
    offsets: Ints  # of each row's record
    rejects: list[Reject]
    topic: str

    def where(self, row: int) -> str:
        return f"{self.topic}/{self.partition}@{self.offsets[row]}"

    def refuse(self, rows: Bools, kind: str, reason: str) -> None:
        if rows.any():
            aside = Progress(rejects=self.rejects)
            aside.set_aside(
                kind,
                self.edges.filter(rows),
                [(self.where(row), None) for row in np.flatnonzero(rows).tolist()],
                reason,
            )
            self.edges, self.offsets = self.edges.filter(~rows), self.offsets[~rows]

    def refuse_strangers(self, partitioner: str, partitions: int) -> None:
        """Set aside rows whose graph belongs to another partition, so that no graph is tracked in halves."""
        graphs = self.edges.get_column("graph", default=pl.repeat(DEFAULT_GRAPH, self.edges.height, eager=True))
        strangers = [name for name in graphs.unique() if home_of(name, partitioner, partitions) != self.partition]
        if strangers:
            reason = (
                f"its graph belongs to another partition by {partitioner}: key records by graph, name the producer's"
                " --partitioner, or run without --scale-out"
            )
            self.refuse(graphs.is_in(strangers).to_numpy(), "misplaced", reason)


class Source:
    """Reads the partitions that it is told to, from the positions that it is given. It commits nothing."""

    def __init__(self, cluster: Cluster, topic: str, options: ReadOptions) -> None:
        self.topic, self._options = topic, options
        self.positions: dict[int, int] = {}  # everything before these offsets has been delivered
        self._consumer = cluster.consumer(max_poll_records=20_000)
        read_whole_batches(self._consumer)

    def partition_count(self) -> int:
        if not (partitions := self._consumer.partitions_for_topic(self.topic)):
            raise StaleMetadata(f"the topic {self.topic} is gone")
        return len(partitions)

    def follow(self, positions: Mapping[int, int]) -> None:
        self.positions = dict(positions)
        self._consumer.assign(self._named(positions))
        for partition in self._named(positions):
            self._consumer.seek(partition, positions[partition.partition])

    def hold(self, partitions: set[int]) -> None:
        """Stop reading these, and read all the others."""
        self._consumer.pause(*self._named(partitions))
        self._consumer.resume(*self._named(self.positions.keys() - partitions))

    def beginnings(self, partitions: Iterable[int]) -> dict[int, int]:
        found = self._look_up(self._consumer.beginning_offsets, partitions)
        return {partition.partition: offset for partition, offset in found.items()}

    def ends(self, partitions: Iterable[int]) -> dict[int, int]:
        """Where each partition ends now. Records behind an open transaction count, since they are still to come."""
        found = self._look_up(self._consumer.end_offsets, partitions)
        written = {key: self._consumer.highwater(key) or 0 for key in found if key.partition in self.positions}
        return {key.partition: max(offset, written.get(key, 0)) for key, offset in found.items()}

    def poll(self, seconds: float) -> Iterator[Delivery]:
        """`positions` is up to date once the deliveries have all been taken."""
        for key, batches in self._consumer.poll(timeout_ms=seconds * 1000).items():
            yield self._decode(key.partition, unpack(batches, self.positions[key.partition]))
            self.positions[key.partition] = batches[-1].offset + 1
        for key in self._named(self.positions):  # transaction markers take up offsets too
            position = self._consumer.position(key, timeout_ms=0) or 0
            self.positions[key.partition] = max(self.positions[key.partition], position)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)

    def _look_up(self, ask: Callable[..., dict[Any, int]], partitions: Iterable[int]) -> dict[Any, int]:
        try:
            return ask(self._named(partitions), _TIMEOUT_MS)
        except KeyError as error:  # how kafka-python says that some partitions have a leader and others none
            raise StaleMetadata(f"no leader is known for {error}") from None

    def _named(self, partitions: Iterable[int]) -> list[TopicPartition]:
        return [TopicPartition(self.topic, partition) for partition in partitions]

    def _decode(self, partition: int, records: Records) -> Delivery:
        rejects = []
        if (too_large := records.stops - records.starts > RECORD_LIMIT).any():
            reason = f"the record is larger than the limit of {RECORD_LIMIT >> 20} MiB"
            for offset, start in zip(records.offsets[too_large], records.starts[too_large], strict=True):
                beginning = records.body[start : start + 1000].decode(errors="replace")
                rejects.append(Reject(f"{self.topic}/{partition}@{offset}", "too_large", reason, beginning))
            records = records.only(~too_large)
        offsets, times = records.offsets, records.times
        uniform = read_uniform(records.body, records.starts, records.stops, self._options)
        decoded = (uniform and uniform.decoded(self._options, times)) or decode(
            records.payloads(), times.tolist(), lambda at: f"{self.topic}/{partition}@{offsets[at]}", self._options
        )
        delivery = Delivery(partition, decoded.edges, offsets[decoded.record], rejects + decoded.rejects, self.topic)
        written = times[decoded.record]
        ahead = (decoded.edges.get_column("time").to_numpy() > written + AHEAD_LIMIT) & (written > _YEAR_2000)
        delivery.refuse(ahead, "future", "its time is more than a year after its record was written")
        return delivery
