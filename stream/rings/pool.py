"""Windows pooled into steps, so that the length of a window does not decide what counts as dealing again."""

from dataclasses import dataclass, field

import numpy as np

from graphtide.core.pairs import NO_PAIRS, Pairs, ends

TIES_PER_NODE = 2.0  # fill a step: each node has then met about four others
DAY = 86_400_000_000  # ends a step that is not full, since people repeat themselves by the day
LONGEST_WAIT = 3 * DAY  # for a step to reach half the usual size, so that a weekend is not a step


@dataclass
class WindowPool:
    parts: list[Pairs] = field(default_factory=list)
    start: int = 0
    due: int = 0  # pairs that must still come before the step can be full

    def add(self, pairs: Pairs, start: int, end: int, usual_size: float) -> Pairs | None:
        """The step that this window completes, if any. It began at `self.start`."""
        if not self.parts:
            self.start, self.due = start, 0
        self.parts.append(pairs)
        self.due -= pairs.keys.size
        if self.due > 0 and end - self.start < DAY:
            return None
        pooled = self.pooled()
        if end - self.start < DAY or (2 * pooled.keys.size < usual_size and end - self.start < LONGEST_WAIT):
            low, high = ends(pooled.keys)  # type: ignore[arg-type]
            is_active = np.zeros(np.max(high) + 1, np.bool_)
            is_active[low] = is_active[high] = True
            ties = 1 + np.count_nonzero(np.diff(pooled.keys >> 1))
            self.due = int(TIES_PER_NODE * np.count_nonzero(is_active)) - int(ties)
            if self.due > 0:
                self.parts = [pooled]
                return None
        self.parts = []
        return pooled

    def pooled(self) -> Pairs:
        """The parts are added in order, so the sums do not depend on when this is called."""
        if len(self.parts) < 2:
            return self.parts[0] if self.parts else NO_PAIRS
        keys, counts, amounts = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        keys, places = np.unique(keys, return_inverse=True)
        return Pairs(keys, np.bincount(places, counts).astype(np.int64), np.bincount(places, amounts).astype(float))
