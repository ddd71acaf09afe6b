"""How far a geodesic can stray from the true path (the paper's appendix).

With g(t) = d²(X(t), Y(t)) between the true path X and the geodesic Y, both bounds come from g's derivatives. They
hold in each of the three geometries.
"""

import numpy as np

from graphtide.core.arrays import Floats
from graphtide.core.errors import InputError
from graphtide.core.geometry.series import Geometry


def interpolation_bound(bend: float, span: float = 1.0) -> float:
    """g ≤ span²·max|g″| / 8 between two snapshots, given `bend` = max|g″| (equations 18 and 20).

    Equation 18 prints the first derivative where the second belongs.

    >>> interpolation_bound(2.0)
    0.25
    """
    return span**2 * bend / 8


def extrapolation_bound(slope: float, bend: float, ahead: Floats) -> Floats:
    """g ≤ h·|g′| + h²·max|g″| / 2 at each h in `ahead` past the last snapshot, where g′ = `slope` (equation 40).

    >>> extrapolation_bound(0.0, 2.0, np.array([3.0])).tolist()
    [9.0]
    """
    return ahead * abs(slope) + ahead**2 * bend / 2


def error_derivatives(truth: Floats, path: Floats, step: float, geometry: Geometry) -> tuple[Floats, Floats, Floats]:
    """g, g′ and g″, each (T,), for two stacks of points (T, n, n) sampled `step` apart.

    These are equations 23 to 47 by finite differences, since the true path is known only through samples.

    >>> from graphtide.core.geometry import linear
    >>> error_derivatives(np.arange(4.0).reshape(4, 1, 1), np.zeros((4, 1, 1)), 1.0, linear)[2].tolist()
    [2.0, 2.0, 2.0, 2.0]
    """
    if len(truth) != len(path) or len(path) < 3:
        raise InputError("both paths need the same number of samples, and at least three")
    error = np.array(list(map(geometry.distance, truth, path))) ** 2
    slope = np.gradient(error, step, edge_order=2)
    return error, slope, np.gradient(slope, step, edge_order=2)
