"""A second thread for independent work. How that is divided never depends on the machine."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from graphtide.core.arrays import Ints

Result = TypeVar("Result")

WORTHWHILE = 300_000  # ties, below which waking a thread costs more than it saves


@cache
def _helper() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "graphtide")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helper.cache_clear)  # a child has none of its parent's threads


@contextmanager
def beside(work: Callable[[], Result], is_worthwhile: bool) -> Iterator[Callable[[], Result]]:
    """Work that shares nothing with the body of the `with`, in which its result must be asked for once."""
    if not is_worthwhile:
        yield work
        return
    future = _helper().submit(work)
    try:
        yield lambda: work() if future.cancel() else future.result()
    finally:
        if not future.cancel():
            future.exception()  # so that it touches nothing after a failure


def in_halves(work: Callable[[int, int], None], starts: Ints, ties: int) -> int:
    """Call `work(first, last)` over the rows that `starts` delimits, and return the row at which they were divided."""
    rows = starts.size - 1
    if ties < WORTHWHILE:
        work(0, rows)
        return rows
    middle = int(starts.searchsorted(starts[-1] // 2))
    second = _helper().submit(work, middle, rows)
    work(0, middle)
    if second.cancel():  # the other core was busy
        work(middle, rows)
    else:
        second.result()
    return middle
