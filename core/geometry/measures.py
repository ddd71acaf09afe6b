"""What the paper measures on interpolated and mean graphs."""

from typing import Any

import numpy as np

from graphtide.core.arrays import Ints
from graphtide.core.dense import as_symmetric
from graphtide.core.errors import InputError
from graphtide.core.geometry.graphs import to_point


def log_connectivity(adjacency: Any, bias: float = 0.0) -> float:
    """ln Π λᵢ over the Laplacian's eigenvalues but the first: ln(n × the number of spanning trees).

    It is this logarithm, not the product, that is linear along a geodesic. Without a bias it is −∞ for a
    disconnected graph.

    >>> round(float(np.exp(log_connectivity(np.ones((4, 4))))) / 4)
    16
    """
    values = np.linalg.eigvalsh(to_point(adjacency, bias))
    if values[0] <= values[-1] * len(values) * np.finfo(np.float64).eps:
        return -np.inf
    return float(np.log(values).sum())


def energy(adjacency: Any) -> float:
    """Σ |λᵢ| over the eigenvalues of the adjacency matrix. With m unit edges, 2√m ≤ E ≤ 2m (equation 14).

    >>> energy([[0, 1], [1, 0]])
    2.0
    """
    return float(np.abs(np.linalg.eigvalsh(as_symmetric(adjacency))).sum())


def rand_index(first: Ints, second: Ints) -> float:
    """The share of pairs of nodes that two labellings (n,) both put together or both put apart.

    >>> rand_index(np.array([0, 0, 1, 1]), np.array([5, 5, 5, 7]))
    0.5
    """
    if len(first) != len(second):
        raise InputError(f"the labellings cover {len(first)} and {len(second)} nodes; they must cover the same")

    def together(*labellings: Ints) -> int:
        sizes = np.unique(np.stack(labellings), axis=1, return_counts=True)[1]
        return int(sizes @ (sizes - 1))

    disputed = together(first) + together(second) - 2 * together(first, second)
    return 1 - disputed / max(1, len(first) * (len(first) - 1))


def louvain(adjacency: Any, seed: int = 0) -> Ints:
    """Each node's Louvain community, by NetworkX, numbered from the largest. Negative weights count as 0.

    >>> louvain(np.kron(np.eye(2), np.ones((2, 2)) - np.eye(2))).tolist()
    [0, 0, 1, 1]
    """
    import networkx as nx

    graph = nx.from_numpy_array(np.maximum(as_symmetric(adjacency), 0))
    labels = np.empty(len(graph), np.int64)
    groups = nx.community.louvain_communities(graph, seed=seed)
    for label, group in enumerate(sorted(groups, key=lambda group: (-len(group), min(group)))):
        labels[list(group)] = label
    return labels
