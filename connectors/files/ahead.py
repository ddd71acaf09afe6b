"""Reading beside computing."""

import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


@contextmanager
def read_ahead(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """Decode the next chunk in a thread while the engine works on this one. Both release the GIL."""
    ready: queue.Queue[tuple[Item] | BaseException | None] = queue.Queue(1)
    unwanted = threading.Event()

    def read() -> None:
        try:
            for item in items:
                ready.put((item,))
                if unwanted.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    def take() -> Iterator[Item]:
        while (entry := ready.get()) is not None:
            if isinstance(entry, BaseException):
                raise entry
            yield entry[0]

    reader = threading.Thread(target=read, name="reader", daemon=True)
    reader.start()
    try:
        yield take()
    finally:
        unwanted.set()
        while reader.is_alive():  # it must be out of polars, and done with its files, before they are removed
            if not ready.empty():
                ready.get()
            reader.join(0.01)
