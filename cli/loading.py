"""Importing and compiling the engine, which are most of a short run."""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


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
