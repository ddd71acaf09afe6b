"""How sharply a graph divides into its communities."""

from typing import Any

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.dense import as_symmetric
from graphtide.core.geometry.graphs import project


def polarization_from_totals(inside: Floats, sizes: Ints, total: float, nodes: int) -> Floats:
    """Relative polarization Pₖ = (insideₖ / Nₖ²) / P_out of K communities, from sums alone (equation 7).

    `inside[k]` is Σ Aᵢⱼ over i and j in community k, and `total` is Σ Aᵢⱼ over all `nodes`, so both count an edge
    twice. P_out = (total − Σ inside) / (N² − Σ Nₖ²); as printed, it takes off the inside of community k alone.
    Pₖ is infinite if no weight lies outside the communities, and NaN if no pair does or it has no weight either.

    >>> polarization_from_totals(np.array([8.0, 4.0]), np.array([2, 2]), total=16.0, nodes=4).tolist()
    [4.0, 2.0]
    """
    pairs = np.asarray(sizes, np.float64) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        between = np.maximum(total - inside.sum(), 0) / (nodes**2 - pairs.sum())
        return np.asarray(inside / pairs / between)


def relative_polarization(adjacency: Any, labels: Ints) -> Floats:
    """`polarization_from_totals`, of shape (K,), for a graph whose nodes are labelled 0 to K−1, or −1 for none.

    >>> relative_polarization(0.25 + np.kron(np.eye(2), np.full((2, 2), 0.5)), np.array([0, 0, 1, 1])).tolist()
    [3.0, 3.0]
    """
    totals = project(adjacency, labels + 1)
    return polarization_from_totals(np.diag(totals)[1:], np.bincount(labels + 1)[1:], totals.sum(), len(labels))


def node_variation(adjacency: Any) -> Floats:
    """Vᵢ, the sample standard deviation of row i, of shape (n,) (equation 8). A node that takes no side has little.

    >>> node_variation([[1, 0, 0.5], [0, 1, 0.5], [0.5, 0.5, 0.5]]).tolist()
    [0.5, 0.5, 0.0]
    """
    return np.asarray(as_symmetric(adjacency).std(axis=-1, ddof=1))
