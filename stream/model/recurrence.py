"""Recognises a structure that comes back, such as each lunch or each weekend."""

from dataclasses import dataclass, field

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.boundaries.evidence import TINY, cohesion_gain
from graphtide.core.changes.history import Series
from graphtide.core.compiled import tight
from graphtide.core.graph import NOWHERE, overlaps, totals
from graphtide.stream.model.doubt import Doubt
from graphtide.stream.model.memory import Memory
from graphtide.stream.model.partition import Change, Partition

PORTRAITS = 24  # two to a phase: its first window and its last
CLOSER = 0.6  # of the distance to the phase that just ended, within which an earlier one is the same structure
SWEEPING = 0.5  # distance per community from which a change is one of the whole graph
BETTER = 1.25  # times the fit of the present structure that an earlier one must have to be restored
DRIFT = 0.1  # of a community's members, which may differ without counting


@dataclass
class Portrait:
    phase: int
    labels: np.ndarray
    cohesion: float
    sweeping: bool = False  # whether the change that ended it took in much of the graph

    def over(self, nodes: int) -> Nodes:
        """The labels, with the nodes that came later in no community."""
        return np.concatenate((self.labels, np.full(nodes - self.labels.size, NOWHERE, np.int32)))


def _fit(memory: Memory, labels: Nodes) -> float:
    """What a partition gains on the newest window, in nats."""
    count = int(labels.max(initial=NOWHERE)) + 1
    series = memory.survey(labels, count, np.ones(labels.size, np.int32))
    return _newest_gain(series, totals(labels, count), memory.traffic[0]) / memory.dispersion


@tight
def _newest_gain(series: Series, size: Floats, traffic: float) -> float:
    gain = 0.0
    for label in range(size.size):
        total = series.total[label, 0]
        chance = total / traffic * (1 - 1 / max(size[label], 1.0))
        gain += cohesion_gain(total, series.inside[label, 0] / (total + TINY), chance)
    return gain


def distance(first: Portrait, second: Portrait) -> float:
    """Roughly, how many communities of either have no counterpart in the other."""
    one, other = (side.over(max(first.labels.size, second.labels.size)) for side in (first, second))
    sizes = [totals(labels, int(labels.max(initial=NOWHERE)) + 1) for labels in (one, other)]
    *ends, shared = overlaps(one, other)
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

    def recognise(self, memory: Memory, ended: Portrait, begun: Portrait) -> int | None:
        """The earlier phase that `begun` repeats, if any. Both portraits are then kept."""
        earlier = [portrait for portrait in self.portraits if portrait.phase != ended.phase]
        step = distance(ended, begun)
        ended.sweeping = step > SWEEPING * (int(ended.labels.max(initial=NOWHERE)) + 1)
        self.portraits = [*self.portraits, ended, begun][-PORTRAITS:]
        if not earlier:
            return None
        nearest, phase = min((distance(portrait, begun), portrait.phase) for portrait in earlier)
        if nearest < CLOSER * step:
            return phase
        if not ended.sweeping:
            return None
        # After a sweeping change the first boundaries are rough, so ask instead which structure explains the ties.
        was, now = (_fit(memory, side.over(begun.labels.size)) for side in (ended, begun))
        best, phase = max((_fit(memory, portrait.over(begun.labels.size)), portrait.phase) for portrait in earlier)
        return phase if now > BETTER * was and now - best < CLOSER * (now - was) else None

    def restore(self, partition: Partition, doubt: Doubt) -> None:
        """Go back to an earlier structure that fits the newest window far better than the present one.

        A boundary that is already known has no cost to pay, so this takes one window where a search would take several.
        """
        memory = partition.memory
        known = [portrait.over(partition.labels.size) for portrait in self.portraits if portrait.sweeping]
        if not known or not memory.traffic[0]:
            return
        fits = [_fit(memory, labels) for labels in known]
        if max(fits) > BETTER * _fit(memory, partition.labels) + 2 * doubt.bar:
            labels = known[int(np.argmax(fits))]
            partition.release(np.ones(partition.count, np.bool_))
            partition.found(labels, np.ones(labels.max() + 1, np.bool_), np.ones(labels.max() + 1, np.int64))
            partition.shorten(np.ones(labels.size, np.int32))
            partition.look_again()
            partition.restored = True
            partition.changes.append(Change(np.flatnonzero(labels != NOWHERE).astype(np.int32), 1))

    def renumber(self, new_number: Nodes) -> None:
        for portrait in self.portraits:
            portrait.labels = portrait.labels[new_number[: portrait.labels.size] != NOWHERE]
