"""Output files that can be cut back to a checkpoint, so that a resumed run writes nothing twice."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from graphtide.core.errors import InputError

_TAIL = 256  # bytes that tell the file of a checkpoint from another


class Extent(msgspec.Struct, frozen=True):
    path: str
    length: int
    tail: int  # checksum


class BusyError(InputError):
    """Another process is using a file of this run."""


class StoreUnavailableError(OSError):
    """A remote store of state fails. At the start this ends the run; later on it is waited out."""


def lock(file: IO[bytes]) -> bool:
    """Take an exclusive lock, which ends when the file is closed or the process dies."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


class OutputFile:
    """A file that is only appended to. With no `extent` it starts empty. A name ending in .gz is compressed."""

    def __init__(self, path: str, extent: Extent | None = None, *, recover: bool = False) -> None:
        self.path = Path(path)
        try:
            stream = path.startswith(("/dev/std", "/dev/fd/")) or (self.path.exists() and not self.path.is_file())
            self._regular = not stream
            self._file: IO[bytes] = self.path.open("ab" if stream else "a+b")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        self.empty = True
        try:
            if self._regular:
                self._rewind(extent, recover)
        except InputError:
            self._file.close()
            raise

    def _rewind(self, extent: Extent | None, recover: bool) -> None:
        if not lock(self._file):
            raise BusyError(f"another run is writing {self.path}")
        size = self.path.stat().st_size
        if extent is None:
            length = 0
        elif size >= extent.length and self._extent(extent.length).tail == extent.tail:
            length = extent.length
        elif recover or (size == 0 and str(self.path.resolve()) != extent.path):
            length = size
        else:
            raise InputError(
                f"{self.path} is not the file that the checkpoint was written with: put that one back, name a new"
                " file, or pass --recover to go on at the end of this one"
            )
        self._file.truncate(length)
        self.empty = length == 0

    def write(self, content: bytes | memoryview) -> None:
        with self._naming_the_file():
            self._file.write(gzip.compress(content, 4, mtime=0) if self.path.suffix == ".gz" else content)
            self._file.flush()
        self.empty = False

    def sync(self) -> Extent:
        if not self._regular:
            return Extent(str(self.path), 0, 0)
        with self._naming_the_file():
            os.fsync(self._file.fileno())
        return self._extent(os.fstat(self._file.fileno()).st_size)

    def close(self) -> None:
        with self._naming_the_file():
            self._file.close()

    def _extent(self, length: int) -> Extent:
        self._file.seek(max(length - _TAIL, 0))
        return Extent(str(self.path.resolve()), length, zlib.crc32(self._file.read(min(length, _TAIL))))

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise OSError(f"cannot write {self.path}: {error.strerror}") from error
