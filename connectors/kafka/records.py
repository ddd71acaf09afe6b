"""Reads records a batch at a time.

kafka-python spends about 4 µs on an object for each record, which is more than the tracker spends on the edge. Here it
still fetches, checks and decompresses batches and skips aborted transactions, and a kernel finds the records in them.
This leans on private names of kafka-python 3, which the tests against a real broker cover.
"""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecordBatch

from graphtide.core.arrays import Bools, Bytes, Ints
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.errors import InputError

# A row of the table that describes a batch to the kernel.
SIZE, COUNT, BASE_OFFSET, BASE_TIME, OWN_TIMES = range(5)
# A row of the kernel's answer.
OFFSET, TIME, START, STOP, HEAD = range(5)


class Records(NamedTuple):
    body: bytes
    starts: Ints  # of each record's value in `body`; a record without one is empty
    stops: Ints
    offsets: Ints
    times: Ints  # microseconds; negative if unknown
    heads: Ints  # where each record's key is in `body`, starting with its length

    def payloads(self) -> list[bytes]:
        body = self.body
        return [body[start:stop] for start, stop in zip(self.starts.tolist(), self.stops.tolist(), strict=True)]

    def only(self, chosen: Bools | Ints | slice) -> "Records":
        return Records(self.body, *(column[chosen] for column in self[1:]))

    def after(self, length: int) -> "Records":
        """With so many bytes of each value skipped."""
        return self._replace(starts=self.starts + length)

    def byte(self, at: int) -> Ints:
        """That of each value, or -1 where it is shorter."""
        found = np.frombuffer(self.body, np.uint8).take(self.starts + at, mode="clip").astype(np.int64)
        return np.where(self.starts + at < self.stops, found, -1)

    def beginning_with(self, prefix: bytes) -> Bools:
        return np.asarray(np.logical_and.reduce([self.byte(at) == byte for at, byte in enumerate(prefix)]))

    def key(self, at: int) -> bytes | None:
        return self._sized(int(self.heads[at]))[0]

    def value(self, at: int) -> bytes | None:
        """As it was sent. None for a tombstone."""
        return self._sized(self._sized(int(self.heads[at]))[1])[0]

    def headers(self, at: int) -> list[tuple[str, bytes | None]]:
        count, place = read_varint(self.body, int(self.stops[at]), len(self.body))
        headers: list[tuple[str, bytes | None]] = []
        while len(headers) < count and place < len(self.body):
            name, place = self._sized(place)
            value, place = self._sized(place)
            headers.append(((name or b"").decode(errors="replace"), value))
        return headers

    def _sized(self, place: int) -> tuple[bytes | None, int]:
        size, place = read_varint(self.body, place, len(self.body))
        return (None, place) if size < 0 else (self.body[place : place + size], place + size)


class Columns(NamedTuple):
    """What a schema's quick way has made of some records, one row of each."""

    columns: dict[str, pl.Series]  # by role
    fields: tuple[str, ...]
    taken: Ints


class _WholeBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Poses as one record, at its last offset, whose value is its header and its bytes."""

    __slots__ = ()

    def __iter__(self) -> Iterator[SimpleNamespace]:
        self._maybe_uncompress()
        body = memoryview(self._buffer)[self._pos :]
        own_times = self.timestamp_type == self.CREATE_TIME
        time = self.first_timestamp if own_times else self.max_timestamp
        yield SimpleNamespace(
            value=((len(body), self.records_count, self.base_offset, time, own_times), body),
            offset=self.last_offset, key=None, headers=[], timestamp=time, timestamp_type=self.timestamp_type,
            checksum=None, size_in_bytes=len(body), validate_crc=lambda: True,
        )  # fmt: skip


class _BatchesAsRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def __init__(self, offset: int, partition: Any, records: Any, **options: object) -> None:
        def next_batch() -> Any:
            if (batch := records.next_batch()) is not None:
                if batch.magic < 2:
                    raise InputError(f"the topic {partition.topic} holds records in a format from before Kafka 0.11")
                batch.__class__ = _WholeBatch
            return batch

        super().__init__(offset, partition, SimpleNamespace(next_batch=next_batch), **options)

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction leaves control batches that are empty, in which kafka-python's own expects a record."""
        return bool(batch.is_control_batch and batch.records_count and super()._contains_abort_marker(batch))


def read_whole_batches(consumer: Any) -> None:
    """Make `consumer.poll` return batches, for `unpack`."""
    consumer._fetcher.PartitionRecords = _BatchesAsRecords


def unpack(batches: Sequence[Any], position: int) -> Records:
    """The records of one partition's batches, from the offset `position` on."""
    body = b"".join([batch.value[1] for batch in batches])
    table = np.array([batch.value[0] for batch in batches], np.int64)
    found = np.empty((min(table[:, COUNT].clip(0).sum(), len(body)), 5), np.int64)
    if _locate(np.frombuffer(body, np.uint8), table, found) != table[:, COUNT].sum():
        raise InputError(f"the record batch after offset {position} of {batches[0].topic} is malformed")
    offsets, times, starts, stops, heads = found[np.searchsorted(found[:, OFFSET], position) :].T.copy()
    return Records(body, starts, stops, offsets, times.clip(-1, 2**62 // 1000) * 1000, heads)


@no_alloc_kernel
def _locate(body: Bytes, batches: Ints, found: Ints) -> int:
    """Walk Kafka's record format 2, and return the records found. Stops short at one that overruns its batch."""
    count = limit = 0
    for batch in batches:
        place, limit = limit, limit + batch[SIZE]
        for _ in range(batch[COUNT]):
            length, place = read_varint(body, place, limit)
            end = place + length
            time_delta, place = read_varint(body, place + 1, limit)  # after a byte of attributes
            offset_delta, place = read_varint(body, place, limit)
            head = place
            key_length, place = read_varint(body, place, limit)
            value_length, place = read_varint(body, place + min(max(key_length, 0), limit), limit)
            if not (place <= end <= limit and value_length <= end - place):
                return count
            found[count, OFFSET] = batch[BASE_OFFSET] + offset_delta
            found[count, TIME] = batch[BASE_TIME] + time_delta * batch[OWN_TIMES]
            found[count, HEAD] = head
            found[count, START], found[count, STOP] = place, place + max(value_length, 0)
            count, place = count + 1, end
    return count


@inline_kernel
def read_varint(body: Bytes | bytes, place: int, limit: int) -> tuple[int, int]:
    """A zigzag integer, and the place after it."""
    value = shift = 0
    while place < limit and shift < 63:
        byte = int(body[place])
        value |= (byte & 0x7F) << shift
        place, shift = place + 1, shift + 7
        if byte < 0x80:
            return (value >> 1) ^ -(value & 1), place
    return 0, limit + 1
