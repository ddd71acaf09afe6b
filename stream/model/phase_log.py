"""The phases so far, by which a structure that comes back, such as each lunch or weekend, is recognised."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Nodes
from graphtide.core.changes.history import Segments
from graphtide.core.changes.series import flows
from graphtide.core.communities.model import count_of
from graphtide.core.communities.network import TINY
from graphtide.core.graph import NOWHERE, overlaps, totals

PAST_PARTITIONS = 24  # two to a phase: as it began and as it ended
CLOSER = 0.6  # of the distance to the phase that just ended, within which an earlier one is the same structure
DRIFT = 0.1  # of a community's members, which may differ without counting


class PastPartition(NamedTuple):
    phase: int
    labels: Nodes  # of the nodes that were known then
    cohesion: float

    @classmethod
    def of(cls, phase: int, labels: Nodes, segments: Segments) -> "PastPartition":
        series = flows(segments, labels, count_of(labels))
        return cls(phase, labels, float(series.inside.sum() / (series.volume.sum() + TINY)))


class PhaseLog(NamedTuple):
    number: int = 1
    started_at: int = 0
    first_window: int = 0
    partitions: tuple[PastPartition, ...] = ()

    def repeated(self, ended: PastPartition, begun: PastPartition) -> int | None:
        """The earlier phase that `begun` repeats, if any."""
        earlier = [(_distance(each, begun), each.phase) for each in self.partitions if each.phase != ended.phase]
        return min(earlier)[1] if earlier and min(earlier)[0] < CLOSER * _distance(ended, begun) else None

    def turned(self, ended: PastPartition, begun: PastPartition, start: int, first_window: int) -> "PhaseLog":
        return PhaseLog(self.number + 1, start, first_window, (*self.partitions, ended, begun)[-PAST_PARTITIONS:])

    def of(self, wanted: Bools) -> "PhaseLog":
        kept = (each._replace(labels=each.labels[wanted[: each.labels.size]]) for each in self.partitions)
        return self._replace(partitions=tuple(kept))


def phase_name(number: int) -> str:
    return f"p{number}"


def _distance(first: PastPartition, second: PastPartition) -> float:
    """Roughly, how many communities of either have no counterpart in the other."""
    nodes = max(first.labels.size, second.labels.size)
    one, other = (
        np.pad(side.labels, (0, nodes - side.labels.size), constant_values=NOWHERE) for side in (first, second)
    )
    sizes = [totals(labels, count_of(labels)) for labels in (one, other)]
    *ends, shared = overlaps(one, other)
    likeness, unmatched = 2 * shared / (sizes[0][ends[0]] + sizes[1][ends[1]]), 0.0
    for size, end in zip(sizes, ends, strict=True):
        best = np.zeros(size.size)
        np.maximum.at(best, end, likeness)
        unmatched += np.maximum(1 - DRIFT - best, 0)[size > 0].sum()
    loosened = max(abs(first.cohesion - second.cohesion) - DRIFT / 2, 0)
    return float(unmatched + loosened * (sizes[0].size + sizes[1].size))
