"""ASALM as the paper states it, with a full SVD in every round: the yardstick for speed and for correctness."""

import numpy as np

from graphtide.core.arrays import Floats
from graphtide.core.phases.decomposition import TOLERANCE


def asalm(graph: Floats, alpha: float, beta: float | None = None, tolerance: float = TOLERANCE) -> tuple[Floats, int]:
    """L and its rank. β is the paper's unless given."""
    gamma, beta = len(graph) ** -0.5, beta or 0.15 / float(np.abs(graph).mean())
    low, sparse, multiplier = np.zeros((3, *graph.shape))
    while True:
        target, earlier = graph + multiplier / beta, np.array([low, sparse])
        noise = beta / (2 * alpha + beta) * (target - low - sparse)
        rest = target - low - noise
        sparse = rest - np.clip(rest, -gamma / beta, gamma / beta)
        left, values, right = np.linalg.svd(target - sparse - noise)
        rank = int((values > 1 / beta).sum())
        low = (left[:, :rank] * (values[:rank] - 1 / beta)) @ right[:rank]
        multiplier += beta * (graph - low - sparse - noise)
        if ((np.array([low, sparse]) - earlier) ** 2).sum() <= tolerance * ((earlier**2).sum() + 1):
            return low, rank
