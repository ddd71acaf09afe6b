"""The ways in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that heartbeats and metrics never wait."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def tight(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references: that is most of the cost of a short row."""
    return cast(Function, numba.njit(**_OPTIONS, _nrt=False)(function))


@kernel
def warm_up() -> None:
    """Do nothing. The first kernel to be called pays for numba's own set-up, which can overlap other waiting."""
