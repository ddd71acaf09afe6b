"""Turns a topic's records into batches of edges."""

import zlib
from collections import defaultdict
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
from graphtide.connectors.kafka.decoding import RecordDecoder
from graphtide.connectors.kafka.records import SIZE, Records, read_whole_batches, unpack
from graphtide.connectors.kafka.sent import SentRecords
from graphtide.core.arrays import Bools, Ints
from graphtide.stream.batch import DEFAULT_GRAPH, EXPIRE, Reject
from graphtide.stream.grid import DAY
from graphtide.stream.progress import Origin, Progress

RECORD_LIMIT = 16 << 20  # bytes, after decompression
AHEAD_LIMIT = 366 * DAY  # how far an event's time may be ahead of its record's timestamp
_YEAR_2000 = 10_957 * DAY  # an earlier timestamp is a producer's mistake, and no yardstick
_TIMEOUT_MS = 2000
POLL_BYTES = 12 << 20  # are decompressed at a time; the rest of a fetch waits as it came
POLL_BATCHES = 20_000
SLICE_BYTES = 4 << 20  # of records make one step of the tracker, between which a commit can come

PARTITIONERS: dict[str, Callable[[bytes], int]] = {
    "murmur2": lambda key: murmur2(key) & 0x7FFFFFFF,
    "crc32": zlib.crc32,
}


@lru_cache(maxsize=1 << 16)
def home_of(graph: str, partitioner: str, partitions: int) -> int:
    return PARTITIONERS[partitioner](graph.encode()) % partitions


@dataclass(slots=True)
class Delivery:
    """A slice of one partition."""

    partition: int
    edges: pl.DataFrame
    kept: Ints  # the number that each row had when it was decoded
    rejects: list[Reject]
    sent: SentRecords

    def trace(self, rows: Ints) -> list[Origin]:
        return self.sent.origins(self.kept[rows])

    def refuse(self, rows: Bools, kind: str, reason: str) -> None:
        if rows.any():
            aside = Progress(rejects=self.rejects)
            aside.set_aside(kind, self.edges.filter(rows), self.trace(np.flatnonzero(rows)), reason)
            self.edges, self.kept = self.edges.filter(~rows), self.kept[~rows]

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

    def __init__(self, cluster: Cluster, topic: str, decoder: RecordDecoder) -> None:
        self.topic, self._decoder = topic, decoder
        self.positions: dict[int, int] = {}  # everything before these offsets has been delivered
        self.slice_bytes = SLICE_BYTES
        self._consumer = cluster.consumer()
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
        """`positions` includes each delivery as it is yielded."""
        fetched = self._fetch(seconds)
        for partition in list(fetched):
            end = fetched[partition][-1].offset + 1
            records = unpack(fetched.pop(partition), self.positions[partition])
            sizes, start = (records.stops - records.starts).cumsum(), 0
            while start < len(sizes):
                stop = max(int(sizes.searchsorted(self.slice_bytes + (sizes[start - 1] if start else 0))), start + 1)
                part, start = records.only(slice(start, stop)), stop
                delivery = self._decode(partition, part)
                self.positions[partition] = int(part.offsets[-1]) + 1
                yield delivery
            self.positions[partition] = end
        for key in self._named(self.positions):  # transaction markers take up offsets too
            position = self._consumer.position(key, timeout_ms=0) or 0
            self.positions[key.partition] = max(self.positions[key.partition], position)

    def _fetch(self, seconds: float) -> dict[int, list[Any]]:
        """About POLL_BYTES of batches. Their size is known only afterwards, so more and more are asked for."""
        fetched: defaultdict[int, list[Any]] = defaultdict(list)
        wanted, size = 2, 0
        while size < POLL_BYTES:
            polled = self._consumer.poll(timeout_ms=0 if fetched else seconds * 1000, max_records=wanted)
            sizes = [batch.value[0][SIZE] for batches in polled.values() for batch in batches]
            for key, batches in polled.items():
                fetched[key.partition] += batches
            size += sum(sizes)
            if len(sizes) < wanted or sum(map(len, fetched.values())) >= POLL_BATCHES:
                break
            wanted = max(min(8 * wanted, POLL_BATCHES, (POLL_BYTES - size) // max(*sizes, 1)), 1)
        return fetched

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
            for offset, payload in zip(records.offsets[too_large], records.only(too_large).payloads(), strict=True):
                whole = payload.decode(errors="surrogateescape")
                rejects.append(Reject(f"{self.topic}/{partition}@{offset}", "too_large", reason, whole))
            records = records.only(~too_large)
        offsets, times = records.offsets, records.times
        decoded = self._decoder.decode(records, partition, lambda at: f"{self.topic}/{partition}@{offsets[at]}")
        sent = SentRecords(f"{self.topic}/{partition}@", records, decoded.record, decoded.rejects)
        delivery = Delivery(partition, decoded.edges, np.arange(decoded.edges.height), rejects + sent.rejects, sent)
        written = times[decoded.record]
        ahead = (decoded.edges.get_column("time").to_numpy() > written + AHEAD_LIMIT) & (written > _YEAR_2000)
        ahead &= decoded.edges.get_column("op").to_numpy() != EXPIRE
        delivery.refuse(ahead, "future", "its time is more than a year after its record was written")
        return delivery
