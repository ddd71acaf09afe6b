"""One pass over a window's flows, which reduces each community to two pairs.

One pair is the community and its closest neighbour, which might merge. The other is its two halves, which might
part. A pair is five counts of event ends, in the order of the constants below.
"""

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import Graph, row

MERGE, SPLIT = 0, 1
BETWEEN, FIRST_INSIDE, SECOND_INSIDE, FIRST_OUTSIDE, SECOND_OUTSIDE = range(5)
COUNTS = 5


def find_pairs(flows: Graph, communities: Ints) -> tuple[Floats, Ints]:
    """Each community's two pairs (K, 2, 5), and the id of its closest neighbour (K,), or its own if it has none."""
    count = communities.size
    pairs, closest = np.empty((count, 2, COUNTS)), np.empty(count, np.int64)
    _find_pairs(flows, np.zeros((2 * count, 3)), np.zeros((3, count)), pairs, closest)
    return pairs, communities[closest]


@tight
def _find_pairs(flows: Graph, of_halves: Floats, of_wholes: Floats, pairs: Floats, closest: Ints) -> None:
    own, half_volume = of_halves[:, :2], of_halves[:, 2]  # `own` is the flow to either half of its own community
    inside, volume, toward = of_wholes[0], of_wholes[1], of_wholes[2]
    for half in range(half_volume.size):
        for tie in row(flows.starts, half):
            half_volume[half] += flows.weights[tie]
            if flows.neighbours[tie] >> 1 == half >> 1:
                own[half, flows.neighbours[tie] & 1] += flows.weights[tie]
        inside[half >> 1] += own[half, 0] + own[half, 1]
        volume[half >> 1] += half_volume[half]
    for label in range(closest.size):
        first, second = 2 * label, 2 * label + 1
        halves = half_volume[first], half_volume[second]
        _fill(pairs[label, SPLIT], own[first, 1], (own[first, 0], own[second, 1]), halves)
        other, between = _closest(flows, label, inside, toward)
        _fill(pairs[label, MERGE], between, (inside[label], inside[other]), (volume[label], volume[other]))
        closest[label] = other


@inner
def _closest(flows: Graph, label: int, inside: Floats, toward: Floats) -> tuple[int, float]:
    """A community's closest neighbour, and the flow between them."""
    first, last = flows.starts[2 * label], flows.starts[2 * label + 2]
    for tie in range(first, last):
        toward[flows.neighbours[tie] >> 1] += flows.weights[tie]
    best, closest, shared = -1.0, label, 0.0
    for tie in range(first, last):
        other = flows.neighbours[tie] // 2
        between, toward[other] = toward[other], 0.0
        if other == label or between <= 0:
            continue
        # Shrunk towards 0, or a tiny neighbour's one stray event would always win.
        shrunk = between * between / (between + 4)
        closeness = shrunk * (1 / (inside[label] + between + 4) + 1 / (inside[other] + between + 4))
        if closeness > best:
            best, closest, shared = closeness, other, between
    return closest, shared


@inner
def _fill(pair: Floats, between: float, inside: tuple[float, float], volume: tuple[float, float]) -> None:
    pair[BETWEEN] = between
    for side in range(2):
        pair[FIRST_INSIDE + side] = inside[side]
        pair[FIRST_OUTSIDE + side] = max(0.0, volume[side] - inside[side] - between)


@inner
def mixing(pair: Floats) -> tuple[Floats, Floats]:
    """How mixed a pair (5,) is, or each of many (5, T), and the events between its sides that full mixing would bring.

    Mixing is the normalised cut within the pair: 0 if the sides keep apart, and 1 if they ignore the difference.
    Being a ratio, it does not follow the day's volume.
    """
    first, second = pair[FIRST_INSIDE] + pair[BETWEEN], pair[SECOND_INSIDE] + pair[BETWEEN]
    expected = first * second / (first + second + 1e-12)
    return pair[BETWEEN] / (expected + 1e-12), expected
