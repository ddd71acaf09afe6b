"""The memory of the current phase: every node's recent ties, and how far back they still speak for it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.boundaries.evidence import LEAST_DISPERSION, Evidence
from graphtide.core.changes import history
from graphtide.core.changes.history import History, Series
from graphtide.core.changes.snapshot import pair_up, tame, temper
from graphtide.core.graph import NOWHERE, Graph, totals
from graphtide.stream.model.snapshots import Edges

ENOUGH_TIES = 40  # distinct ties per member, beyond which older windows add cost and no certainty
SHORTEST = 5  # windows that are kept however thick they are, to compare the next one with
USUAL_OVER = 16  # windows over which a node's usual share is averaged


def _empty(dtype: type) -> Callable[[], np.ndarray]:
    return lambda: np.empty(0, dtype)


@dataclass
class NodeState:
    """One entry a node."""

    home: np.ndarray = field(default_factory=_empty(np.int32))  # the label of its community
    kept: np.ndarray = field(default_factory=_empty(np.int32))  # windows of its ties that are stored
    reach: np.ndarray = field(default_factory=_empty(np.int32))  # of those, the windows since it last changed
    known: np.ndarray = field(default_factory=_empty(np.int32))  # windows since it was first seen
    usual: np.ndarray = field(default_factory=_empty(np.float64))  # share of a window's weight
    owed: np.ndarray = field(default_factory=_empty(np.float32))  # observations expected of it since it was last heard
    lean: np.ndarray = field(default_factory=_empty(np.bool_))  # its side in its community's best bisection

    def grow(self, count: int, windows: int) -> None:
        """Add newcomers, who have been silent for all the `windows` so far."""
        added = count - self.home.size
        if added:
            for column in fields(self):
                values = getattr(self, column.name)
                setattr(self, column.name, np.append(values, np.zeros(added, values.dtype)))
            self.home[-added:] = NOWHERE
            self.kept[-added:] = self.reach[-added:] = windows

    def keep(self, wanted: Bools) -> None:
        for column in fields(self):
            setattr(self, column.name, getattr(self, column.name)[wanted])


@dataclass
class Memory:
    nodes: NodeState = field(default_factory=NodeState)
    ties: list[np.ndarray] = field(default_factory=lambda: list(history.empty_history()))
    traffic: list[float] = field(default_factory=list)  # each window's weight, newest first
    softened: list[float] = field(default_factory=list)
    tick: int = 0  # windows seen
    population: int = 0  # nodes with a stored tie
    # Of the newest window:
    active: int = 0  # nodes
    tie_ends: int = 0
    dispersion: float = 1.0  # the weight of one observation

    @property
    def history(self) -> History:
        return History(*self.ties)

    @property
    def graph(self) -> Graph:
        """All stored ties, a pair repeated for each window that holds it."""
        return Graph(*self.ties[:3])

    @property
    def length(self) -> int:
        return len(self.traffic)

    @property
    def exposure(self) -> Floats:
        """The softened weight of the last 0, 1, 2 and more windows."""
        return np.cumsum([0.0, *self.softened])

    def traffic_within(self, spans: Ints | Floats) -> Floats:
        """A row of `traffic` for each span, with zeros beyond it."""
        return np.array(self.traffic) * (np.arange(self.length) < spans[:, None])  # type: ignore[no-any-return]

    def remembered(self) -> Bools:
        starts = self.ties[0]
        return starts[1:] > starts[:-1]

    def absorb(self, edges: Edges, node_count: int, longest: int) -> tuple[Graph, Floats]:
        """Take in a window. Returns its snapshot and each node's share of it."""
        nodes = self.nodes
        nodes.grow(node_count, self.length)
        sources, targets, weights = edges
        snapshot, shares = temper(pair_up(sources, targets, tame(weights), node_count), nodes.usual)
        nodes.reach = np.minimum(nodes.reach + 1, longest)
        # After a change the windows before it stay for a while, to date it against.
        nodes.kept = np.minimum(np.maximum(nodes.kept, np.minimum(nodes.kept + 1, nodes.reach + SHORTEST)), longest)
        self.ties = list(history.advance(self.history, snapshot, nodes.kept))
        self.traffic = [float(snapshot.weights.sum(dtype=np.float64)), *self.traffic[: longest - 1]]
        self.softened = [history.softened_total(snapshot.weights), *self.softened[: longest - 1]]
        self.population, self.active = int(np.count_nonzero(self.remembered())), int(np.count_nonzero(shares))
        typical = float(np.einsum("i,i", snapshot.weights, snapshot.weights, dtype=np.float64) + 1e-9) / (
            self.traffic[0] + 1e-9
        )
        self.dispersion = max(typical - self.traffic[0] / max(self.active, 1) ** 2, LEAST_DISPERSION * typical)
        self.tie_ends = snapshot.weights.size
        self.tick += 1
        return snapshot, shares

    def learn_shares(self, shares: Floats) -> None:
        nodes = self.nodes
        nodes.known = np.minimum(nodes.known + 1, USUAL_OVER)
        nodes.usual += (shares - nodes.usual) / nodes.known

    def recall(self, spans: Nodes) -> Evidence:
        return history.recall(self.history, spans, self.exposure, max(self.population, 1))

    def survey(self, labels: Nodes, count: int, spans: Nodes) -> Series:
        return history.survey(self.history, labels, count, spans, self.length)

    def shed(self, evidence: Evidence, count: int) -> None:
        """Let the oldest window go in each community that has ties enough without it."""
        nodes = self.nodes
        distinct, stored = np.diff(evidence.graph.starts), np.diff(self.graph.starts)
        # Rows that were not recalled have no count of distinct ties.
        degree = np.minimum(np.where(distinct > 0, distinct, stored * (nodes.home == NOWHERE)), 2.0 * ENOUGH_TIES)
        slots = nodes.home + 1
        thick = totals(slots, count + 1, degree) > ENOUGH_TIES * totals(slots, count + 1, np.sign(degree))
        if thick.any():
            longest = np.where(thick[slots], np.maximum(nodes.reach - 1, SHORTEST - 1), self.length + 1)
            nodes.reach = np.minimum(nodes.reach, longest, dtype=np.int32)
            nodes.kept = np.minimum(nodes.kept, longest, dtype=np.int32)

    def keep(self, wanted: Bools, new_number: Nodes) -> None:
        self.nodes.keep(wanted)
        self.ties = list(history.renumber(self.history, new_number))
