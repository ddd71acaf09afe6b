"""The flat geometry, entry by entry: the paper's baseline. Its extrapolations may leave the manifold."""

import numpy as np

from graphtide.core.arrays import Floats
from graphtide.core.dense import as_symmetric
from graphtide.core.errors import InputError
from graphtide.core.geometry.matrices import Path


def distance(start: Floats, end: Floats) -> float:
    """‖B − A‖ in the Frobenius norm, for two points (n, n).

    >>> distance(np.eye(4), 2 * np.eye(4))
    2.0
    """
    return float(np.linalg.norm(as_symmetric(end) - as_symmetric(start)))


def geodesic(start: Floats, end: Floats, times: Floats) -> Floats:
    """(1 − t)·A + t·B at each of `times`, of shape (T, n, n).

    >>> geodesic(np.eye(1), 9 * np.eye(1), np.array([0.5])).item()
    5.0
    """
    start = as_symmetric(start)
    return start + np.multiply.outer(times, as_symmetric(end) - start)


def mean(points: Floats, weights: Floats | None = None) -> Floats:
    """Σ wᵢ·Rᵢ / Σ wᵢ of a stack (N, n, n).

    >>> mean(np.array([[[1.0]], [[9.0]]])).item()
    5.0
    """
    return np.asarray(np.average(as_symmetric(points), axis=0, weights=weights))


def regress(points: Floats, times: Floats, weights: Floats | None = None) -> Path:
    """The straight line Y(t) with the least Σ wᵢ·‖Y(tᵢ) − Rᵢ‖², for a stack (N, n, n) at `times` (N,).

    >>> regress(np.array([[[1.0]], [[2.0]]]), np.arange(2.0))(np.array([3.0])).item()
    4.0
    """
    centre, middle = np.average(times, weights=weights), mean(points, weights)
    lever = (times - centre) * (1.0 if weights is None else weights)
    spread = lever @ (times - centre)
    if not spread > 0:
        raise InputError("a regression needs points at two different times")
    slope = np.tensordot(lever / spread, points, axes=1)
    return lambda when: middle + np.multiply.outer(when - centre, slope)
