"""One pass over a window's flows, which reduces each community to two pairs.

One pair is the community and its closest neighbour, which might merge. The other is its two halves, which might
part. A pair is five counts of event ends, in the order of the constants below.
"""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.compiled import kernel

MERGE, SPLIT = 0, 1
BETWEEN, FIRST_INSIDE, SECOND_INSIDE, FIRST_OUTSIDE, SECOND_OUTSIDE = range(5)
COUNTS = 5


class Flows(NamedTuple):
    """The CSR arrays of the events between halves of communities."""

    starts: Ints
    halves: Ints
    counts: Floats


@kernel
def _own_totals(flows: Flows) -> tuple[Floats, Floats]:
    """For each half, its flow to either half of its own community, and its whole volume."""
    volume = np.zeros(flows.starts.size - 1)
    own = np.zeros((volume.size, 2))
    for half in range(volume.size):
        for entry in range(flows.starts[half], flows.starts[half + 1]):
            other = flows.halves[entry]
            volume[half] += flows.counts[entry]
            if other >> 1 == half >> 1:
                own[half, other & 1] += flows.counts[entry]
    return own, volume


@kernel
def _fill(pair: Floats, between: float, inside: tuple[float, float], volume: tuple[float, float]) -> None:
    pair[BETWEEN] = between
    for side in range(2):
        pair[FIRST_INSIDE + side] = inside[side]
        pair[FIRST_OUTSIDE + side] = max(0.0, volume[side] - inside[side] - between)


@kernel
def find_pairs(flows: Flows, communities: Ints) -> tuple[Floats, Ints]:
    """Each community's two pairs (K, 2, 5), and the id of its closest neighbour (K,), or its own if it has none."""
    own, half_volume = _own_totals(flows)
    inside = own[0::2, 0] + own[0::2, 1] + own[1::2, 0] + own[1::2, 1]
    volume = half_volume[0::2] + half_volume[1::2]
    pairs, neighbours = np.zeros((communities.size, 2, COUNTS)), communities.copy()
    toward = np.zeros(communities.size)
    for row in range(communities.size):
        first, second = 2 * row, 2 * row + 1
        halves = (half_volume[first], half_volume[second])
        _fill(pairs[row, SPLIT], own[first, 1], (own[first, 0], own[second, 1]), halves)
        for entry in range(flows.starts[first], flows.starts[second + 1]):
            toward[flows.halves[entry] >> 1] += flows.counts[entry]
        best, closest, shared = -1.0, row, 0.0
        for entry in range(flows.starts[first], flows.starts[second + 1]):
            other = flows.halves[entry] >> 1
            between, toward[other] = toward[other], 0.0
            if other == row or between <= 0:
                continue
            # Shrunk towards 0, or a tiny neighbour's one stray event would always win.
            closeness = (
                between**2 / (between + 4) * (1 / (inside[row] + between + 4) + 1 / (inside[other] + between + 4))
            )
            if closeness > best:
                best, closest, shared = closeness, other, between
        _fill(pairs[row, MERGE], shared, (inside[row], inside[closest]), (volume[row], volume[closest]))
        neighbours[row] = communities[closest]
    return pairs, neighbours


def mixing(pairs: Floats) -> tuple[Floats, Floats]:
    """How mixed each pair is, and the count of events between its sides that full mixing would bring.

    Mixing is the normalised cut within the pair: 0 if the sides keep apart, and 1 if they ignore the difference.
    Being a ratio, it does not follow the day's volume.
    """
    between = pairs[..., BETWEEN]
    first, second = pairs[..., FIRST_INSIDE] + between, pairs[..., SECOND_INSIDE] + between
    expected = first * second / (first + second + 1e-12)
    return between / (expected + 1e-12), expected
