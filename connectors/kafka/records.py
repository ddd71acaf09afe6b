"""Reads records a batch at a time.

kafka-python spends about 4 µs on an object for each record, which is more than the tracker spends on the edge. Here it
still fetches, checks and decompresses batches and skips aborted transactions, and a kernel finds the records in them.
This leans on three private names of kafka-python 3, which the tests against a real broker cover.
"""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecordBatch

from graphtide.core.arrays import Bools, Bytes, Ints
from graphtide.core.compiled import kernel
from graphtide.core.errors import InputError

# A row of the table that describes a batch to the kernel.
SIZE, COUNT, BASE_OFFSET, BASE_TIME, OWN_TIMES = range(5)
# A row of the kernel's answer.
OFFSET, TIME, START, STOP = range(4)


class Records(NamedTuple):
    body: bytes
    starts: Ints  # of each record's value in `body`; a record without one is empty
    stops: Ints
    offsets: Ints
    times: Ints  # microseconds; negative if unknown

    def payloads(self) -> list[bytes]:
        return [self.body[start:stop] for start, stop in zip(self.starts.tolist(), self.stops.tolist(), strict=True)]

    def only(self, chosen: Bools) -> "Records":
        return Records(self.body, self.starts[chosen], self.stops[chosen], self.offsets[chosen], self.times[chosen])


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


def read_whole_batches(consumer: Any) -> None:
    """Make `consumer.poll` return batches, for `unpack`."""
    consumer._fetcher.PartitionRecords = _BatchesAsRecords


def unpack(batches: Sequence[Any], position: int) -> Records:
    """The records of one partition's batches, from the offset `position` on."""
    body = b"".join([batch.value[1] for batch in batches])
    found = _locate(np.frombuffer(body, np.uint8), np.array([batch.value[0] for batch in batches], np.int64))
    if len(found) != sum(batch.value[0][COUNT] for batch in batches):
        raise InputError(f"the record batch after offset {position} of {batches[0].topic} is malformed")
    offsets, times, starts, stops = found[np.searchsorted(found[:, OFFSET], position) :].T.copy()
    return Records(body, starts, stops, offsets, times.clip(-1, 2**62 // 1000) * 1000)


@kernel
def _locate(body: Bytes, batches: Ints) -> Ints:
    """Walk Kafka's record format 2. Stops short at a record that overruns its batch."""
    found = np.empty((min(batches[:, COUNT].sum(), len(body)), 4), np.int64)
    count = limit = 0
    for batch in batches:
        place, limit = limit, limit + batch[SIZE]
        for _ in range(batch[COUNT]):
            length, place = _varint(body, place, limit)
            end = place + length
            time_delta, place = _varint(body, place + 1, limit)  # after a byte of attributes
            offset_delta, place = _varint(body, place, limit)
            key_length, place = _varint(body, place, limit)
            value_length, place = _varint(body, place + min(max(key_length, 0), limit), limit)
            if not (place <= end <= limit and value_length <= end - place):
                return found[:count]
            found[count, OFFSET] = batch[BASE_OFFSET] + offset_delta
            found[count, TIME] = batch[BASE_TIME] + time_delta * batch[OWN_TIMES]
            found[count, START], found[count, STOP] = place, place + max(value_length, 0)
            count, place = count + 1, end
    return found[:count]


@kernel
def _varint(body: Bytes, place: int, limit: int) -> tuple[int, int]:
    """A zigzag integer, and the place after it."""
    value = shift = 0
    while place < limit and shift < 63:
        byte = int(body[place])
        value |= (byte & 0x7F) << shift
        place, shift = place + 1, shift + 7
        if byte < 0x80:
            return (value >> 1) ^ -(value & 1), place
    return 0, limit + 1
