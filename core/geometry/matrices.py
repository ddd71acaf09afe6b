"""Functions of symmetric matrices, each on one matrix or a stack (..., n, n)."""

from collections.abc import Callable

import numpy as np

from graphtide.core.arrays import Floats
from graphtide.core.errors import InputError

NOT_DEFINITE = "a point must be positive definite: a disconnected graph needs a bias above 0 in to_point"


def compose(vectors: Floats, values: Floats) -> Floats:
    """V·diag(values)·Vᵀ for values that are not negative, in the form that BLAS does in half the time."""
    half = vectors * np.sqrt(values)[..., None, :]
    return half @ half.mT


def positive_spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of a matrix that has to be positive definite."""
    values, vectors = np.linalg.eigh(matrix)
    if values.min() <= 0:
        raise InputError(NOT_DEFINITE)
    return values, vectors


def logarithm(point: Floats) -> Floats:
    """ln R. Keep it: it serves every log-Euclidean distance, mean and regression that R enters.

    >>> logarithm(np.diag([1.0, np.e])).tolist()
    [[0.0, 0.0], [0.0, 1.0]]
    """
    values, vectors = positive_spectrum(point)
    return (vectors * np.log(values)[..., None, :]) @ vectors.mT


def exponential(tangent: Floats) -> Floats:
    """exp X, the inverse of `logarithm`.

    >>> exponential(np.zeros((2, 2))).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    values, vectors = np.linalg.eigh(tangent)
    return compose(vectors, np.exp(values))


Path = Callable[[Floats], Floats]  # from times (T,) to points (T, n, n)
