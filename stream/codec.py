"""State to bytes and back: MessagePack, with tables as Arrow IPC. Nothing is pickled.

What never changes is marked as a `Part`. A part is compressed once and is known by its digest, so that a checkpoint
need write only those that are new.
"""

import hashlib
import io
import sys
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar, get_args, get_origin

import msgspec
import numpy as np
import polars as pl

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

State = TypeVar("State")
Parts = dict[bytes, bytes]  # compressed, by digest

BLOCK = 1 << 14  # rows in a part of a long column
_ARRAY = 1  # the MessagePack extension. Format 1 has .npy files instead


class Part(Generic[State]):
    """`make` gives the same value for as long as the `owners` are the same objects and the `key` is equal."""

    __slots__ = ("key", "make", "owners")

    def __init__(self, make: Callable[[], State], owners: tuple[object, ...] = (), key: Hashable = None) -> None:
        self.make, self.owners, self.key = make, owners, key


def in_blocks(column: np.ndarray) -> list[Part[np.ndarray]]:
    """So that a column which grows, or changes in a few places, keeps most of its parts."""
    return [
        Part(lambda start=start: column[start : start + BLOCK], (column,), start)  # type: ignore[misc]
        for start in range(0, max(len(column), 1), BLOCK)
    ]


def joined(blocks: list[Part[np.ndarray]]) -> np.ndarray:
    return np.concatenate([block.make() for block in blocks])


class Packed(NamedTuple):
    """A state as parts, of which the root refers to the others."""

    root: bytes
    parts: Parts

    @classmethod
    def of(cls, body: bytes) -> "Packed":
        compressed = zstd.compress(body, 1)
        digest = hashlib.sha256(compressed).digest()[:16]
        return cls(digest, {digest: compressed})

    @property
    def nbytes(self) -> int:
        return sum(map(len, self.parts.values()))


_Known = dict[Hashable, tuple[list[weakref.ref[Any]], Packed]]


class Packer:
    """Packs one state again and again, and each of its parts only once."""

    def __init__(self) -> None:
        self._known = _Known()

    def pack(self, state: object) -> Packed:
        body, parts = self.encode(state)
        root, own = Packed.of(body)
        return Packed(root, parts | own)

    def encode(self, state: object) -> tuple[bytes, Parts]:
        earlier, known, parts = self._known, _Known(), Parts()

        def flatten(value: Any) -> Any:
            if not isinstance(value, Part):
                return _flatten(value)
            key = (value.key, *map(id, value.owners))
            found = known.get(key) or earlier.get(key)
            if not found or any(owner() is None for owner in found[0]):  # its address has gone to another object
                found = list(map(weakref.ref, value.owners)), Packed.of(encode(value.make()))
            known[key] = found
            parts.update(found[1].parts)
            return found[1].root

        body = msgspec.msgpack.encode(state, enc_hook=flatten)
        self._known = known
        return body, parts


class Unpacker:
    def __init__(self, parts: Mapping[bytes, bytes]) -> None:
        self.used = Parts()
        self._parts, self._decoded = parts, dict[tuple[bytes, Any], Any]()

    def body(self, digest: bytes) -> bytes:
        self.used[digest] = self._parts[digest]
        return zstd.decompress(self.used[digest])

    def decode(self, stored: bytes, kind: type[State]) -> State:
        return msgspec.msgpack.decode(stored, type=kind, dec_hook=self._rebuild, ext_hook=_array_of)

    def _rebuild(self, kind: Any, stored: Any) -> Any:
        if get_origin(kind) is Part:
            if (key := (stored, kind)) not in self._decoded:
                self._decoded[key] = self.decode(self.body(stored), get_args(kind)[0])
            value = self._decoded[key]
            return Part(lambda: value)
        if kind is pl.DataFrame:
            return pl.read_ipc(io.BytesIO(stored))
        return stored if isinstance(stored, np.ndarray) else np.load(io.BytesIO(stored), allow_pickle=False)


def encode(state: object) -> bytes:
    """Of a state without parts."""
    return msgspec.msgpack.encode(state, enc_hook=_flatten)


def decode(stored: bytes, kind: type[State]) -> State:
    """Read back a struct or dataclass whose fields may be arrays and tables."""
    return Unpacker({}).decode(stored, kind)


def _flatten(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return msgspec.msgpack.Ext(_ARRAY, _planes_of(value))
    if isinstance(value, pl.DataFrame):
        return value.write_ipc(None, compression="lz4").getbuffer()
    raise NotImplementedError(f"cannot store {type(value)}")


def _planes_of(array: np.ndarray) -> bytes:
    """The first byte of every value, then the second, and so on, which compresses far better than values do.

    A plane that is all one byte is only that byte. Long integers, such as sorted keys, are given as differences.
    """
    values = np.ascontiguousarray(array.T).ravel()
    if values.dtype == np.int64:
        values = np.concatenate([values[:1], values[1:] - values[:-1]])
    bits = values.view(f"u{values.itemsize}")
    varying = int(np.bitwise_or.reduce(bits[1:]) ^ np.bitwise_and.reduce(bits[1:])) if bits.size > 1 else 0
    columns = enumerate(values.view(np.uint8).reshape(-1, values.itemsize).T)
    planes = [(column if varying >> 8 * place & 0xFF else column[:2]).tobytes() for place, column in columns]
    return msgspec.msgpack.encode((values.dtype.str, array.shape, planes))


def _array_of(_: int, stored: memoryview) -> np.ndarray:
    kind, shape, planes = msgspec.msgpack.decode(stored, type=tuple[str, tuple[int, ...], list[bytes]])
    values = np.empty(shape[::-1], kind).ravel()
    columns, bits = values.view(np.uint8).reshape(-1, values.itemsize).T, values.view(f"u{values.itemsize}")
    if values.size:
        bits[:] = int.from_bytes(bytes(plane[-1] for plane in planes), "little")
    for column, plane in zip(columns, planes, strict=True):
        column[: len(plane)] = np.frombuffer(plane, np.uint8)
    if values.dtype == np.int64:
        values.cumsum(out=values)
    return np.ascontiguousarray(values.reshape(shape[::-1]).T)
