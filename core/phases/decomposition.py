"""A = L + S + E: low-rank communities, sparse spikes and dense noise (equations 3 and 4).

min ‖L‖∗ + γ·‖S‖₁ + α·‖E‖²_F is solved by the alternating splitting augmented Lagrangian method (ASALM). With
T = A + Λ/β, a round is

    E ← β/(2α + β)·(T − L − S)
    S ← T − L − E, with its entries shrunk by γ/β
    L ← T − S − E, with its singular values shrunk by 1/β
    Λ ← Λ + β·(A − L − S − E)

Only the singular values above 1/β matter, and they move little from round to round. So each round improves the last
round's eigenvectors by one Krylov step, where the textbook method takes a full SVD.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Weights
from graphtide.core.compiled import kernel
from graphtide.core.dense import as_symmetric
from graphtide.core.errors import InputError
from graphtide.core.phases.low_rank import LowRank, eigenpairs, squared_distance

TOLERANCE = 1e-8  # on the paper's stopping ratio, which is a squared relative change
MOST_ROUNDS = 500
SPARE = 8  # eigenvectors followed beyond the rank, so that a new component is noticed


class Decomposition(NamedTuple):
    low_rank: LowRank
    sparse: Floats  # (n, n)
    noise: Floats  # (n, n)


class _Rates(NamedTuple):
    noise_share: np.float32  # β/(2α + β)
    spike_level: np.float32  # γ/β


@kernel
def _round(graph: Weights, low: Weights, sparse: Weights, target: Weights, rates: _Rates) -> tuple[float, float]:
    """Update Λ, E and S in one pass, and return ‖ΔS‖² and ‖S‖².

    `target` is T − S − E, the matrix whose singular values get shrunk. It stands in for Λ, which is β·(target − L).
    """
    size = len(graph)
    moved, mass = np.zeros(size, np.float32), np.zeros(size, np.float32)  # by column, so that the loop vectorises
    for row in range(size):
        for column in range(size):
            rest = graph[row, column] + target[row, column] - low[row, column] - low[row, column]
            rest -= rates.noise_share * (rest - sparse[row, column])
            kept = min(max(rest, -rates.spike_level), rates.spike_level)
            spike = rest - kept
            moved[column] += (spike - sparse[row, column]) ** 2
            mass[column] += spike * spike
            sparse[row, column], target[row, column] = spike, low[row, column] + kept
    return float(moved.sum()), float(mass.sum())


def _improve(matrix: Weights, vectors: Floats, count: int) -> LowRank:
    """The `count` leading eigenpairs in the span of `vectors` and their images, or exactly if that is cheaper."""
    if 5 * count > len(matrix):
        pairs = eigenpairs(matrix.astype(np.float64))
        return LowRank(pairs.values[:count], pairs.vectors[:, :count])
    block = vectors[:, :count].astype(np.float32)
    fresh = np.random.default_rng(count).standard_normal((len(matrix), count - block.shape[1]), np.float32)
    block = np.hstack([block, fresh])
    basis = np.linalg.qr(np.hstack([block, matrix @ block]))[0]
    pairs = eigenpairs((basis.T @ (matrix @ basis)).astype(np.float64))
    return LowRank(pairs.values[:count], basis @ pairs.vectors[:, :count])


def _shrink(pairs: LowRank, level: float) -> LowRank:
    kept = pairs.above(level)
    return LowRank(kept.values - np.copysign(level, kept.values), kept.vectors)


def _single(part: LowRank) -> Weights:
    return np.asarray((part.vectors * part.values).astype(np.float32) @ part.vectors.T.astype(np.float32))


def _gamma(nodes: int, alpha: float, gamma: float | None) -> float:
    gamma = 1 / math.sqrt(nodes) if gamma is None else gamma
    if not (0 < alpha < math.inf and 0 < gamma < math.inf):
        raise InputError(f"alpha and gamma must be numbers above 0, not {alpha} and {gamma}")
    return gamma


def low_rank_part(
    adjacency: Any,
    alpha: float,
    gamma: float | None = None,
    start: LowRank | None = None,
    tolerance: float = TOLERANCE,
    give_up_above: int | None = None,
) -> LowRank:
    """L of a symmetric matrix (n, n). γ is 1/√n unless given, and `start` is the L of a similar matrix.

    A component enters L when it stands out by more than 1/2α, so a larger α gives a higher rank. If the rank passes
    `give_up_above`, L is returned unfinished.

    >>> low_rank_part(np.kron(np.eye(2), np.ones((20, 20))), alpha=0.5).values.round(2).tolist()
    [19.0, 19.0]
    """
    graph = as_symmetric(adjacency).astype(np.float32)
    gamma = _gamma(len(graph), alpha, gamma)
    if not graph.any():
        return LowRank(np.empty(0), np.empty((len(graph), 0)))
    pairs = start or LowRank(np.empty(0), np.empty((len(graph), 0)))
    for _ in range(2):
        pairs = _improve(graph, pairs.vectors, (start.rank if start else SPARE) + SPARE)
    part = start or _shrink(pairs, 1 / (2 * alpha))
    # Begin with the S, E and Λ = 2αE that are best for this L.
    low = _single(part)
    noise = np.clip(graph - low, -gamma / (2 * alpha), gamma / (2 * alpha))
    # β sets the pace and not the optimum. The ratio of Λ to the residual is a pace that suits every graph.
    residual = float(np.linalg.norm(graph - low))
    beta = 2 * alpha * (float(np.linalg.norm(noise)) / residual if residual else 1.0)
    sparse, target = graph - low - noise, low + 2 * alpha / beta * noise
    rates = _Rates(np.float32(beta / (2 * alpha + beta)), np.float32(gamma / beta))
    for _ in range(MOST_ROUNDS):
        moved, mass = _round(graph, low, sparse, target, rates)
        pairs = _improve(target, pairs.vectors, part.rank + SPARE + part.rank // 8)
        before, part = part, _shrink(pairs, 1 / beta)
        moved += squared_distance(before, part)
        if part.rank == before.rank and moved <= tolerance * (mass + part.values @ part.values + 1):
            break
        if give_up_above is not None and part.rank > give_up_above:
            break
        low = _single(part)
    return part


def low_rank_parts(series: Iterable[Any], alpha: float, gamma: float | None = None) -> list[LowRank]:
    """`low_rank_part` of each snapshot, started from that of the one before.

    >>> [part.rank for part in low_rank_parts([np.kron(np.eye(k), np.ones((60 // k,) * 2)) for k in (2, 3)], 0.5)]
    [2, 3]
    """
    parts: list[LowRank] = []
    for snapshot in series:
        if parts and np.shape(snapshot)[0] != len(parts[0].vectors):
            raise InputError("the snapshots differ in size: give each a row for every node, of zeros if it is absent")
        parts.append(low_rank_part(snapshot, alpha, gamma, parts[-1] if parts else None))
    return parts


def complete(adjacency: Any, low_rank: LowRank, alpha: float, gamma: float | None = None) -> Decomposition:
    """The S and E that go with L: E is A − L clipped to ±γ/2α, and S is what the clipping leaves.

    >>> complete([[0.0, 3.0], [3.0, 0.0]], eigenpairs(np.zeros((2, 2))), alpha=0.5, gamma=1).sparse.tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    rest = as_symmetric(adjacency) - low_rank.dense()
    level = _gamma(len(rest), alpha, gamma) / (2 * alpha)
    noise = np.clip(rest, -level, level)
    return Decomposition(low_rank, rest - noise, noise)


def decompose(adjacency: Any, alpha: float, gamma: float | None = None) -> Decomposition:
    """L, S and E of a symmetric matrix (n, n).

    >>> graph = np.kron(np.eye(2), np.ones((20, 20)))
    >>> graph[0, 39] = graph[39, 0] = 1
    >>> parts = decompose(graph, alpha=0.5)
    >>> parts.low_rank.rank, np.argwhere(parts.sparse).tolist()
    (2, [[0, 39], [39, 0]])
    """
    return complete(adjacency, low_rank_part(adjacency, alpha, gamma), alpha, gamma)
