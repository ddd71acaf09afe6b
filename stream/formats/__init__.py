"""An engine's state as bytes. Each released format has a module, and every one of them must open for ever."""

import msgspec

from graphtide.core.errors import InputError
from graphtide.stream import codec
from graphtide.stream.formats import format1, format2
from graphtide.stream.model.state import EngineState
from graphtide.stream.settings import Settings

__all__ = ["decode_engine", "encode_engine"]


class _Version(msgspec.Struct):
    format: int = 1


def encode_engine(graph: str, settings: Settings, state: EngineState) -> bytes:
    return codec.encode(format2.store(graph, settings, state))


def decode_engine(stored: bytes) -> tuple[str, Settings, EngineState]:
    version = codec.decode(stored, _Version).format
    if version == 1:
        return format1.migrate(codec.decode(stored, format1.Engine))
    if version == 2:
        return format2.restore(codec.decode(stored, format2.Engine))
    raise InputError(f"this state has format {version}, from a later release: upgrade graphtide")
