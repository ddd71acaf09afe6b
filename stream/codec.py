"""State to bytes and back: MessagePack, with arrays as .npy and tables as Arrow IPC. Nothing is pickled."""

import io
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

State = TypeVar("State")


def _flatten(value: Any) -> Any:
    buffer = io.BytesIO()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        np.save(buffer, value, allow_pickle=False)
    elif isinstance(value, pl.DataFrame):
        value.write_ipc(buffer, compression="lz4")
    else:
        raise NotImplementedError(f"cannot store {type(value)}")
    return buffer.getbuffer()


def _rebuild(kind: Any, stored: Any) -> Any:
    if kind is pl.DataFrame:
        return pl.read_ipc(io.BytesIO(stored))
    return np.load(io.BytesIO(stored), allow_pickle=False)


def encode(state: object) -> bytes:
    return msgspec.msgpack.encode(state, enc_hook=_flatten)


def decode(stored: bytes, kind: type[State]) -> State:
    """Read back a struct or dataclass whose fields may be arrays and tables."""
    return msgspec.msgpack.decode(stored, type=kind, dec_hook=_rebuild)
