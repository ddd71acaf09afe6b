"""The ways in which kernels are compiled, and the cache that keeps them."""

import hashlib
import os
import pickle
import re
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the GIL, heartbeats and metrics never wait for a kernel.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rf"^ *(?:from|import) {_PACKAGE.name}([\w.]*)(?: import (\([^)]*\)|.*))?".encode(), re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile on first use, and cache on disk."""
    return _cached(function, allocates=True)


def no_alloc_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references: that is most of the cost of a short row."""
    return _cached(function, allocates=False)


def inline_kernel(function: Function) -> Function:
    """A part of other kernels, which allocates nothing. Called from Python, it runs as it is written."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS, _nrt=False, forceinline=True)(function))


def summing_kernel(function: Function) -> Function:
    """A part of other kernels that may add its terms in any order, and so several at a time."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS, _nrt=False, fastmath={"reassoc"})(function))


def _cached(function: Function, allocates: bool) -> Function:
    with global_compiler_lock:  # two threads may be importing kernels
        compiled = numba.njit(**_OPTIONS, _nrt=allocates)(function)
    compiled._cache = _Cache(function, allocates)
    return cast(Function, compiled)


class _Cache(NullCache):  # type: ignore[misc]
    """One file for each signature, named after all the source that went into it.

    numba's own cache looks only at a kernel's file, and reuses file names, so after an upgrade it can run old code.
    Here a write that fails, or finds no folder, costs only another compilation.
    """

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        self._source = Path(function.__code__.co_filename)
        self._stem = f"{self._source.stem}.{function.__name__}.{sys.implementation.cache_tag}"
        self._digest = _digest_with_imports(self._source)  # now, as the files may be upgraded while this process runs
        self._allocates = allocates

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load without setting up the compiler, which takes longer than a small file's whole run."""
        name = self._name(signature, context.codegen())
        for folder in _cache_folders(self._source.parent):
            try:
                stored = (folder / name).read_bytes()
            except OSError:
                continue
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                stored_signature, payload = pickle.loads(stored[32:])
                if stored_signature == signature:
                    if self._allocates:
                        rtsys.initialize(context)
                    return CompileResult._rebuild(context, *payload)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses in this process
            return
        name, body = self._name(signature, compiled.codegen), dumps((signature, compiled._reduce()))
        for folder in _cache_folders(self._source.parent):
            partial = folder / f"{name}.{secrets.token_hex(4)}"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(hashlib.sha256(body).digest() + body)
                partial.replace(folder / name)
                for other in folder.glob(f"{self._stem}.*.kernel*"):
                    if self._digest not in other.name:
                        other.unlink(missing_ok=True)
                return
            except OSError:
                with suppress(OSError):
                    partial.unlink()

    def _name(self, signature: Any, codegen: Any) -> str:
        variant = _hash(repr((signature, codegen.magic_tuple(), numba.__version__)).encode())
        return f"{self._stem}.{self._digest}.{variant}.kernel"


@cache
def _cache_folders(home: Path) -> list[Path]:
    """Each is read, so an image can hold kernels that its user may not write. The first that allows it is written."""
    apart = f"{home.name}-{_hash(os.fsencode(home))}"
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, apart)]
    return [home / "__pycache__", Path(user_cache_dir(_PACKAGE.name, False), apart)]


@cache
def _digest_with_imports(source: Path) -> str:
    """Of a file and every file of the package from which it can take code or constants."""
    digests: dict[Path, str] = {}
    waiting = [source]
    while waiting:
        if (path := waiting.pop()) not in digests:
            digests[path], imported = _scan(path)
            waiting += imported
    return _hash("".join(sorted(digests.values())).encode())


@cache
def _scan(source: Path) -> tuple[str, list[Path]]:
    """A file's digest, and the files that it imports. The package has no relative imports."""
    text, modules = source.read_bytes(), []
    for module, names in _IMPORT.findall(text):
        place = _PACKAGE.joinpath(*module.decode().split("."))
        modules += [place, *(place / name.decode() for name in re.findall(rb"\w+", names) if place.is_dir())]
    files = (file for module in modules for file in (module.with_suffix(".py"), module / "__init__.py"))
    return _hash(text), [file for file in files if file.is_file()]


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
