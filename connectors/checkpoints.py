"""Checkpoints: immutable, versioned and checksummed files, in a folder or any store that fsspec knows."""

import hashlib
import os
import re
import secrets
import struct
from contextlib import suppress
from pathlib import Path

import fsspec
import msgspec
from fsspec.implementations.local import LocalFileSystem

from graphtide.connectors.outputs import BusyError, Extent, lock
from graphtide.core.errors import InputError

VERSION = 1
_MAGIC = b"graphtide checkpoint\n"
_HEADER = struct.Struct(f">{len(_MAGIC)}s32s")  # then the version and the body, which the SHA-256 covers
_NAME = re.compile(r"(\d{12})-[0-9a-f]{16}\.(checkpoint|partial)")


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    tracker: bytes
    source: str  # identifies the input
    positions: dict[int, int]  # how far each partition has been read; files are partition 0
    finished: bool = False  # the input has ended and its last windows are closed
    extents: dict[str, Extent]  # how much of each output file is final


class DamagedError(InputError):
    """A checkpoint is missing or fails its checksum."""


def sequence_of(name: str) -> int:
    return int(name[:12])


def folder_name(name: str) -> str:
    """The name itself if any file system allows it, and else a digest."""
    if re.fullmatch(r"\w[\w.-]{0,199}", name, re.ASCII):
        return name
    return hashlib.sha256(name.encode()).hexdigest()[:16]


class Store:
    """The checkpoints of one unit of state. Names sort by age, and no two writers ever choose the same one."""

    def __init__(self, location: str, *folders: str) -> None:
        try:
            # A plain path is taken literally, whatever it holds that fsspec would read as syntax.
            self._files, root = fsspec.url_to_fs(location) if "://" in location else (LocalFileSystem(), location)
        except (ValueError, ImportError) as error:
            raise InputError(f"cannot use the state store: {error}") from None
        self._local = isinstance(self._files, LocalFileSystem)
        self.folder = "/".join([root.rstrip("/"), *folders])
        try:
            self._files.makedirs(self.folder, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot keep state in {root}: {error.strerror or error}") from None

    def claim(self) -> None:
        """Keep other processes out of a local folder for as long as this store is in use."""
        if self._local:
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
        """Returns the name and the size. Once this returns the file is whole, and survives a power cut."""
        body = VERSION.to_bytes(2) + msgspec.msgpack.encode(checkpoint)
        stem = f"{sequence:012}-{secrets.token_hex(8)}"
        path = f"{self.folder}/{stem}.checkpoint"
        partial = f"{self.folder}/{stem}.partial"
        try:
            with self._files.open(partial, "wb") as file:
                file.write(_HEADER.pack(_MAGIC, hashlib.sha256(body).digest()))
                file.write(body)
                if self._local:
                    file.flush()
                    os.fsync(file.fileno())
            self._files.mv(partial, path)
        except FileNotFoundError:
            raise BusyError(f"another process has removed a checkpoint being written in {self.folder}") from None
        except OSError as error:
            with suppress(OSError):
                self._files.rm_file(partial)
            raise OSError(f"cannot write a checkpoint in {self.folder}: {error.strerror or error}") from error
        if self._local and os.name == "posix":
            folder = os.open(self.folder, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
        return f"{stem}.checkpoint", _HEADER.size + len(body)

    def read(self, name: str) -> Checkpoint:
        path = f"{self.folder}/{name}"
        try:
            if not _NAME.fullmatch(name):
                raise FileNotFoundError
            stored = memoryview(self._files.cat_file(path))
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
                with suppress(FileNotFoundError):
                    self._files.rm_file(f"{self.folder}/{name}")

    def _listing(self) -> list[str]:
        self._files.invalidate_cache()
        try:
            paths = self._files.ls(self.folder, detail=False)
        except FileNotFoundError:  # object stores have no empty folders
            return []
        return [name for path in paths if _NAME.fullmatch(name := path.rsplit("/", 1)[-1])]
