"""Checkpoints: immutable, versioned and checksummed files."""

import hashlib
import re
import secrets
import struct
from contextlib import suppress
from pathlib import Path

import msgspec

from graphtide.connectors.outputs import Extent, StoreUnavailableError, lock
from graphtide.connectors.storage import Folder
from graphtide.core.errors import InputError

VERSION = 2
_MAGIC = b"graphtide checkpoint\n"
_HEADER = struct.Struct(f">{len(_MAGIC)}s32s")  # then the version and the body, which the SHA-256 covers
_NAME = re.compile(r"(\d{12})-[0-9a-f]{16}\.(checkpoint|partial)")


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    """Version 1 lacks the last four fields."""

    tracker: bytes
    source: str  # identifies the input
    positions: dict[int, int]  # how far each partition has been read; files are partition 0
    finished: bool = False  # the input has ended and its last windows are closed
    extents: dict[str, Extent]  # how much of each output file is final
    letters: tuple[str, int] | None = None  # the last file of dead letters beside the state, and how much is final
    suspended: dict[str, str] = {}  # the file that holds each suspended graph
    requests: list[str] = []  # an operator's, which have been carried out but may not have been removed
    changelog: str | None = None  # the topic that holds just these memberships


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

    def write(self, sequence: int, checkpoint: Checkpoint) -> tuple[str, int]:
        """Returns the name and the size."""
        version, body = VERSION.to_bytes(2), msgspec.msgpack.encode(checkpoint)
        digest = hashlib.sha256(version)
        digest.update(body)
        name = new_name(sequence, "checkpoint")
        self.files.write(name, _HEADER.pack(_MAGIC, digest.digest()), version, body, what="a checkpoint")
        return name, _HEADER.size + len(version) + len(body)

    def read(self, name: str) -> Checkpoint:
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
        return msgspec.msgpack.decode(body[2:], type=Checkpoint)

    def newest_intact(self, before: str = "z") -> tuple[str, Checkpoint] | None:
        for name in (name for name in self.names() if name < before):
            with suppress(DamagedError):
                return name, self.read(name)
        return None

    def prune(self, committed: str, previous: str | None) -> None:
        """Keep these two. Later sequence numbers are left alone, since they may be a successor's."""
        for name in self._listing():
            if sequence_of(name) <= sequence_of(committed) and name not in (committed, previous):
                self.files.remove(name)

    def _listing(self) -> list[str]:
        return list(filter(_NAME.fullmatch, self.files.sizes()))
