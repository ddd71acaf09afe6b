"""What is usual for this stream."""

import statistics
from dataclasses import dataclass, field

from river.stats import RollingQuantile

from graphtide.core.arrays import Floats

WINDOWS = 48


@dataclass
class Habit:
    """A running quantile of one figure over the last windows. The values are the state, so that it can be stored."""

    quantile: float
    values: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._running = RollingQuantile(self.quantile, WINDOWS)
        for value in self.values:
            self._running.update(value)

    def learn(self, value: float) -> None:
        self.values = [*self.values[1 - WINDOWS :], float(value)]
        self._running.update(value)

    def level(self, least: float) -> float:
        return max(self._running.get() or least, least)


def median(values: Floats) -> float:
    """NumPy's own takes ten times as long on a few values."""
    return statistics.median(values.tolist())  # type: ignore[no-any-return]
