"""Recognises a structure that comes back, such as each lunch or each weekend."""

from dataclasses import dataclass, field

import numpy as np

from graphtide.core.arrays import Nodes
from graphtide.core.graph import NOWHERE, totals

PORTRAITS = 24  # two to a phase: its first window and its last
CLOSER = 0.6  # of the distance to the phase that just ended, within which an earlier one is the same structure
DRIFT = 0.1  # of a community's members, which may differ without counting


@dataclass
class Portrait:
    phase: int
    labels: np.ndarray
    cohesion: float


def distance(first: Portrait, second: Portrait) -> float:
    """Roughly, how many communities of either have no counterpart in the other."""
    one, other = (
        np.pad(side.labels, (0, max(first.labels.size, second.labels.size) - side.labels.size), constant_values=NOWHERE)
        for side in (first, second)
    )
    sizes = [totals(labels, int(labels.max(initial=NOWHERE)) + 1) for labels in (one, other)]
    both = (one != NOWHERE) & (other != NOWHERE)
    pairs, shared = np.unique(one[both].astype(np.int64) << 32 | other[both], return_counts=True)
    ends = pairs >> 32, pairs & 0xFFFFFFFF
    likeness = 2 * shared / (sizes[0][ends[0]] + sizes[1][ends[1]])
    unmatched = 0.0
    for size, end in zip(sizes, ends, strict=True):
        best = np.zeros(size.size)
        np.maximum.at(best, end, likeness)
        unmatched += np.maximum(1 - DRIFT - best, 0)[size > 0].sum()
    loosened = max(abs(first.cohesion - second.cohesion) - DRIFT / 2, 0)
    return float(unmatched + loosened * (sizes[0].size + sizes[1].size))


@dataclass
class Gallery:
    portraits: list[Portrait] = field(default_factory=list)

    def recognise(self, ended: Portrait, begun: Portrait) -> int | None:
        """The earlier phase that `begun` repeats, if any. Both portraits are then kept."""
        earlier = [portrait for portrait in self.portraits if portrait.phase != ended.phase]
        self.portraits = [*self.portraits, ended, begun][-PORTRAITS:]
        if not earlier:
            return None
        nearest, phase = min((distance(portrait, begun), portrait.phase) for portrait in earlier)
        return phase if nearest < CLOSER * distance(ended, begun) else None

    def renumber(self, new_number: Nodes) -> None:
        for portrait in self.portraits:
            portrait.labels = portrait.labels[new_number[: portrait.labels.size] != NOWHERE]
