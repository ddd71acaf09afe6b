"""Windows pooled into steps, so that the length of a window does not decide what counts as dealing again."""

from dataclasses import dataclass, field

import numpy as np

from graphtide.core.pairs import Pairs, RunningSum, mark_ends, node_bound

TIES_PER_NODE = 2.0  # fill a step: each node has then met about four others
DAY = 86_400_000_000  # ends a step that is not full, since people repeat themselves by the day
LONGEST_WAIT = 3 * DAY  # for a step to reach half the usual size, so that a weekend is not a step


@dataclass
class WindowPool:
    pairs: RunningSum = field(default_factory=RunningSum)
    start: int = 0
    due: int = 0  # pairs that must still come before the step can be full

    def add(self, pairs: Pairs, start: int, end: int, usual_size: float) -> Pairs | None:
        """The step that this window completes, if any. It began at `self.start`."""
        if not self.pairs.size:
            self.start, self.due = start, 0
        self.pairs = self.pairs.plus(pairs)
        self.due -= pairs.keys.size
        if self.due > 0 and end - self.start < DAY:
            return None
        pooled = self.pairs.total()
        if end - self.start < DAY or (2 * pooled.keys.size < usual_size and end - self.start < LONGEST_WAIT):
            is_active = np.zeros(node_bound(pooled.keys), np.bool_)
            ties = mark_ends(pooled.keys, is_active)
            self.due = int(TIES_PER_NODE * np.count_nonzero(is_active)) - ties
            if self.due > 0:
                return None
        self.pairs = RunningSum()
        return pooled
