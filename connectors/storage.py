"""A folder of whole files, on a disk or in any store that fsspec knows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Self

import fsspec
from fsspec.implementations.local import LocalFileSystem

from graphtide.connectors.outputs import BusyError, StoreUnavailableError
from graphtide.core.errors import InputError

# These have buckets in place of folders, and a file appears whole or not at all.
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "abfs", "az", "oss"}


class Folder:
    """Making one writes nothing, but checks that its bucket exists."""

    def __init__(self, location: str) -> None:
        try:
            # A plain path is taken literally, whatever it holds that fsspec would read as syntax.
            plain = LocalFileSystem(), str(Path(location).expanduser())
            self._files, root = fsspec.url_to_fs(location) if "://" in location else plain
        except (ValueError, ImportError, RuntimeError) as error:
            raise InputError(f"cannot use the state store: {error}") from None
        self.path = root.rstrip("/")
        self.local = isinstance(self._files, LocalFileSystem)
        self._objects = location.partition("://")[0] in _OBJECT_STORES
        if self._objects:
            self._check_bucket(self.path.partition("/")[0])

    def __truediv__(self, name: str) -> Self:
        inner = copy(self)
        inner.path = f"{self.path}/{name}"
        return inner

    def make(self) -> None:
        if not self._objects:  # where this would make a misspelt bucket
            with self._failing_plainly("keep state"):
                self._files.makedirs(self.path, exist_ok=True)

    def sizes(self) -> dict[str, int]:
        """Of each file, by name."""
        with suppress(FileNotFoundError), self._failing_plainly("list the state"):
            self._files.invalidate_cache()
            entries = self._files.ls(self.path, detail=True)
            return {entry["name"].rsplit("/", 1)[-1]: entry["size"] for entry in entries if entry["type"] == "file"}
        return {}

    def folders_with(self, suffix: str) -> list[Self]:
        """Every folder below this one that holds a file with such a name."""
        with self._failing_plainly("list the state"):
            root, paths = self._files._strip_protocol(self.path), self._files.find(self.path)
        inner = {path.removeprefix(root).rpartition("/")[0].strip("/") for path in paths if path.endswith(suffix)}
        return [self / name if name else self for name in sorted(inner)]

    def read(self, name: str) -> bytes:
        with self._failing_plainly("read the state"):
            return bytes(self._files.cat_file(f"{self.path}/{name}"))

    def write(self, name: str, *parts: bytes, what: str = "state") -> None:
        """Once this returns the file is whole, and survives a power cut."""
        path = f"{self.path}/{name}"
        partial = f"{path.rpartition('.')[0]}.partial"
        try:
            with self._failing_plainly(f"write {what}"):
                if self._objects:
                    self._files.pipe_file(path, b"".join(parts))
                    return
                with self._files.open(partial, "wb") as file:
                    for part in parts:
                        file.write(part)
                    if self.local:
                        file.flush()
                        os.fsync(file.fileno())
                self._files.mv(partial, path)
        except FileNotFoundError:
            raise BusyError(f"another process has removed a file being written in {self.path}") from None
        except OSError:
            if self.local:
                Path(partial).unlink(missing_ok=True)
            raise
        if self.local and os.name == "posix":
            folder = os.open(self.path, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._failing_plainly("remove old state"):
            self._files.rm_file(f"{self.path}/{name}")

    def _check_bucket(self, bucket: str) -> None:
        try:
            with self._failing_plainly("keep state"), suppress(PermissionError):  # a role may reach only its prefix
                self._files.invalidate_cache()
                self._files.ls(bucket)
        except FileNotFoundError:
            raise InputError(f"cannot keep state in {self.path}: the bucket {bucket} does not exist") from None

    @contextmanager
    def _failing_plainly(self, action: str) -> Iterator[None]:
        """Each store's library has errors of its own, which are not all OSError."""
        try:
            yield
        except (FileNotFoundError, MemoryError):
            raise
        except Exception as error:
            if self.local and not isinstance(error, OSError):
                raise
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            kind = OSError if self.local else StoreUnavailableError
            raise kind(f"cannot {action} in {self.path}: {cause}") from None
