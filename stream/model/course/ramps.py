"""Whether a pair's mixing is on a ramp, and when the geodesic fitted to that ramp arrives."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats
from graphtide.core.geometry import log_euclidean
from graphtide.core.geometry.series import Geometry, trend
from graphtide.stream.model.course.pairs import (
    BETWEEN,
    FIRST_INSIDE,
    FIRST_OUTSIDE,
    SECOND_INSIDE,
    SECOND_OUTSIDE,
    mixing,
)

LEAST_BASELINE = 6  # level windows before a ramp, from which the pair's own noise is learnt
LONGEST_RAMP = 12
HORIZON = 16  # windows; nothing further off is forecast
LEAST_MOVE = 0.15  # of mixing, which runs from 0 to 1
MOVE_EVIDENCE = 36.0  # χ² by which the ramp must beat a level line: six standard errors
SHAPE_EVIDENCE = 9.0  # χ² by which it must beat the best abrupt step
BIAS = 1e-3  # of the pair's volume


class Rule(NamedTuple):
    direction: int  # in which mixing moves
    arrival: float  # the mixing at which the change has happened
    too_late: float  # past this there is nothing left to forecast
    blurred: int  # windows that an abrupt step may spend between its two levels


# A step in the middle of a window shows as two. A split's first window does not show, as the halves predate it.
RULES = (Rule(+1, arrival=0.8, too_late=0.8, blurred=1), Rule(-1, arrival=0.25, too_late=0.3, blurred=0))


def _scatter(values: Floats, weights: Floats) -> Floats:
    """Σ w·(value − mean)² over the first 0, 1, …, n values."""
    mass, first, second = (np.cumsum(weights * values**power) for power in range(3))
    return np.append(0, second - first**2 / mass)


def ramp_length(pairs: Floats, longest: int, rule: Rule, sensitivity: float) -> int:
    """How many of a pair's last windows (T, 5), at most `longest`, lie on a significant ramp; 0 if there is none."""
    level, expected = mixing(pairs.T)
    expected = expected + 1e-9
    # Counts are noisier at the higher level, so the Poisson variance is taken between the two.
    variance = max((level[-1] + np.average(level, weights=expected)) / 2, 1 / expected.mean())
    weights = expected / variance
    head, tail = _scatter(level, weights), _scatter(level[::-1], weights[::-1])[::-1]
    step_misfit = (head[: len(head) - rule.blurred] + tail[rule.blurred :]).min()
    best, least_misfit = 0, step_misfit
    for length in range(2 + rule.blurred, min(longest, len(level) - LEAST_BASELINE) + 1):
        start = len(level) - length
        mass, times = weights[start:].sum(), np.arange(1.0 - length, 1)
        centre, middle = weights[start:] @ times / mass, weights[start:] @ level[start:] / mass
        lever = weights[start:] * (times - centre)
        slope = lever @ level[start:] / (lever @ times)
        misfit = head[start] + tail[start] - slope**2 * (lever @ times)
        baseline = weights[:start] @ level[:start] / weights[:start].sum()
        moved = rule.direction * (middle - slope * centre - baseline)
        # Real streams are burstier than Poisson's. The level windows say by how much.
        noise = max(1.0, head[start] / (start - 1)) / sensitivity
        if (
            misfit < least_misfit
            and rule.direction * slope > 0
            and rule.direction * (level[start] - baseline) > 0
            and moved >= LEAST_MOVE
            and head[-1] - misfit >= MOVE_EVIDENCE * noise
            and step_misfit - misfit >= SHAPE_EVIDENCE * noise
        ):
            best, least_misfit = length, misfit
    return best


def windows_to_arrival(pairs: Floats, rule: Rule, geometry: Geometry = log_euclidean) -> int | None:
    """In how many windows the geodesic through a ramp (T, 5) arrives; None if not within the horizon.

    The geodesic is that of the pair's neighbourhood: a graph of the two sides and everyone else.
    """
    volumes = (
        pairs[:, BETWEEN, None] + pairs[:, [FIRST_INSIDE, SECOND_INSIDE]] + pairs[:, [FIRST_OUTSIDE, SECOND_OUTSIDE]]
    )
    times = np.flatnonzero(volumes.all(axis=1))
    if times.size < 2:
        return None
    total = volumes[times].sum(axis=1, keepdims=True)
    graphs = np.zeros((times.size, 3, 3))
    graphs[:, [0, 0, 1], [1, 2, 2]] = pairs[times][:, [BETWEEN, FIRST_OUTSIDE, SECOND_OUTSIDE]] / total
    ahead = np.arange(1.0, HORIZON + 1)
    future = np.maximum(trend(graphs + graphs.mT, times + 1.0 - len(pairs), ahead, geometry, BIAS), 0)
    # A Laplacian has no loops, so the events inside follow from each side's keeping its share of the volume.
    within = np.maximum((volumes[times] / total).mean(axis=0) - future[:, :2, 2], 1e-9)
    arrived = rule.direction * (future[:, 0, 1] * (1 / within).sum(axis=1) - rule.arrival) >= 0
    return int(ahead[arrived.argmax()]) if arrived.any() else None
