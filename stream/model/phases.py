"""Whether the graph has entered a new phase: a sliding thresholded rank, held against what is usual for this stream."""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.changes.detection import Changes, Past
from graphtide.core.changes.history import DATING
from graphtide.core.changes.rank import Difference, difference
from graphtide.core.changes.series import block_tables
from graphtide.core.communities.model import count_of
from graphtide.core.communities.network import TINY
from graphtide.core.graph import NOWHERE, per_node
from graphtide.stream.model.membership import SPANS
from graphtide.stream.model.quantiles import Recent, quantile, with_value

BLOCKS = 24  # in a table; more communities than this share blocks
LEAST_STRENGTH = 1.7  # times the noise edge
SHORTEST_PHASE = 32.0  # ties a node, in the burstiest streams
UNUSUAL = 2.0  # times the strength that is usual for the stream, which a phase change must have


class Blocks(NamedTuple):
    """A division of the nodes, with NOWHERE for everyone else."""

    labels: Nodes
    fixed: Bools  # by block, NOWHERE last: whether it came or went

    @classmethod
    def of_communities(cls, labels: Nodes) -> "Blocks":
        count = count_of(labels)
        blocks = per_node(np.arange(count, dtype=np.int32) % BLOCKS, labels, NOWHERE)
        return cls(blocks, np.zeros(min(count, BLOCKS) + 1, np.bool_))

    @classmethod
    def of_paths(cls, changed: Bools, before: Nodes, after: Nodes) -> "Blocks":
        """Zoom in: a block holds the changed nodes that went from one community to one other, or those they met."""
        paths = (before.astype(np.int64) + 1) << 32 | after + 1
        is_near = np.isin(after, after[changed & (after != NOWHERE)]) & (before != NOWHERE)
        kinds, path_of, sizes = np.unique(paths[changed | is_near], return_inverse=True, return_counts=True)
        largest = np.argsort(-sizes, kind="stable")[:BLOCKS]
        largest = largest[sizes[largest] * BLOCKS >= sizes.max()]
        block_of_path = np.full(kinds.size, NOWHERE, np.int32)
        block_of_path[largest] = np.arange(largest.size)
        labels = np.full(before.size, NOWHERE, np.int32)
        labels[changed | is_near] = block_of_path[path_of]
        return cls(labels, np.append((kinds[largest] >> 32 == 0) | (kinds[largest] & 0xFFFFFFFF == 0), False))

    def tables(self, past: Past, length: int) -> Floats:
        return block_tables(past.segments[:length], self.labels, self.fixed.size - 1)


class Finding(NamedTuple):
    blocks: Blocks
    difference: Difference
    strength: float
    threshold: float

    @property
    def standing(self) -> float:
        return self.strength / self.threshold

    def nodes(self) -> Nodes:
        """Those of the blocks that carry the difference."""
        blame = (self.difference.scores[:-1] ** 2).sum(axis=1)
        return np.flatnonzero(per_node(8 * blame >= blame.max(), self.blocks.labels, False)).astype(np.int32)


class LocalChange(NamedTuple):
    blocks: Blocks
    first_window: int


class Detector(NamedTuple):
    """The recent strengths of the two comparisons."""

    overall: Recent = ()
    local: Recent = ()  # 0 where no node changed
    pending: LocalChange | None = None  # found so early that its strength may still grow

    @property
    def burstiness(self) -> float:
        """From about a third, where events are independent, to 1, where the graph often differs by the noise edge."""
        return min(quantile(self.overall, 0.75), 1.0) if len(self.local) >= DATING else 1.0

    def of(self, wanted: Bools) -> "Detector":
        if not self.pending:
            return self
        labels, fixed = self.pending.blocks
        return self._replace(pending=self.pending._replace(blocks=Blocks(labels[wanted[: labels.size]], fixed)))

    def thresholds(self, sensitivity: float) -> tuple[float, float]:
        usual = quantile(self.overall, 0.75), quantile(self.local, 0.5)
        overall, local = (max(LEAST_STRENGTH, UNUSUAL * each) / math.sqrt(sensitivity) for each in usual)
        return overall, local


