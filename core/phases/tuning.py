"""The choice of α, by the stability of the rank and the inconsistency of L."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.dense import as_symmetric
from graphtide.core.phases.decomposition import low_rank_part
from graphtide.core.phases.low_rank import LowRank, squared_distance

CANDIDATES = 17  # each about 1.2 times the one before
SAMPLES = 10
UNSTABLE = 1 / 3  # a step in α is unstable if it changes the rank of more than this share of the samples
ROUGH = 1e-6  # the decomposition's tolerance while tuning


class Tuning(NamedTuple):
    alpha: float
    candidates: Floats  # (A,): those tried before L was flooded by noise or began to wither
    ranks: Ints  # (A, samples)
    inconsistencies: Floats  # (A − 1,): between each candidate and the next, averaged over the samples


def alpha_range(nodes: int) -> tuple[float, float]:
    """The paper's range for weights from 0 to 1: 0.5 to 10 times 1/√(n + √(8n)).

    >>> [round(end, 3) for end in alpha_range(1000)]
    [0.015, 0.303]
    """
    unit = 1 / math.sqrt(nodes + math.sqrt(8 * nodes))
    return 0.5 * unit, 10 * unit


def inconsistency(part: LowRank, following: LowRank) -> float:
    """‖L − L′‖ / ‖L + 1‖ in the Frobenius norm, between the low-rank parts for one α and the next.

    >>> inconsistency(LowRank(np.array([1.0]), np.eye(1)), LowRank(np.array([2.0]), np.eye(1)))
    0.5
    """
    total = part.values @ part.vectors.sum(axis=0) ** 2
    return math.sqrt(
        squared_distance(part, following) / (part.values @ part.values + 2 * total + len(part.vectors) ** 2)
    )


def choose_alpha(series: Sequence[Any], gamma: float | None = None) -> Tuning:
    """The α of least inconsistency within the widest range over which the ranks hold still.

    The paper reads both off a plot of some evenly spaced snapshots. The rule for doing so unaided is ours.

    >>> noise = np.random.default_rng(0).uniform(0, 0.2, (60, 60))
    >>> graph = 0.6 * np.kron(np.eye(3), np.ones((20, 20))) + noise + noise.T
    >>> low_rank_part(graph, choose_alpha([graph]).alpha).rank
    3
    """
    steps = np.unique(np.linspace(0, len(series) - 1, SAMPLES).round().astype(int))
    samples = [as_symmetric(series[step]).astype(np.float32) for step in steps]
    candidates, flood = np.geomspace(*alpha_range(len(samples[0])), CANDIDATES), max(12, len(samples[0]) // 8)
    table: list[list[LowRank]] = []
    for alpha in candidates:
        row: list[LowRank] = []
        for index, sample in enumerate(samples):
            row.append(low_rank_part(sample, alpha, gamma, table[-1][index] if table else None, ROUGH, flood))
            if sum(part.rank > flood for part in row) > UNSTABLE * len(samples) and len(table) > 1:
                return _choose(candidates[: len(table)], table)
        # On unweighted graphs a large α moves the communities themselves into S.
        if len(table) > 1 and _mass(row) < 0.99 * _mass(table[-1]):
            break
        table.append(row)
    return _choose(candidates[: len(table)], table)


def _mass(parts: list[LowRank]) -> float:
    return sum(float(np.abs(part.values).sum()) for part in parts)


def _choose(candidates: Floats, table: list[list[LowRank]]) -> Tuning:
    ranks = np.array([[part.rank for part in row] for row in table])
    gaps = np.array([np.mean(list(map(inconsistency, *rows))) for rows in pairwise(table)])
    unrest = (np.diff(ranks, axis=0) != 0).mean(axis=1)
    # A rank below 2 holds no communities, however stable it is.
    unrest += (ranks[:-1].max(axis=1) < 2) * 2
    stable = unrest <= max(UNSTABLE, unrest.min())
    ranges = [list(steps) for holds, steps in groupby(range(len(stable)), stable.__getitem__) if holds]
    widest = max(ranges, key=lambda steps: candidates[steps[-1] + 1] - candidates[steps[0]])
    return Tuning(float(candidates[min(widest, key=gaps.__getitem__) + 1]), candidates, ranks, gaps)
