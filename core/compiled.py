"""The ways in which kernels are compiled, and the cache that keeps them."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the GIL, heartbeats and metrics never wait for a kernel.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, and cache on disk."""
    return _cached(function, allocates=True)


def tight(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references: that is most of the cost of a short row."""
    return _cached(function, allocates=False)


def inner(function: Function) -> Function:
    """A part of other kernels, which allocates nothing. Called from Python, it runs as it is written."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS, _nrt=False, forceinline=True)(function))


def _cached(function: Function, allocates: bool) -> Function:
    with global_compiler_lock:  # two threads may be importing kernels
        compiled = numba.njit(**_OPTIONS, _nrt=allocates)(function)
    compiled._cache = _Cache(function, allocates)
    return cast(Function, compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own looks only at a kernel's file, so after an upgrade it would run the old code of what it calls."""

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        super().__init__(function)
        self._cache_file._version = numba.__version__, _digest_of_sources()
        self._allocates = allocates

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load without setting up the compiler, which takes longer than a small file's whole run."""
        if self._allocates:
            rtsys.initialize(context)
        return self._load_overload(signature, context)


@cache
def _digest_of_sources() -> str:
    """Of the folders from which a kernel can take code or constants."""
    package = Path(__file__).parents[1]
    sources = sorted(path for folder in ("core", "stream") for path in (package / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
