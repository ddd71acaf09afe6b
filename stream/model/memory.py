"""The memory of the current phase: every node's recent ties, and how far back they still speak for it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from itertools import accumulate

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.boundaries.evidence import LEAST_DISPERSION, Evidence
from graphtide.core.changes import history
from graphtide.core.changes.history import History, Series
from graphtide.core.changes.snapshot import pair_up, tame, temper
from graphtide.core.compiled import tight
from graphtide.core.graph import NOWHERE, Graph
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
                setattr(self, column.name, np.concatenate((values, np.zeros(added, values.dtype))))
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
        return np.array([0.0, *accumulate(self.softened)])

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
        _grow_older(nodes.reach, nodes.kept, longest)
        self.ties = list(history.advance(self.history, snapshot, nodes.kept))
        traffic, softened, squares = history.weigh(snapshot.weights)
        self.traffic, self.softened = [traffic, *self.traffic[: longest - 1]], [softened, *self.softened[: longest - 1]]
        self.population, self.active = int(np.count_nonzero(self.remembered())), int(np.count_nonzero(shares > 0))
        typical = (squares + 1e-9) / (traffic + 1e-9)
        self.dispersion = max(typical - traffic / max(self.active, 1) ** 2, LEAST_DISPERSION * typical)
        self.tie_ends = snapshot.weights.size
        self.tick += 1
        return snapshot, shares

    def learn_shares(self, shares: Floats) -> None:
        _learn_shares(shares, self.nodes.known, self.nodes.usual)

    def recall(self, spans: Nodes) -> Evidence:
        return history.recall(self.history, spans, self.exposure, max(self.population, 1))

    def survey(self, labels: Nodes, count: int, spans: Nodes) -> Series:
        return history.survey(self.history, labels, count, spans, self.length)

    def shed(self, evidence: Evidence, count: int) -> None:
        """Let the oldest window go in each community that has ties enough without it."""
        nodes = self.nodes
        surplus = np.zeros(count + 1, np.int64)
        _shed(evidence.graph.starts, self.history.starts, nodes.home, surplus, nodes.reach, nodes.kept)

    def keep(self, wanted: Bools, new_number: Nodes) -> None:
        self.nodes.keep(wanted)
        self.ties = list(history.renumber(self.history, new_number))


@tight
def _grow_older(reach: Nodes, kept: Nodes, longest: int) -> None:
    for node in range(reach.size):
        reach[node] = min(reach[node] + 1, longest)
        # After a change the windows before it stay for a while, to date it against.
        kept[node] = min(max(kept[node], min(kept[node] + 1, reach[node] + SHORTEST)), longest)


@tight
def _learn_shares(shares: Floats, known: Nodes, usual: Floats) -> None:
    for node in range(shares.size):
        known[node] = min(known[node] + 1, USUAL_OVER)
        usual[node] += (shares[node] - usual[node]) / known[node]


@tight
def _shed(distinct: Ints, stored: Ints, home: Nodes, surplus: Ints, reach: Nodes, kept: Nodes) -> None:
    """`distinct` and `stored` are the starts of the rows as they were recalled and as they are stored."""
    for node in range(home.size):
        degree = distinct[node + 1] - distinct[node]
        if degree == 0 and home[node] == NOWHERE:  # a row that was not recalled has no count of distinct ties
            degree = stored[node + 1] - stored[node]
        if degree:
            surplus[home[node]] += min(degree, 2 * ENOUGH_TIES) - ENOUGH_TIES
    for node in range(home.size):
        if surplus[home[node]] > 0:
            longest = max(reach[node] - 1, SHORTEST - 1)
            reach[node], kept[node] = min(reach[node], longest), min(kept[node], longest)
