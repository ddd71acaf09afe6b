"""From graphs to points of the manifold, and back."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.dense import as_symmetric, require_small
from graphtide.core.errors import InputError

BIAS = 1e-6  # the paper's; with it, a change in the number of components dwarfs every other distance


def laplacian(adjacency: Any) -> Floats:
    """L = D − A, for one graph or a stack (..., n, n). Loops cancel.

    >>> laplacian([[0, 2], [2, 0]]).tolist()
    [[2.0, -2.0], [-2.0, 2.0]]
    """
    return _laplacian(as_symmetric(adjacency))


def _laplacian(weights: Floats) -> Floats:
    return _add_to_diagonal(0.0 - weights, weights.sum(axis=-1))


def _add_to_diagonal(matrix: Floats, values: Floats | float) -> Floats:
    np.einsum("...ii->...i", matrix)[...] += values
    return matrix


@lru_cache(64)
def _normal(size: int) -> Floats:
    """Of the reflection H = I − normal·normalᵀ that swaps the constant vector with the last axis."""
    normal = np.full(size, size**-0.5)
    normal[-1] += 1
    return normal / np.sqrt(normal[-1])  # type: ignore[no-any-return]


def _reflect(matrix: Floats) -> Floats:
    """H·M·H, at a cost of n², not n³."""
    normal = _normal(matrix.shape[-1])
    image = matrix @ normal
    image -= (image @ normal)[..., None] * (normal / 2)
    update: Floats = image[..., None] * normal
    return matrix - update - update.mT


def to_point(adjacency: Any, bias: float = BIAS) -> Floats:
    """R = UᵀLU + εI, of shape (..., n−1, n−1), where U spans the vectors that sum to zero (equations 1 to 4).

    The term εI is what adding ε/n to every pair does. It makes R positive definite for a disconnected graph too.

    >>> np.linalg.eigvalsh(to_point(np.ones((3, 3)), bias=0)).round(9).tolist()
    [3.0, 3.0]
    """
    weights = as_symmetric(adjacency)
    if weights.shape[-1] < 2:
        raise InputError("a graph needs at least two nodes to be a point of the manifold")
    return point_of(weights, bias)


def point_of(weights: Floats, bias: float) -> Floats:
    """`to_point` for an array that is known to be sound."""
    return _add_to_diagonal(_reflect(_laplacian(weights))[..., :-1, :-1].copy(), bias)


def to_graph(point: Floats, bias: float = BIAS) -> Floats:
    """The adjacency matrix (..., n, n) of a point, with the bias taken off. Small negative weights may appear.

    >>> to_graph(to_point([[0, 2], [2, 0]])).round(9).tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    size = point.shape[-1] + 1
    padded = np.zeros((*point.shape[:-2], size, size))
    padded[..., :-1, :-1] = point
    return np.where(np.eye(size, dtype=bool), 0.0, -_reflect(padded) - bias / size)


def threshold(adjacency: Floats, level: float) -> Floats:
    """The unweighted graph of the weights above `level`.

    >>> threshold(np.array([[0, 0.6], [0.6, 0]]), 0.5).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    return (adjacency > level).astype(np.float64)


def align(graphs: Sequence[Any], nodes: Sequence[Ints]) -> tuple[Floats, Ints]:
    """Put graphs with changing node sets on the union of their nodes, where an absent node is an isolated one.

    `nodes[t]` numbers the rows of `graphs[t]`. Returns the stack (T, n, n) and the n numbers, in order.

    >>> stack, union = align([[[0, 1], [1, 0]]] * 2, [np.array([1, 5]), np.array([5, 9])])
    >>> union.tolist(), stack[1].sum(axis=0).tolist()
    ([1, 5, 9], [0.0, 1.0, 1.0])
    """
    union = np.unique(np.concatenate(nodes))
    require_small(union.size)
    stack = np.zeros((len(graphs), union.size, union.size))
    for aligned, graph, present in zip(stack, graphs, nodes, strict=True):
        rows = np.searchsorted(union, present)
        aligned[np.ix_(rows, rows)] = as_symmetric(graph)
    return stack, union


def project(adjacency: Any, labels: Ints, groups: int | None = None) -> Floats:
    """The community-level graph PᵀAP, of shape (K, K), where P says which node has which label from 0 to K−1.

    Its Laplacian is PᵀLP. A SciPy sparse graph may be of any size. Nodes with a negative label are left out.

    >>> project(np.ones((3, 3)) - np.eye(3), np.array([0, 0, 1])).tolist()
    [[2.0, 2.0], [2.0, 0.0]]
    """
    groups = int(labels.max()) + 1 if groups is None else groups
    require_small(groups)
    if hasattr(adjacency, "tocoo"):
        entries = adjacency.tocoo()
        rows, columns = labels[entries.row].astype(np.int64), labels[entries.col]
        kept = (rows >= 0) & (columns >= 0)
        totals = np.bincount((rows * groups + columns)[kept], entries.data[kept], groups * groups)
        return totals.reshape(groups, groups).astype(np.float64)
    membership = (labels[:, None] == np.arange(groups)).astype(np.float64)
    projected: Floats = membership.T @ as_symmetric(adjacency) @ membership
    return projected
