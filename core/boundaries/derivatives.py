"""Derivatives of a function on a graph's nodes, and the curvature and velocity that they give a boundary.

Source: Rigi, Moser, Farhangi and Lui, "Finding and tracking local communities by approximating derivatives in
networks". Each neighbour is a sample of the function at some distance, and Taylor's formula is solved for the
derivatives.
"""

import math
from typing import Any

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.errors import InputError

LEAST_DIFFERENCE = 0.1  # twins would otherwise stand at distance 0, where no slope is defined
DRAG = 0.1  # how strongly a steep field holds the boundary back


@no_alloc_kernel
def curvature(slope: float, bend: float) -> float:
    """Signed curvature κ = −F″ / (1 + F′²)^1.5, positive where the function is concave. The paper takes |κ|.

    >>> curvature(0.0, -2.0)
    2.0
    """
    return float(-bend / (1.0 + slope * slope) ** 1.5)


@no_alloc_kernel
def velocity(slope: float, bend: float) -> float:
    """The velocity s = κ / (1 + F′²) − 0.1·arctan|F′| of a boundary at a node, which belongs inside if s > 0.

    The form is the paper's. The sign on κ, which lets a boundary retreat, and the factor 0.1 are ours.

    >>> velocity(0.5, -1.0) > 0 > velocity(0.5, 1.0)
    True
    """
    return curvature(slope, bend) / (1.0 + slope * slope) - DRAG * math.atan(abs(slope))


def unsigned_velocity(slope: float, bend: float, damping: float = 1.0) -> float:
    """The authors' own velocity, s = |κ| / (1 + α·F′²) − arctan|F′|, with α as `damping`.

    >>> unsigned_velocity(0.0, 2.0)
    2.0
    """
    return abs(curvature(slope, bend)) / (1.0 + damping * slope * slope) - math.atan(abs(slope))


def taylor_matrix(offsets: Floats, order: int) -> Floats:
    """The derivative matrix D, of shape (neighbours, order), whose rows are [d, d²/2!, …, dᵐ/m!].

    >>> taylor_matrix(np.array([1.0, 2.0]), 2).tolist()
    [[1.0, 0.5], [2.0, 2.0]]
    """
    if order < 1:
        raise InputError(f"the order of a derivative must be at least 1, not {order}")
    return np.cumprod(np.asarray(offsets, np.float64)[:, None] / np.arange(1, order + 1), axis=1, dtype=np.float64)


def _stencil(offsets: Floats, order: int, weights: Floats | None) -> Floats:
    """D⁺, which takes rises to derivatives. Orders that the offsets cannot determine get a row of zeros."""
    root = np.ones(len(offsets)) if weights is None else np.sqrt(weights)
    known = min(order, np.unique(np.round(offsets[(root > 0) & (offsets != 0)], 12)).size)
    system = taylor_matrix(offsets, order)[:, :known] * root[:, None]
    scale = np.linalg.norm(system, axis=0)  # high orders have tiny columns, which pinv would discard
    stencil = np.zeros((order, len(offsets)))
    stencil[:known] = np.linalg.pinv(system / scale) / scale[:, None] * root
    return stencil


def derivatives(offsets: Floats, rises: Floats, order: int = 2, weights: Floats | None = None) -> Floats:
    """Solve D·[F′, F″, …] = F(neighbours) − F(centre) for the first `order` derivatives.

    `offsets`, `rises` and `weights` have one entry for each neighbour. With more neighbours than derivatives the
    solution is by weighted least squares. k distinct offsets determine k derivatives, and higher ones are 0.

    >>> offsets = np.array([-1.0, 0.5, 1.0])
    >>> derivatives(offsets, 2 * offsets + offsets**2 + offsets**3, order=3).round(9).tolist()
    [2.0, 2.0, 6.0]
    """
    return _stencil(offsets, order, weights) @ rises


def truncation_error(offsets: Floats, order: int, bound: float, weights: Floats | None = None) -> Floats:
    """The most by which each of `derivatives` is off: |D⁺|·bound·|d|ᵐ⁺¹/(m+1)!, given |F⁽ᵐ⁺¹⁾| ≤ `bound`.

    It is infinite if the offsets are too few to determine m derivatives.

    >>> truncation_error(np.array([0.1]), order=1, bound=2.0).round(9).tolist()
    [0.1]
    """
    stencil = np.abs(_stencil(offsets, order, weights))
    if not stencil[-1].any():
        return np.full(order, np.inf)
    return stencil @ (bound * np.abs(taylor_matrix(offsets, order + 1)[:, -1]))


def node_differences(adjacency: Any, node: int) -> tuple[Ints, Floats, Floats]:
    """A node's neighbours, the weights of its ties to them, and its difference d from each.

    `adjacency` is a symmetric SciPy CSR array without loops. d is the weighted Jaccard distance between two
    neighbourhoods, the tie itself left out: 1 − T/(k_u + k_v − 2·w_uv − T) with T = Σₓ min(w_ux, w_vx).

    >>> from scipy.sparse import csr_array
    >>> kite = csr_array([[0.0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]])
    >>> node_differences(kite, 0)[2].tolist()
    [0.5, 0.5, 1.0]
    """
    row = slice(adjacency.indptr[node], adjacency.indptr[node + 1])
    neighbours, weights = adjacency.indices[row].astype(np.int64), adjacency.data[row].astype(np.float64)
    among = adjacency[neighbours]
    shared = among[:, neighbours].tocoo()
    common = np.bincount(shared.row, np.minimum(shared.data, weights[shared.col]), neighbours.size)
    either = weights.sum() + among.sum(axis=1) - 2 * weights - common
    overlap = np.divide(common, either, out=np.zeros(neighbours.size), where=either > 0)
    return neighbours, weights, np.maximum(LEAST_DIFFERENCE, 1 - overlap)


def node_derivatives(adjacency: Any, field: Floats, node: int, order: int = 2, inside: Bools | None = None) -> Floats:
    """The derivatives at `node` of a `field` that has one value for each node.

    The paper puts every neighbour at +d. Given `inside`, members stand at −d instead, so that the derivatives are
    taken across the boundary of that set.

    >>> from scipy.sparse import csr_array
    >>> path, inside = csr_array([[0.0, 1, 0], [1, 0, 1], [0, 1, 0]]), np.array([True, False, False])
    >>> node_derivatives(path, np.array([1.0, 0.75, 0.0]), 1, inside=inside).round(9).tolist()
    [-0.5, -0.5]
    """
    neighbours, weights, offsets = node_differences(adjacency, node)
    if inside is not None:
        offsets = np.where(inside[neighbours], -offsets, offsets)
    return derivatives(offsets, field[neighbours] - field[node], order, weights)


def gradient(adjacency: Any, field: Floats, nodes: Ints, inside: Bools | None = None) -> Floats:
    """∇F, the first of the second-order `node_derivatives`, at each of `nodes`.

    >>> from scipy.sparse import csr_array
    >>> gradient(csr_array([[0.0, 1], [1, 0]]), np.array([0.0, 3.0]), np.arange(2)).tolist()
    [3.0, -3.0]
    """
    return np.array([node_derivatives(adjacency, field, node, 2, inside)[0] for node in nodes])
