"""Importing the engine, which is most of a short run."""

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from types import ModuleType
from typing import Any


def load(module: str) -> ModuleType:
    """Import a module of the command line. Imports make many objects and no garbage, so the collector waits."""
    gc.disable()
    try:
        return import_module(f"graphtide.cli.{module}")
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
