"""Which regions the ties no longer tell apart."""

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.boundaries.evidence import NEARLY_ALL, TINY, closeness, lift, naming_cost, separation_gain
from graphtide.core.boundaries.regions import Regions
from graphtide.core.graph import Graph

# On the scale of `closeness`. The gap between SPLIT and MERGE keeps a borderline pair from going back and forth.
SPLIT = 0.3
MERGE = 0.6
THICK = 5.0  # observations per member from which a boundary that gains little is known to be worth little


def mingling(halves: Graph) -> bool:
    """Whether any region sends a notable part of its weight to half of another. Labels 2i and 2i + 1 are region i."""
    first = halves.sources
    own = first >> 1 == halves.neighbours >> 1
    inner = np.bincount(first, halves.weights * own, halves.starts.size)
    return bool((halves.weights[~own] > SPLIT / 4 * inner[first[~own]]).any())


def mergeable(between: Graph, regions: Regions, margin: float) -> list[tuple[int, int]]:
    """Disjoint pairs of labels that should merge, closest first. `between` is the graph of the regions."""
    inner = regions.volume * regions.cohesion
    first, second = between.sources, between.neighbours.astype(np.int64)
    near = (first != second) & (between.weights > SPLIT / 2 * inner[first])
    if not near.any():
        return []
    order = np.argsort(keys := first * inner.size + second)
    keys, weights = keys[order], between.weights[order].astype(np.float64)
    first, second = np.divmod(
        np.unique((np.minimum(first, second) * inner.size + np.maximum(first, second))[near]), inner.size
    )

    def weight(source: Ints, target: Ints) -> Floats:
        at = np.minimum(np.searchsorted(keys, source * inner.size + target), keys.size - 1)
        return np.where(keys[at] == source * inner.size + target, weights[at], 0.0)

    forth, back = weight(first, second), weight(second, first)
    one, other = inner[first] + forth + TINY, inner[second] + back + TINY
    volume, size, share = (column[first] + column[second] for column in (regions.volume, regions.size, regions.share))
    dispersion = np.maximum(regions.dispersion[first], regions.dispersion[second])
    cohesion, cut, normalised_cut = (one + other) / volume, (forth + back) / 2, forth / one + back / other
    near_by = closeness(normalised_cut, cohesion, share)

    # The cut must be surely heavier than one that would leave the two well apart.
    background = np.clip(1 / lift(cohesion, share), 0, 1)
    ratio = np.minimum((background + SPLIT / 2 * (1 - background)) / normalised_cut, 1)
    sure = cut / dispersion * (ratio - 1 - np.log(ratio)) > margin
    worth = separation_gain(one, other, cut) / dispersion / naming_cost(regions.size[first], size)
    merges = sure & ((near_by > MERGE) | ((near_by > SPLIT) & (worth < 1)))
    merges |= (share >= NEARLY_ALL) & (worth < 0.5) & (normalised_cut > MERGE) & (volume / dispersion > THICK * size)

    pairs: list[tuple[int, int]] = []
    taken: set[int] = set()
    for at in np.flatnonzero(merges)[np.argsort(-normalised_cut[merges], kind="stable")]:
        pair = int(first[at]), int(second[at])
        if taken.isdisjoint(pair):
            pairs.append(pair)
            taken.update(pair)
    return pairs
