"""One field of many Protobuf messages as a column, with no Python object for a message.

The messages have been checked by Google's parser. A kernel only finds the field in each.
"""

from typing import Any, NamedTuple

import nanoarrow
import numpy as np
import polars as pl

from graphtide.core.arrays import Bools, Bytes, Ints
from graphtide.core.compiled import inline_kernel, no_alloc_kernel

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
# By the name of a type: its wire type, and what its bits are.
TYPES: dict[str, tuple[int, Any]] = {
    "DOUBLE": (_FIXED64, np.float64), "FLOAT": (_FIXED32, np.float32), "ENUM": (_VARINT, np.int32),
    "INT64": (_VARINT, np.int64), "UINT64": (_VARINT, np.uint64), "SINT64": (_VARINT, np.uint64),
    "INT32": (_VARINT, np.int32), "UINT32": (_VARINT, np.uint32), "SINT32": (_VARINT, np.uint32),
    "FIXED64": (_FIXED64, np.uint64), "SFIXED64": (_FIXED64, np.int64),
    "FIXED32": (_FIXED32, np.uint32), "SFIXED32": (_FIXED32, np.int32),
    "STRING": (_SIZED, None), "MESSAGE": (_SIZED, None),
}  # fmt: skip


class Field(NamedTuple):
    """By message. One that is absent has no length and the number 0."""

    starts: Ints
    stops: Ints
    bits: Ints
    present: Bools


def find(body: Bytes, starts: Ints, stops: Ints, number: int, kind: str) -> Field:
    """Raises ValueError for what only the parser can read: a field that comes twice, or a group."""
    zeros = np.zeros((3, len(starts)), np.int64)
    field = Field(zeros[0], zeros[1], zeros[2], np.zeros(len(starts), np.bool_))
    if not _find(body, starts, stops, number << 3 | TYPES[kind][0], field):
        raise ValueError
    return field


def values(body: Bytes, field: Field, kind: str) -> pl.Series:
    if kind == "STRING":
        sizes = field.stops - field.starts
        offsets = np.append(0, sizes.cumsum())
        text = body[np.repeat(field.starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
        binary = pl.Series(nanoarrow.c_array_from_buffers(nanoarrow.large_binary(), len(sizes), [None, offsets, text]))
        try:
            return binary.cast(pl.String)
        except pl.exceptions.PolarsError:  # proto2 does not insist on UTF-8
            raise ValueError from None
    dtype = np.dtype(TYPES[kind][1])
    numbers = field.bits.astype(f"i{dtype.itemsize}").view(dtype)
    if kind.startswith("SINT"):
        numbers = (numbers >> 1).astype(np.int64) ^ -(numbers & 1).astype(np.int64)
    return pl.Series(numbers).cast(
        pl.Float64 if dtype.kind == "f" else pl.UInt64 if numbers.dtype == "u8" else pl.Int64
    )


@no_alloc_kernel
def _find(body: Bytes, starts: Ints, stops: Ints, wanted: int, field: Field) -> bool:
    for message in range(len(starts)):
        at, stop = starts[message], stops[message]
        while at < stop:
            tag, at = _unsigned(body, at, stop)
            start, bits, wire = at, 0, tag & 7
            if wire in (_VARINT, _SIZED):
                bits, at = _unsigned(body, at, stop)
                if wire == _SIZED:
                    start, at = at, at + bits if 0 <= bits <= stop - at else stop + 1
            elif wire in (_FIXED64, _FIXED32):
                at += 8 if wire == _FIXED64 else 4
                for place in range(start, min(at, stop)):
                    bits |= int(body[place]) << 8 * (place - start)
            else:
                return False
            if at > stop or (tag == wanted and field.present[message]):
                return False
            if tag == wanted:
                field.starts[message], field.stops[message] = start, at
                field.bits[message], field.present[message] = bits, True
    return True


@inline_kernel
def _unsigned(body: Bytes, at: int, stop: int) -> tuple[int, int]:
    value = shift = 0
    while at < stop and shift < 64:
        byte = int(body[at])
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return value, at
    return 0, stop + 1
