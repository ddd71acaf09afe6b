"""The graph of the communities as a point of the manifold (Bakker et al.): its speed, and its mean over a phase."""

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.changes.history import Segments
from graphtide.core.changes.series import block_tables
from graphtide.core.communities.model import count_of
from graphtide.core.geometry import log_euclidean
from graphtide.core.geometry.graphs import point_of, to_graph
from graphtide.core.graph import only, totals
from graphtide.stream.model.phases import BLOCKS

BIAS = 0.02  # of a community's average volume; with the paper's 1e-6, one quiet community would dwarf all else


def speed(segments: Segments, labels: Nodes) -> float:
    """The log-Euclidean distance between the two newest segments."""
    _, graphs = _graphs(segments[:2], labels)
    return log_euclidean.distance(*_points(graphs)) if len(graphs) == 2 and graphs.shape[1] > 1 else 0.0


def mean_graph(segments: Segments, labels: Nodes, windows: int) -> tuple[Ints, Floats]:
    """The labels of the largest communities and their log-Euclidean mean, in events for each of the `windows`."""
    counted = [segment._replace(evidence=segment.pairs.counts.astype(np.float32)) for segment in segments]
    chosen, graphs = _graphs(counted, labels)
    if not (len(graphs) and chosen.size):
        return chosen[:0], np.empty((0, 0))
    mean = to_graph(log_euclidean.mean(_points(graphs), graphs.sum(axis=(1, 2))), BIAS)
    # A geodesic mean lends faint ties, of either sign, to communities that never met.
    mean = np.maximum(mean, 0) * graphs.any(axis=0) * graphs.sum() / windows / (chosen.size + 1)
    return chosen, mean[:-1, :-1]


def _graphs(segments: Segments, labels: Nodes) -> tuple[Ints, Floats]:
    """The largest communities get a node each, and everyone else the last."""
    sizes = totals(labels, count_of(labels))
    is_chosen = np.zeros(sizes.size, np.bool_)
    is_chosen[np.argsort(-sizes, kind="stable")[:BLOCKS]] = True
    graphs = block_tables(segments, only(labels, is_chosen), min(sizes.size, BLOCKS))
    return np.flatnonzero(is_chosen), graphs[graphs.any(axis=(1, 2))]


def _points(graphs: Floats) -> Floats:
    """Points that ignore the volume of a segment, each graph being scaled to an average volume of 1 a node."""
    return point_of(graphs * (graphs.shape[-1] / graphs.sum(axis=(-2, -1), keepdims=True)), BIAS)
