"""What is usual for this stream."""

from dataclasses import dataclass, field

from river.stats import RollingQuantile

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
