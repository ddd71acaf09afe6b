"""A second thread for kernels whose rows are independent. How they are divided never depends on the machine."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from graphtide.core.arrays import Ints

WORTHWHILE = 300_000  # ties, below which waking a thread costs more than it saves


@cache
def _helper() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "graphtide")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helper.cache_clear)  # a child has none of its parent's threads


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
