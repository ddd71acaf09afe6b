"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that heartbeats and metrics never wait."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
