"""Symmetric matrices of low rank, held as eigenpairs so that a long series fits in memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats

NEGLIGIBLE = 1e-6  # of the largest eigenvalue; the decomposition works in single precision


class LowRank(NamedTuple):
    """V·diag(λ)·Vᵀ. The singular values are the |λ|, and they come largest first."""

    values: Floats  # (r,)
    vectors: Floats  # (n, r), orthonormal

    @property
    def rank(self) -> int:
        return len(self.values)

    def dense(self) -> Floats:
        return (self.vectors * self.values) @ self.vectors.T

    def above(self, level: float) -> "LowRank":
        """The part whose singular values exceed `level`."""
        kept = np.abs(self.values) > level
        return LowRank(self.values[kept], self.vectors[:, kept])


def eigenpairs(matrix: Floats) -> LowRank:
    """A symmetric matrix (n, n) as all its eigenpairs.

    >>> eigenpairs(np.diag([1.0, -3.0])).values.tolist()
    [-3.0, 1.0]
    """
    values, vectors = np.linalg.eigh(matrix)
    order = np.argsort(-np.abs(values), kind="stable")
    return LowRank(values[order], vectors[:, order])


def combine(parts: Sequence[LowRank], weights: Sequence[float]) -> LowRank:
    """Σ wᵢ·Lᵢ, computed in the span of the parts where that is cheaper than in full.

    >>> combine([eigenpairs(np.eye(2))] * 2, [1, -1]).rank
    0
    """
    stacked = np.concatenate([part.vectors for part in parts], axis=1)
    values = np.concatenate([weight * part.values for part, weight in zip(parts, weights, strict=True)])
    if values.size < len(stacked):
        basis, coordinates = np.linalg.qr(stacked)
        small = eigenpairs((coordinates * values) @ coordinates.T)
        total = LowRank(small.values, basis @ small.vectors)
    else:
        total = eigenpairs((stacked * values) @ stacked.T)
    return total.above(NEGLIGIBLE * np.abs(values).max(initial=0))


def average(parts: Sequence[LowRank]) -> LowRank:
    """L̄, the mean of the low-rank parts of a window or a phase.

    >>> first, second = (LowRank(np.array([4.0]), axis[:, None]) for axis in np.eye(2))
    >>> average([first, second]).values.tolist()
    [2.0, 2.0]
    """
    return combine(parts, [1 / len(parts)] * len(parts))


def squared_distance(old: LowRank, new: LowRank) -> float:
    """‖new − old‖² in the Frobenius norm, without forming either matrix.

    >>> squared_distance(eigenpairs(np.eye(2)), eigenpairs(3 * np.eye(2)))
    8.0
    """
    turn = old.vectors.T @ new.vectors
    stray = new.vectors - old.vectors @ turn
    inside = (turn * new.values) @ turn.T - np.diag(old.values)
    across = (stray * new.values) @ turn.T
    outside = (stray.T @ stray) * new.values
    return float((inside**2).sum() + 2 * (across**2).sum() + np.vdot(outside, outside.T))
