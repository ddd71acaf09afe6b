"""The phase detector: a sliding thresholded rank, held against what is usual for this stream."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Nodes
from graphtide.core.changes.history import cross_table
from graphtide.core.changes.rank import Difference, strongest_difference
from graphtide.core.graph import NOWHERE, per_node
from graphtide.stream.model.habit import Habit
from graphtide.stream.model.partition import Partition

CELLS = 24  # blocks in a table; more communities than this share blocks
SAMPLE = 10_000  # nodes whose ties fill the whole-graph table
LATEST = 3  # windows, at most, that are compared across the whole graph
REFERENCE = 8  # earlier windows that they are compared with
MOVED = 0.01  # share of members that must have moved for the new blocks to be tried as well as the old
LEAST_THRESHOLD = 2.4  # times the noise edge
FENCE = 1.5  # interquartile ranges of the usual strength, above its upper quartile (Tukey)
LEAST_FENCE = 0.3  # of that quartile
LEARNING = 4  # comparisons that are made before any counts as unusual
SHORTEST_PHASE = 3
ECLIPSE = 1.5  # times the strength of the last change, from which another counts however soon it comes
EPISODE = 8  # windows within which more of the same change is not a new one
SAME_WAY = 0.5  # the cosine between two differences from which they are the same change


@dataclass
class Blocks:
    """A division of the nodes for comparing windows. The last block holds everyone else."""

    cells: np.ndarray  # each node's block
    fixed: np.ndarray  # the blocks that came or went
    whole_graph: bool

    def compare(self, partition: Partition, spans: range, length: int) -> Difference | None:
        memory, rest = partition.memory, self.fixed.size - 1
        cells = self.cells
        if newcomers := partition.labels.size - cells.size:
            cells = np.append(cells, np.full(newcomers, rest, np.int32))
        rows = (cells < rest).nonzero()[0].astype(np.int32)
        if self.whole_graph:
            tables = cross_table(memory.history, cells, rest + 1, length, rows[:: 1 + rows.size // SAMPLE].copy())
            tables[:, :, rest] = 0  # hubs and passers-by come and go
        else:
            tables = cross_table(memory.history, cells, rest + 1, length, rows)
            tables[:, rest, :] = tables[:, :, rest]
            tables[:, rest, rest] = np.maximum(memory.traffic[:length] - tables.sum(axis=(1, 2)), 0)
        if not np.count_nonzero(tables[spans[-1] :]):
            return None
        return strongest_difference(tables, spans, memory.dispersion, partition.regions.contrast(), self.fixed)


class Finding(NamedTuple):
    difference: Difference
    blocks: Blocks
    length: int  # windows compared, on both sides of the change

    def nodes(self) -> Nodes:
        """The nodes of the blocks that carry the difference."""
        blame = (self.difference.scores[:-1] ** 2).sum(axis=1)
        return np.flatnonzero(np.append(blame >= blame.max() / 8, False)[self.blocks.cells]).astype(np.int32)


class Verdict(NamedTuple):
    strength: float
    threshold: float
    change: Finding | None = None


@dataclass
class Episode:
    """The last change, for as long as it may still be going on."""

    blocks: Blocks
    scores: np.ndarray
    strength: float
    calm: int = 0  # windows since it was last seen

    def explains(self, finding: Finding, partition: Partition) -> bool:
        """Whether the finding is on the same nodes, whose blocks are moving further the same way."""
        nodes, span = finding.nodes(), finding.difference.span
        old = Finding(Difference(span, np.empty(0), self.scores, self.strength), self.blocks, 0).nodes()
        again = self.blocks.compare(partition, range(span, span + 1), finding.length)
        if again is None or 2 * np.count_nonzero(np.isin(nodes, old)) <= nodes.size:
            return False
        return bool(
            (again.scores * self.scores).sum() > SAME_WAY * np.linalg.norm(again.scores) * np.linalg.norm(self.scores)
        )


@dataclass
class Detector:
    low: Habit = field(default_factory=lambda: Habit(0.25))
    high: Habit = field(default_factory=lambda: Habit(0.75))
    windows: int = 0  # of this phase
    episode: Episode | None = None

    def threshold(self, sensitivity: float) -> float:
        high = self.high.level(0.0)
        fence = high + max(FENCE * (high - self.low.level(0.0)), LEAST_FENCE * high)
        return float(max(LEAST_THRESHOLD, fence) / sensitivity**0.5)

    def judge(self, partition: Partition, before: Nodes, sensitivity: float) -> Verdict:
        """`before` are the labels as they stood before this window."""
        self.windows += 1
        if self.episode:
            self.episode.calm += 1
            self.episode = self.episode if self.episode.calm <= EPISODE else None
        threshold, watched = self.threshold(sensitivity), len(self.low.values) >= LEARNING
        if partition.restored:
            threshold = min(threshold, LEAST_THRESHOLD)  # a known structure that fits far better is no usual drift
        findings = self._findings(partition, before)
        for finding in findings:
            strength, span = finding.difference.strength, finding.difference.span
            unusual = watched and strength > threshold
            if unusual and self.episode and self.episode.explains(finding, partition):
                self.episode.calm = 0
                continue
            self.low.learn(strength)
            self.high.learn(strength)
            too_soon = (
                self.windows - span < SHORTEST_PHASE and self.episode and strength < ECLIPSE * self.episode.strength
            )
            if unusual and not too_soon:
                self.windows, self.episode = span, Episode(finding.blocks, finding.difference.scores, strength)
                return Verdict(strength, threshold, finding)
            break
        return Verdict(findings[0].difference.strength if findings else 0.0, threshold)

    def renumber(self, new_number: Nodes) -> None:
        if self.episode:
            cells = self.episode.blocks.cells
            self.episode.blocks.cells = cells[new_number[: cells.size] != NOWHERE]

    def _findings(self, partition: Partition, before: Nodes) -> list[Finding]:
        """Comparisons within this phase, strongest first."""
        memory, after = partition.memory, partition.labels
        stored = min(self.windows, memory.length)
        trials: list[tuple[Blocks, range, int]] = []
        moved = np.count_nonzero(before != after) > MOVED * np.count_nonzero(before != NOWHERE)
        length = min(stored, LATEST + REFERENCE, int(memory.nodes.kept.min()))
        for labels in (before, after) if moved else (before,):
            if length > 1 and (count := int(labels.max(initial=NOWHERE)) + 1):
                trials.append((_by_community(labels, count), range(1, min(LATEST, length // 2) + 1), length))
        if changes := [change for change in partition.changes if change.span < stored]:
            span = max(changes, key=lambda change: change.nodes.size).span
            nodes = np.unique(np.concatenate([change.nodes for change in changes]))
            length = min(span + REFERENCE, max(int(memory.nodes.kept[nodes].min()), span + 1), stored)
            trials.append((_by_path(nodes, before, after), range(span, span + 1), length))
        findings = [
            Finding(difference, blocks, length)
            for blocks, spans, length in trials
            if (difference := blocks.compare(partition, spans, length))
        ]
        return sorted(findings, key=lambda finding: -finding.difference.strength)


def _by_community(labels: Nodes, count: int) -> Blocks:
    rest = min(count, CELLS)
    cells = per_node(np.arange(count, dtype=np.int32) % CELLS, labels, rest)
    return Blocks(cells, np.zeros(rest + 1, np.bool_), whole_graph=True)


def _by_path(nodes: Nodes, before: Nodes, after: Nodes) -> Blocks:
    """Zoom in on `nodes`: each block holds those that went from one community to one other."""
    source, target = (side[nodes].astype(np.int64) + 1 for side in (before, after))
    paths, path_of, sizes = np.unique(source << 32 | target, return_inverse=True, return_counts=True)
    chosen = np.argsort(-sizes, kind="stable")[:CELLS]
    chosen = chosen[sizes[chosen] * 20 >= sizes.max()]
    cell_of_path = np.full(paths.size, chosen.size)
    cell_of_path[chosen] = np.arange(chosen.size)
    cells = np.full(before.size, chosen.size, np.int32)
    cells[nodes] = cell_of_path[path_of]
    comes_or_goes = (paths[chosen] >> 32 == 0) | (paths[chosen] & 0xFFFFFFFF == 0)
    return Blocks(cells, np.append(comes_or_goes, False), whole_graph=False)
