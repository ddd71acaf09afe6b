"""The log-Euclidean geometry: the flat geometry of the points' logarithms."""

import numpy as np

from graphtide.core.arrays import Floats
from graphtide.core.dense import as_symmetric
from graphtide.core.geometry import linear
from graphtide.core.geometry.matrices import Path, exponential, logarithm


def distance(start: Floats, end: Floats) -> float:
    """‖ln B − ln A‖, for two points (n, n). Equation 9 prints this as the squared distance.

    >>> distance(np.eye(4), np.e * np.eye(4))
    2.0
    """
    return float(np.linalg.norm(logarithm(as_symmetric(end)) - logarithm(as_symmetric(start))))


def geodesic(start: Floats, end: Floats, times: Floats) -> Floats:
    """exp((1 − t)·ln A + t·ln B) at each of `times`, of shape (T, n, n) (equation 10). t > 1 extrapolates.

    >>> geodesic(np.eye(1), 9 * np.eye(1), np.array([0.5, 2])).round(9).ravel().tolist()
    [3.0, 81.0]
    """
    start, end = as_symmetric(start), as_symmetric(end)
    first, last = logarithm(start), logarithm(end)
    path = np.empty((len(times), *start.shape))
    for point, time in zip(path, times, strict=True):
        point[:] = start if time == 0 else end if time == 1 else exponential(first + time * (last - first))
    return path


def mean(points: Floats, weights: Floats | None = None) -> Floats:
    """exp(Σ wᵢ·ln Rᵢ / Σ wᵢ) of a stack (N, n, n) (equation 11).

    >>> mean(np.array([[[1.0]], [[9.0]]])).round(9).item()
    3.0
    """
    return exponential(np.average(logarithm(as_symmetric(points)), axis=0, weights=weights))


def regress(points: Floats, times: Floats, weights: Floats | None = None) -> Path:
    """The geodesic Y(t) with the least Σ wᵢ·d²(Y(tᵢ), Rᵢ), for a stack (N, n, n) at `times` (N,).

    The paper leaves this as future work. In this geometry it is a straight line through the logarithms.

    >>> regress(np.array([[[1.0]], [[2.0]]]), np.arange(2.0))(np.array([3.0])).round(9).item()
    8.0
    """
    line = linear.regress(logarithm(as_symmetric(points)), times, weights)
    return lambda when: exponential(line(when))
