"""The phase detector: a sliding thresholded rank, held against what is usual for this stream."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Nodes
from graphtide.core.boundaries.evidence import TINY
from graphtide.core.changes.history import cross_table
from graphtide.core.changes.rank import Difference, difference
from graphtide.core.graph import NOWHERE, Graph
from graphtide.stream.model.habit import Habit
from graphtide.stream.model.memory import Memory
from graphtide.stream.model.partition import Change

CELLS = 24  # blocks in a table; more communities than this share blocks
SAMPLE = 20_000  # nodes whose ties fill the whole-graph table
REFERENCE = 8  # windows that the latest are compared with
LEAST_THRESHOLD = 1.5  # times the noise edge
OUT_OF_THE_ORDINARY = 2.0  # times the stream's usual strength
SHORTEST_PHASE = 3
EPISODE = 6  # windows within which more of the same change is not a new one
LEARNING = 3  # windows that the stream is watched before anything counts as unusual


class Finding(NamedTuple):
    """A comparison of the last `span` windows with those before."""

    span: int
    difference: Difference
    cells: Nodes

    @property
    def strength(self) -> float:
        return float(self.difference.spectrum[0])

    def nodes(self) -> Nodes:
        """The nodes of the blocks that carry the difference."""
        blame = self.difference.blame[:-1]
        return np.flatnonzero(np.append(blame >= blame.max() / 8, False)[self.cells]).astype(np.int32)


class Verdict(NamedTuple):
    strength: float
    threshold: float
    change: Finding | None


@dataclass
class Detector:
    strength: Habit = field(default_factory=lambda: Habit(0.7))
    began: int = 1  # the tick of the phase's first window
    stirred: int = 0  # the tick at which the last change was last seen going on
    tighter: bool = False
    stirred_nodes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))

    def threshold(self, sensitivity: float) -> float:
        return float(max(LEAST_THRESHOLD, OUT_OF_THE_ORDINARY * self.strength.level(0.0)) / sensitivity**0.5)

    def renumber(self, new_number: Nodes) -> None:
        self.stirred_nodes = new_number[self.stirred_nodes[new_number[self.stirred_nodes] != NOWHERE]]

    def judge(
        self, memory: Memory, snapshot: Graph, labels: tuple[Nodes, Nodes], changes: list[Change], sensitivity: float
    ) -> Verdict:
        """`labels` are the partitions before and after this window; `changes` those that the boundaries dated."""
        threshold = self.threshold(sensitivity)
        weights = snapshot.weights
        total, active = memory.traffic[0] + TINY, np.count_nonzero(np.diff(snapshot.starts)) + TINY
        squares = float(np.einsum("i,i->", weights, weights, dtype=np.float64)) / total
        dispersion = max(squares - total / active**2, 1e-3 * squares, TINY)
        findings = [
            *self._across_graph(memory, labels[0], dispersion),
            *self._at_changes(memory, labels, changes, dispersion),
        ]
        if not findings:
            return Verdict(0.0, threshold, None)
        best = max(findings, key=lambda finding: finding.strength)
        watched = len(self.strength.values) >= LEARNING
        self.strength.learn(best.strength)
        if best.strength <= threshold or not watched:
            return Verdict(best.strength, threshold, None)
        onset, nodes = memory.tick - best.span + 1, best.nodes()
        goes_on = memory.tick - self.stirred <= EPISODE and best.difference.tighter == self.tighter
        goes_on = goes_on and 2 * np.isin(nodes, self.stirred_nodes).sum() > nodes.size
        if goes_on or onset - self.began < SHORTEST_PHASE:
            self.stirred = memory.tick
            return Verdict(best.strength, threshold, None)
        self.began, self.stirred, self.tighter, self.stirred_nodes = onset, memory.tick, best.difference.tighter, nodes
        return Verdict(best.strength, threshold, best)

    def _across_graph(self, memory: Memory, labels: Nodes, dispersion: float) -> list[Finding]:
        """The newest window against the earlier ones of this phase, in the blocks that stood before it."""
        length = min(memory.tick - self.began + 1, REFERENCE + 1, memory.length)
        count = min(int(labels.max(initial=NOWHERE)) + 1, CELLS)
        if length < 2 or count == 0:
            return []
        cells = np.where(labels == NOWHERE, count, labels % count).astype(np.int32)
        members = np.flatnonzero(labels != NOWHERE).astype(np.int32)
        table = cross_table(memory.history, cells, count + 1, length, members[:: 1 + members.size // SAMPLE])
        # Ties to nodes in no community are left out: hubs and passers-by come and go.
        table[:, :, -1] = 0
        if not (table[0].any() and table[1:].any()):
            return []
        return [
            Finding(1, difference(table[0], table[1:].sum(axis=0), dispersion, np.zeros(count + 1, np.bool_)), cells)
        ]

    @staticmethod
    def _at_changes(
        memory: Memory, labels: tuple[Nodes, Nodes], changes: list[Change], dispersion: float
    ) -> list[Finding]:
        """Zoom in: each block holds the nodes that went from one community to one other."""
        if not changes:
            return []
        span = max(changes, key=lambda change: change.nodes.size).span
        nodes = np.unique(np.concatenate([change.nodes for change in changes]))
        before, after = (side[nodes].astype(np.int64) + 1 for side in labels)
        paths, path_of, sizes = np.unique(before << 32 | after, return_inverse=True, return_counts=True)
        chosen = np.argsort(-sizes, kind="stable")[:CELLS]
        chosen = chosen[sizes[chosen] * 20 >= sizes.max()]
        cell_of_path = np.full(paths.size, chosen.size)
        cell_of_path[chosen] = np.arange(chosen.size)
        cells = np.full(labels[0].size, chosen.size, np.int32)
        cells[nodes] = cell_of_path[path_of]
        length = min(span + REFERENCE, max(int(np.median(memory.nodes.kept[nodes])), span + 1), memory.length)
        table = cross_table(
            memory.history, cells, chosen.size + 1, length, np.flatnonzero(cells < chosen.size).astype(np.int32)
        )
        table[:, -1, :] = table[:, :, -1]
        table[:, -1, -1] = np.maximum(memory.traffic[:length] - table.sum(axis=(1, 2)), 0)
        comes_or_goes = np.append((paths[chosen] >> 32 == 0) | (paths[chosen] & 0xFFFFFFFF == 0), False)
        return [
            Finding(
                span, difference(table[:span].sum(axis=0), table[span:].sum(axis=0), dispersion, comes_or_goes), cells
            )
        ]