class Verdict(NamedTuple):
    strongest: Finding | None = None
    is_change: bool = False


class Comparison(NamedTuple):
    past: Past
    length: int  # segments in this phase
    contrast: float
    tie_per_node: float  # as a weight

    def ties_per_node(self, segments: slice) -> float:
        return sum(segment.weight for segment in self.past.segments[segments]) / (self.tie_per_node + TINY)

    def overall(self, labels: Nodes, spans: list[int], threshold: float) -> Finding | None:
        """Of the newest segments with the rest of the phase, in the communities as they were."""
        if not (count_of(labels) and (spans := [span for span in spans if 2 * span <= self.length])):
            return None
        blocks = Blocks.of_communities(labels)
        tables = blocks.tables(self.past, min(self.length, spans[-1] + 3 * DATING))
        tables[:, :, -1] = tables[:, -1] = 0  # hubs and passers-by come and go
        found = (
            difference(tables[: span + 3 * DATING], span, self.past.dispersion, self.contrast, blocks.fixed)
            for span in spans
        )
        strongest = max(found, key=lambda each: each.strength)
        return Finding(blocks, strongest, strongest.strength, threshold)

    def local(self, change: LocalChange, threshold: float) -> Finding | None:
        span = sum(segment.first_window >= change.first_window for segment in self.past.segments)
        if not 0 < span < self.length:
            return None
        added = self.past.spans.size - change.blocks.labels.size
        blocks = change.blocks._replace(labels=np.pad(change.blocks.labels, (0, added), constant_values=NOWHERE))
        tables = blocks.tables(self.past, min(self.length, span + 3 * DATING))
        found = difference(tables, span, self.past.dispersion, self.contrast, blocks.fixed)
        # The change chose these blocks, so more of them mean more change, not more noise. A merge has about four.
        return Finding(blocks, found, found.strength * math.sqrt(blocks.fixed.size / 4), threshold)

    def change_in(self, before: Nodes, after: Nodes, changes: Changes) -> LocalChange | None:
        """Around the nodes that have just been found to change, at the moment when most of them did."""
        if not (changed := (changes.span > 0) & (changes.span < self.length)).any():
            return None
        first = self.past.segments[int(np.bincount(changes.span[changed]).argmax()) - 1]
        return LocalChange(Blocks.of_paths(changed, before, after), first.first_window)


def judge(
    detector: Detector,
    comparison: Comparison,
    spans: list[int],
    before: Nodes,
    after: Nodes,
    changes: Changes,
    sensitivity: float,
) -> tuple[Detector, Verdict]:
    thresholds = detector.thresholds(sensitivity)
    overall = comparison.overall(before, spans, thresholds[0])
    fresh = comparison.change_in(before, after, changes)
    local, earlier = (each and comparison.local(each, thresholds[1]) for each in (fresh, detector.pending))
    growing = [
        (finding.strength, change)
        for finding, change in ((local, fresh), (earlier, detector.pending))
        if finding and comparison.ties_per_node(slice(finding.difference.span)) < SPANS[0]
    ]
    learned = Detector(
        with_value(detector.overall, overall.strength) if overall else detector.overall,
        with_value(detector.local, local.strength if local else 0.0) if spans else detector.local,
        max(growing, key=itemgetter(0))[1] if growing else None,
    )
    if not (strongest := max(filter(None, (overall, local, earlier)), key=lambda each: each.standing, default=None)):
        return learned, Verdict()
    # A phase that has only just begun is a poor reference, and its change may still be going on.
    lasted = comparison.ties_per_node(slice(strongest.difference.span, comparison.length))
    is_settled = comparison.length - strongest.difference.span > 1 and lasted >= SHORTEST_PHASE * detector.burstiness
    return learned, Verdict(strongest, strongest.standing > 1 and is_settled and len(comparison.past.segments) > DATING)
