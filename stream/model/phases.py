"""Whether the graph has entered a new phase: a sliding thresholded rank, held against what is usual for this stream."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.changes.detection import Changes, Past
from graphtide.core.changes.history import DATING
from graphtide.core.changes.rank import Difference, difference
from graphtide.core.changes.series import block_tables
from graphtide.core.communities.model import TINY, count_of
from graphtide.core.graph import NOWHERE, per_node
from graphtide.stream.model.quantiles import Recent, quantile, with_value

BLOCKS = 24  # in a table; more communities than this share blocks
LEAST_STRENGTH = 1.5  # times the noise edge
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


class Detector(NamedTuple):
    """The recent strengths of the two comparisons."""

    overall: Recent = ()
    local: Recent = ()  # 0 where no node changed

    @property
    def burstiness(self) -> float:
        """From about a third, where events are independent, to 1, where the graph often differs by the noise edge."""
        return min(quantile(self.overall, 0.75), 1.0) if len(self.overall) >= DATING else 1.0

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

    def local(self, before: Nodes, after: Nodes, changes: Changes, threshold: float) -> Finding | None:
        """Around the nodes that have just been found to change, at the moment when most of them did."""
        if not (changed := (changes.span > 0) & (changes.span < self.length)).any():
            return None
        span, blocks = int(np.bincount(changes.span[changed]).argmax()), Blocks.of_paths(changed, before, after)
        tables = blocks.tables(self.past, min(self.length, span + 3 * DATING))
        found = difference(tables, span, self.past.dispersion, self.contrast, blocks.fixed)
        # The change chose these blocks, so more of them mean more change, not more noise. A merge has about four.
        return Finding(blocks, found, found.strength * math.sqrt(blocks.fixed.size / 4), threshold)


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
    local = comparison.local(before, after, changes, thresholds[1])
    learned = Detector(
        with_value(detector.overall, overall.strength) if overall else detector.overall,
        with_value(detector.local, local.strength if local else 0.0) if spans else detector.local,
    )
    if not (strongest := max(filter(None, (overall, local)), key=lambda each: each.standing, default=None)):
        return learned, Verdict()
    # A phase that has only just begun is a poor reference, and its change may still be going on.
    reference = comparison.past.segments[strongest.difference.span : comparison.length]
    lasted = sum(segment.weight for segment in reference) / (comparison.tie_per_node + TINY)
    is_settled = len(reference) > 1 and lasted >= SHORTEST_PHASE * detector.burstiness
    return learned, Verdict(strongest, strongest.standing > 1 and is_settled and len(comparison.past.segments) > DATING)
