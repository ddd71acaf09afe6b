"""The graph of the busiest communities as a point of the manifold: its speed, and its mean over a phase."""

from dataclasses import dataclass, field

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.compiled import tight
from graphtide.core.geometry import log_euclidean
from graphtide.core.geometry.graphs import point_of, project, to_graph
from graphtide.core.geometry.matrices import logarithm
from graphtide.core.graph import Graph, row

SEATS = 32  # communities that get a node of their own; the others share node 0, so the cost has a ceiling
MOST_SAMPLES = 32  # windows of a phase that are kept for its mean, evenly spaced
BIAS = 0.02  # of a community's average volume; with the paper's 1e-6, one quiet community would dwarf all else


@dataclass
class Sample:
    window: int
    communities: np.ndarray  # (M,), ascending
    graph: np.ndarray  # (M + 1, M + 1): node 0 is everyone else, and the diagonal holds the events inside


@tight
def _add_by_seat(flows: Graph, seat: Ints, totals: Floats) -> None:
    for half in range(flows.starts.size - 1):
        for tie in row(flows.starts, half):
            totals[seat[half >> 1], seat[flows.neighbours[tie] >> 1]] += flows.weights[tie]


def _points(graphs: Floats) -> Floats:
    """Points that ignore the volume of a window, each graph being scaled to an average volume of 1 a node."""
    return point_of(graphs * (graphs.shape[-1] / graphs.sum(axis=(-2, -1), keepdims=True)), BIAS)


def _restrict(sample: Sample, communities: Ints) -> Floats:
    """The sample's graph on node 0 and the given communities, with the rest of its own moved to node 0."""
    if sample.communities.tobytes() == communities.tobytes():
        return sample.graph
    node_of = {community: node for node, community in enumerate(communities.tolist(), 1)}
    nodes = [0, *(node_of.get(community, 0) for community in sample.communities.tolist())]
    return project(sample.graph, np.array(nodes), communities.size + 1)


@dataclass
class Panel:
    windows: int = 0
    stride: int = 1
    samples: list[Sample] = field(default_factory=list)
    last: Sample | None = None
    last_logarithm: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    reseat: bool = False

    def observe(self, communities: Ints, flows: Graph) -> float:
        """Take one window, and return its log-Euclidean distance from the one before."""
        self.windows += 1
        if not np.count_nonzero(flows.weights):
            return 0.0
        rows = self._seated(communities, flows)
        seat = np.zeros(communities.size, np.int64)
        seat[rows] = np.arange(1, rows.size + 1)
        before, now = self.last, Sample(self.windows, communities[rows], np.zeros((rows.size + 1, rows.size + 1)))
        _add_by_seat(flows, seat, now.graph)
        earlier, self.last, self.last_logarithm = self.last_logarithm, now, logarithm(_points(now.graph))
        self._keep(now)
        if before is None:
            return 0.0
        if before.communities.tobytes() == now.communities.tobytes():
            return float(np.linalg.norm(self.last_logarithm - earlier))
        common = np.intersect1d(before.communities, now.communities, assume_unique=True)
        if not common.size:
            return 0.0
        return log_euclidean.distance(_points(_restrict(before, common)), _points(_restrict(now, common)))

    def _seated(self, communities: Ints, flows: Graph) -> Ints:
        """The rows that get a seat, in order of id. A seat is held to the end of the phase, to keep the mean whole."""
        if communities.size <= SEATS:
            return communities.argsort()
        holders = self.last.communities if self.last and not self.reseat else communities[:0]
        held, self.reseat = np.isin(communities, holders), False
        rows = np.flatnonzero(held)
        if rows.size < SEATS:
            volume = np.diff(np.append(0, flows.weights.cumsum(dtype=np.float64))[flows.starts[::2]])
            rows = np.lexsort((communities, -volume, ~held))[:SEATS]
        return rows[np.argsort(communities[rows])]

    def _keep(self, sample: Sample) -> None:
        if not self.samples or sample.window - self.samples[-1].window >= self.stride:
            self.samples.append(sample)
        if len(self.samples) > MOST_SAMPLES:
            self.samples, self.stride = self.samples[::2], 2 * self.stride

    def mean_graph(self, but_last: int) -> tuple[Ints, Floats]:
        samples = [sample for sample in self.samples if sample.window <= self.windows - but_last]
        if not samples:
            return np.empty(0, np.int64), np.empty((0, 0))
        seen, times = np.unique(np.concatenate([sample.communities for sample in samples]), return_counts=True)
        lasting = seen[2 * times >= len(samples)]
        if not lasting.size:
            return lasting, np.empty((0, 0))
        graphs = np.array([_restrict(sample, lasting) for sample in samples])
        mean = to_graph(log_euclidean.mean(_points(graphs)), BIAS) * graphs.sum() / len(graphs) / (lasting.size + 1)
        # A geodesic mean lends faint ties, of either sign, to communities that never met.
        met = graphs.any(axis=0)
        return lasting, (np.maximum(mean, 0) * met)[1:, 1:]

    def new_phase(self, keep_last: int) -> None:
        self.samples = [sample for sample in self.samples if sample.window > self.windows - keep_last]
        self.stride, self.reseat = 1, True
