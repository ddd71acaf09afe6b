"""Setting a process up for the engine, whose imports and compiling are most of a short run."""

import ctypes
import gc
import platform
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc gives each thread a heap, and what one of them frees is of no use to the others."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and no garbage, so the collector waits, and then leaves those objects alone."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def announcing_compilation(say: Callable[[str], None]) -> AbstractContextManager[Any]:
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        given = False

        def on_start(self, _: object) -> None:
            if not self.given:
                self.given = True
                say("First run: compiling for this machine, which can take a minute. Later runs skip this.")

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", Notice())  # type: ignore[no-any-return]
