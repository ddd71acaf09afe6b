"""Tracks communities and phase changes in a stream of edge events.

`track` takes a whole table, file or series of graphs. `Tracker` takes a stream, one batch at a time.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphtide.analysis import analyze
    from graphtide.core.errors import InputError
    from graphtide.result import Result
    from graphtide.stream import events
    from graphtide.stream.events import Event
    from graphtide.tracker import Tracker
    from graphtide.tracking import track

    __version__: str

__all__ = ["Event", "InputError", "Result", "Tracker", "__version__", "analyze", "events", "track"]

# Loaded on first use, so that `graphtide --help` waits for neither polars nor numba.
_HOMES = {
    "Event": "stream.events",
    "InputError": "core.errors",
    "Result": "result",
    "Tracker": "tracker",
    "analyze": "analysis",
    "track": "tracking",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name == "events":
            return import_module(f"{__name__}.stream.events")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
