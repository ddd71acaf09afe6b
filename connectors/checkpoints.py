"""Checkpoints: immutable, versioned and checksummed files.

Most of a state is parts that never change. Each is written once, to a pack that later checkpoints refer to.
"""

import hashlib
import re
import secrets
import struct
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from graphtide.connectors.outputs import Extent, StoreUnavailableError, lock
from graphtide.connectors.storage import Folder
from graphtide.core.errors import InputError
from graphtide.stream.codec import Parts

VERSION = 2
SMALLEST_PACK = 1 << 16  # bytes. Fewer are written into the checkpoint itself, each time
MOST_PACKS = 32
_MAGIC = b"graphtide checkpoint\n"
_HEADER = struct.Struct(f">{len(_MAGIC)}s32s")  # then the version and the body, which the SHA-256 covers
_NAME = re.compile(r"(\d{12})-[0-9a-f]{16}\.(checkpoint|pack|partial)")


Packs = dict[str, dict[bytes, int]]  # by name, the size of each part
Content = TypeVar("Content")


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    """Version 1 has only the first five fields."""

    tracker: bytes
    source: str  # identifies the input
    positions: dict[int, int]  # how far each partition has been read; files are partition 0
    finished: bool = False  # the input has ended and its last windows are closed
    extents: dict[str, Extent]  # how much of each output file is final
    letters: tuple[str, int] | None = None  # the last file of dead letters beside the state, and how much is final
    suspended: dict[str, str] = {}  # the file that holds each suspended graph
    requests: list[str] = []  # an operator's, which have been carried out but may not have been removed
    changelog: str | None = None  # the topic that holds just these memberships
    parts: Parts = {}  # of the tracker. The file has only those that are in none of its packs
    packs: list[str] = []


class DamagedError(InputError):
    """A checkpoint is missing or fails its checksum."""


def sequence_of(name: str) -> int:
    return int(name[:12])


def new_name(sequence: int, suffix: str) -> str:
    """Names sort by age, and no two writers ever choose the same one."""
    return f"{sequence:012}-{secrets.token_hex(8)}.{suffix}"


def folder_name(name: str) -> str:
    """The name itself if any file system allows it, and else a digest."""
    if re.fullmatch(r"\w[\w.-]{0,199}", name, re.ASCII):
        return name
    return hashlib.sha256(name.encode()).hexdigest()[:16]


class Store:
    """The checkpoints of one unit of state."""

    def __init__(self, location: str | Folder, *folders: str) -> None:
        self.files = Folder(location) if isinstance(location, str) else location
        for name in folders:
            self.files /= name
        self.folder = self.files.path
        self._packs: dict[str | None, Packs] = {}  # of the checkpoints that were last read or written
        try:
            self.files.make()
        except StoreUnavailableError:
            raise
        except FileNotFoundError as error:
            raise InputError(f"cannot keep state in {self.folder}: {error.strerror}") from None
        except OSError as error:
            raise InputError(str(error)) from None

    def claim(self) -> None:
        """Keep other processes out of a local folder for as long as this store is in use."""
        if self.files.local:
            self._claim = Path(self.folder, "lock").open("ab")  # noqa: SIM115
            if not lock(self._claim):
                raise InputError(f"another run is using the state in {self.folder}")

    def release(self) -> None:
        if hasattr(self, "_claim"):
            self._claim.close()

    def names(self) -> list[str]:
        """Newest first."""
        return sorted((name for name in self._listing() if name.endswith(".checkpoint")), reverse=True)

    def write(self, sequence: int, checkpoint: Checkpoint, previous: str | None = None) -> tuple[str, int]:
        """Returns the name and the bytes written. It may share packs with the `previous`, which is committed."""
        packs, size = _worth_keeping(self._packs.get(previous, {}), checkpoint.parts), 0
        packed = set[bytes]().union(*packs.values())
        parts = {digest: part for digest, part in checkpoint.parts.items() if digest not in packed}
        if sum(map(len, parts.values())) >= SMALLEST_PACK:
            size = self._write(pack := new_name(sequence, "pack"), parts)
            packs[pack], parts = _sizes(parts), {}
        name = new_name(sequence, "checkpoint")
        size += self._write(name, msgspec.structs.replace(checkpoint, parts=parts, packs=list(packs)))
        self._packs[name] = packs
        return name, size

    def read(self, name: str) -> Checkpoint:
        checkpoint, packs = self._read(name, Checkpoint), Packs()
        for pack in checkpoint.packs:
            parts = self._read(pack, Parts)
            checkpoint.parts.update(parts)
            packs[pack] = _sizes(parts)
        self._packs[name] = packs
        return checkpoint

    def _write(self, name: str, content: object) -> int:
        version, body = VERSION.to_bytes(2), msgspec.msgpack.encode(content)
        digest = hashlib.sha256(version)
        digest.update(body)
        self.files.write(name, _HEADER.pack(_MAGIC, digest.digest()), version, body, what="a checkpoint")
        return _HEADER.size + len(version) + len(body)

    def _read(self, name: str, kind: type[Content]) -> Content:
        path = f"{self.folder}/{name}"
        try:
            if not _NAME.fullmatch(name):
                raise FileNotFoundError
            stored = memoryview(self.files.read(name))
        except FileNotFoundError:
            raise DamagedError(f"the checkpoint {path} is missing") from None
        body = stored[_HEADER.size :]
        if stored[: _HEADER.size] != _HEADER.pack(_MAGIC, hashlib.sha256(body).digest()):
            raise DamagedError(f"the checkpoint {path} is damaged")
        if (version := int.from_bytes(body[:2])) > VERSION:
            raise InputError(f"the checkpoint {path} has version {version}, from a later release: upgrade graphtide")
        return msgspec.msgpack.decode(body[2:], type=kind)

    def newest_intact(self, before: str = "z") -> tuple[str, Checkpoint] | None:
        for name in (name for name in self.names() if name < before):
            with suppress(DamagedError):
                return name, self.read(name)
        return None

    def prune(self, committed: str, previous: str | None) -> None:
        """Keep these two and their packs. Later sequence numbers are left alone, since they may be a successor's."""
        self._packs = {name: self._packs.get(name, {}) for name in (committed, previous)}
        kept = set(self._packs).union(*self._packs.values())
        for name in self._listing():
            if sequence_of(name) <= sequence_of(committed) and name not in kept:
                self.files.remove(name)

    def _listing(self) -> list[str]:
        return list(filter(_NAME.fullmatch, self.files.sizes()))


def _sizes(parts: Parts) -> dict[bytes, int]:
    return {digest: len(part) for digest, part in parts.items()}


def _worth_keeping(packs: Packs, parts: Parts) -> Packs:
    """Those that are mostly in use, and of too many only the larger half. The parts of the others are written again."""
    used = {name: sum(size for digest, size in sizes.items() if digest in parts) for name, sizes in packs.items()}
    kept = sorted((name for name in packs if 2 * used[name] > sum(packs[name].values())), key=lambda name: -used[name])
    return {name: packs[name] for name in (kept if len(kept) < MOST_PACKS else kept[: MOST_PACKS // 2])}
