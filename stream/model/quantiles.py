"""What is usual for a stream."""

from functools import lru_cache

from river.stats import RollingQuantile

RECENT = 48  # values that are kept: enough for quartiles, and few enough to follow a stream that changes its ways

Recent = tuple[float, ...]


def with_value(values: Recent, value: float) -> Recent:
    return (*values[1 - RECENT :], float(value))


@lru_cache(16)  # a step asks about the same values several times
def quantile(values: Recent, level: float) -> float:
    """0 if there are no values."""
    running = RollingQuantile(level, RECENT)
    for value in values:
        running.update(value)
    return running.get() or 0.0
