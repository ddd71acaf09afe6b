"""The affine-invariant geometry, in which G·A·Gᵀ and G·B·Gᵀ are as far apart as A and B.

The paper writes its formulas with A^½. Any factor F with F·Fᵀ = A gives the same results, and Cholesky's is the
cheapest.
"""

import numpy as np
from scipy.linalg import lapack

from graphtide.core.arrays import Floats
from graphtide.core.dense import as_symmetric
from graphtide.core.errors import InputError
from graphtide.core.geometry import linear
from graphtide.core.geometry.matrices import NOT_DEFINITE, Path, compose, exponential, logarithm, positive_spectrum

TOLERANCE = 1e-9  # on the norm of the gradient, which bounds the distance that is left to the optimum
MOST_STEPS = 200


def _factor(point: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.cholesky(point), np.float64)
    except np.linalg.LinAlgError:
        raise InputError(NOT_DEFINITE) from None


def _whiten(factor: Floats, point: Floats) -> Floats:
    """F⁻¹·R·F⁻ᵀ. Only the lower triangle is valid, and NumPy's eigensolvers read no other."""
    return np.asarray(lapack.dsygst(point, factor, lower=1)[0])


def distance(start: Floats, end: Floats) -> float:
    """‖ln(A^-½·B·A^-½)‖, for two points (n, n) (equation 6).

    >>> round(distance(np.eye(4), np.e * np.eye(4)), 9)
    2.0
    """
    values = np.linalg.eigvalsh(_whiten(_factor(as_symmetric(start)), as_symmetric(end)))
    if values[0] <= 0:
        raise InputError(NOT_DEFINITE)
    return float(np.linalg.norm(np.log(values)))


def _trace(frame: Floats, rates: Floats, times: Floats) -> Floats:
    """G·exp(t·diag(rates))·Gᵀ. Every geodesic has this form, so a point costs one product."""
    path = np.empty((len(times), *frame.shape))
    for point, time in zip(path, times, strict=True):
        point[:] = compose(frame, np.exp(time * rates))
    return path


def geodesic(start: Floats, end: Floats, times: Floats) -> Floats:
    """A^½·(A^-½·B·A^-½)ᵗ·A^½ at each of `times`, of shape (T, n, n) (equation 3). t > 1 extrapolates.

    >>> geodesic(np.eye(1), 9 * np.eye(1), np.array([0.5, 2])).round(9).ravel().tolist()
    [3.0, 81.0]
    """
    factor = _factor(as_symmetric(start))
    values, vectors = positive_spectrum(_whiten(factor, as_symmetric(end)))
    return _trace(factor @ vectors, np.log(values), times)


def mean(points: Floats, weights: Floats | None = None, tolerance: float = TOLERANCE) -> Floats:
    """The Karcher mean of a stack (N, n, n): the S with the least Σ wᵢ·d²(S, Rᵢ) (equations 5 to 8).

    S ← S^½·exp(θ·Σ wᵢ·ln(S^-½·Rᵢ·S^-½))·S^½. The paper's θ = 1 diverges for points far apart, as disconnected
    graphs are, so θ follows the curvature met on the last step (the Barzilai-Borwein rule).

    >>> mean(np.array([[[1.0]], [[9.0]]])).round(9).item()
    3.0
    """
    points = as_symmetric(points)
    shares = np.full(len(points), 1 / len(points)) if weights is None else weights / weights.sum()
    frame = _factor(linear.mean(points, shares))
    step, previous, least, stalled = 1.0, None, np.inf, 0
    for _ in range(MOST_STEPS):
        inverse = np.linalg.inv(frame)
        pull = np.zeros_like(frame)
        for share, point in zip(shares, points, strict=True):
            pull += share * logarithm(inverse @ point @ inverse.T)
        size = float(np.linalg.norm(pull))
        least, stalled = min(least, size), 0 if size < least else stalled + 1
        if size <= tolerance or stalled > 8:  # ill-conditioned points leave a floor of rounding error
            break
        if previous is not None:
            change = previous - pull
            step = float(np.clip(step * np.vdot(previous, change) / np.vdot(change, change), 0.01, 1.0))
        # Moving the frame this way is parallel transport, so that successive gradients can be compared.
        frame, previous = frame @ exponential(step * pull / 2), pull
    return frame @ frame.T


def regress(points: Floats, times: Floats, weights: Floats | None = None) -> Path:
    """The geodesic Y(t) with the least Σ wᵢ·d²(Y(tᵢ), Rᵢ), for a stack (N, n, n) at `times` (N,).

    The paper leaves this as future work. Y(t) = G·exp(t·diag(r))·Gᵀ starts as the straight line in the tangent
    space at the mean, and L-BFGS refines G and r on the exact gradient.

    >>> regress(np.array([[[1.0]], [[2.0]]]), np.arange(2.0))(np.array([3.0])).round(6).item()
    8.0
    """
    from scipy.optimize import minimize

    points = as_symmetric(points)
    shares = np.full(len(points), 1 / len(points)) if weights is None else weights / weights.sum()
    factor = _factor(mean(points, shares, tolerance=1e-3))
    line = linear.regress(np.array([logarithm(_whiten(factor, point)) for point in points]), times, shares)
    centre = shares @ times
    unit = np.sqrt(shares @ (times - centre) ** 2)
    rates, vectors = np.linalg.eigh(np.subtract(*line(np.array([centre + unit, centre]))))
    first_inverse = np.linalg.inv(factor @ vectors)
    whitened, size = first_inverse @ points @ first_inverse.T, len(rates)

    def misfit(unknowns: Floats) -> tuple[float, Floats]:
        rates, inverse = unknowns[:size], unknowns[size:].reshape(size, size)
        total, by_rates, by_inverse = 0.0, np.zeros(size), np.zeros((size, size))
        for share, time, point in zip(shares, (times - centre) / unit, whitened, strict=True):
            scale = np.exp(-time * rates / 2)[:, None]
            values, vectors = np.linalg.eigh((scale * inverse) @ point @ (scale * inverse).T)
            residual = (vectors * np.log(np.maximum(values, 1e-300))) @ vectors.T
            total += share * float(np.vdot(residual, residual))
            by_rates -= 2 * share * time * np.diag(residual)
            by_inverse += 4 * share * scale * residual / scale.T
        return total, np.concatenate([by_rates, np.linalg.solve(inverse, by_inverse.T).T.ravel()])

    options = {"maxiter": MOST_STEPS, "ftol": 1e-14, "gtol": TOLERANCE}
    best = minimize(misfit, np.append(rates, np.eye(size)), jac=True, method="L-BFGS-B", options=options).x
    frame = np.linalg.inv(best[size:].reshape(size, size) @ first_inverse)
    return lambda when: _trace(frame, best[:size], (when - centre) / unit)
