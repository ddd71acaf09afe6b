"""Communities as peaks of a density over the Laplacian's eigenvectors, and merges and splits as its bifurcations."""

from typing import Any, NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.errors import InputError
from graphtide.core.geometry.graphs import laplacian

MOST_CLIMBS = 500


class Peaks(NamedTuple):
    places: Floats  # (K, d), highest first
    heights: Floats  # (K,)
    labels: Ints  # (n,): the peak that each node climbs to


def embedding(adjacency: Any, dimensions: int = 2) -> Floats:
    """Each node's entries in the Laplacian's eigenvectors ξ₂ to ξ_{d+1}, of shape (n, d).

    Each eigenvector is signed so that its largest entry is positive.

    >>> embedding([[0, 2, 0], [2, 0, 1], [0, 1, 0]], 1).round(2).ravel().tolist()
    [-0.58, -0.21, 0.79]
    """
    matrix = laplacian(adjacency)
    if not 0 < dimensions < len(matrix):
        raise InputError(f"{len(matrix)} nodes have 1 to {len(matrix) - 1} dimensions, not {dimensions}")
    # Sinking the constant vector keeps it first even where several components share its eigenvalue.
    sunk = matrix - (np.trace(matrix) / len(matrix) + 1) / len(matrix)
    vectors = np.linalg.eigh(sunk)[1][:, 1 : dimensions + 1]
    return np.asarray(vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(dimensions)]))


def default_width(nodes: Floats) -> float:
    """σ = 0.4/√n. The paper gives none; an eigenvector's entries have the spread 1/√n."""
    return float(0.4 / np.sqrt(len(nodes)))


def _kernels(nodes: Floats, places: Floats, width: float) -> Floats:
    squares = (places**2).sum(axis=-1)[..., None] - 2 * places @ nodes.T + (nodes**2).sum(axis=-1)
    return np.asarray(np.exp(-squares / (2 * width**2)))


def density(nodes: Floats, places: Floats, width: float | None = None) -> Floats:
    """f(x) = Σₖ exp(−‖x − yₖ‖² / 2σ²) at `places` (..., d), for an embedding (n, d) (equations 12 and 13).

    >>> density(np.zeros((3, 2)), np.zeros((1, 2))).tolist()
    [3.0]
    """
    return np.asarray(_kernels(nodes, places, width or default_width(nodes)).sum(axis=-1))


def hessian(nodes: Floats, place: Floats, width: float | None = None) -> Floats:
    """∇²f = Σₖ Nₖ·((x − yₖ)(x − yₖ)ᵀ/σ⁴ − I/σ²) at one `place` (d,), of shape (d, d).

    >>> hessian(np.zeros((1, 1)), np.zeros(1), width=1.0).tolist()
    [[-1.0]]
    """
    width = width or default_width(nodes)
    kernels, offsets = _kernels(nodes, place, width), (place - nodes) / width
    return np.asarray(((offsets.T * kernels) @ offsets - kernels.sum() * np.eye(len(place))) / width**2)


def peaks(nodes: Floats, width: float | None = None) -> Peaks:
    """The maxima of the density, found by letting every node follow the flow ẋ = ∇f (mean shift).

    An outlying node is a peak of height 1, so count communities by the peaks' heights or members.

    >>> peaks(np.array([[-1.0], [-1.1], [-0.9], [1.0]]), width=0.3).labels.tolist()
    [0, 0, 0, 1]
    """
    width = width or default_width(nodes)
    places, moving = nodes.astype(np.float64), np.arange(len(nodes))
    for _ in range(MOST_CLIMBS):
        kernels = _kernels(nodes, places[moving], width)
        shift = kernels @ nodes / kernels.sum(axis=1, keepdims=True) - places[moving]
        places[moving] += shift
        moving = moving[np.abs(shift).max(axis=1) > 1e-6 * width]
        if not moving.size:
            break
    heights, labels = density(nodes, places, width), np.full(len(nodes), -1)
    tops: list[int] = []
    for node in np.argsort(-heights, kind="stable"):
        if labels[node] < 0:
            labels[(labels < 0) & (np.linalg.norm(places - places[node], axis=1) < width / 4)] = len(tops)
            tops.append(node)
    return Peaks(places[tops], heights[tops], labels)


def bifurcation_margin(nodes: Floats, place: Floats, width: float | None = None) -> float:
    """The Hessian test at a peak: −σ²·λ_max(∇²f) / f.

    It is 1 for nodes in one spot, and falls to 0 as the Hessian turns singular and the peak splits, merges or dies.

    >>> pair = np.array([[-1.0], [1.0]])
    >>> [round(abs(bifurcation_margin(pair * apart, np.zeros(1), width=1.0)), 9) for apart in (0, 0.5, 1)]
    [1.0, 0.75, 0.0]
    """
    width = width or default_width(nodes)
    return float(-(width**2) * np.linalg.eigvalsh(hessian(nodes, place, width))[-1] / density(nodes, place, width))
