"""An engine's state as bytes. Each released format has a module, and every one of them must open for ever."""

import msgspec

from graphtide.core.errors import InputError
from graphtide.stream.codec import Unpacker
from graphtide.stream.formats import format1, format2
from graphtide.stream.model.state import EngineState
from graphtide.stream.settings import Settings

__all__ = ["decode_engine", "format2"]


class _Version(msgspec.Struct):
    format: int = 1


def decode_engine(root: bytes, parts: Unpacker) -> tuple[str, Settings, EngineState]:
    stored = parts.body(root)
    version = parts.decode(stored, _Version).format
    if version == 1:
        return format1.migrate(parts.decode(stored, format1.Engine))
    if version == 2:
        return format2.restore(parts.decode(stored, format2.Engine))
    raise InputError(f"this state has format {version}, from a later release: upgrade graphtide")
