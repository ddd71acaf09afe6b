"""A second thread for kernels whose rows are independent. How they are divided never depends on the machine."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from graphtide.core.arrays import Ints

WORTHWHILE = 300_000  # ties, below which starting a thread costs more than it saves


def in_halves(work: Callable[[int, int], None], starts: Ints, ties: int) -> int:
    """Call `work(first, last)` over the rows that `starts` delimits, and return the row at which they were divided."""
    rows = starts.size - 1
    if ties < WORTHWHILE:
        work(0, rows)
        return rows
    middle = int(np.searchsorted(starts, starts[-1] // 2))
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(work, middle, rows)
        work(0, middle)
        second.result()
    return middle
