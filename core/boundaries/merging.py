"""Which regions the ties no longer tell apart."""

import math

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.boundaries.evidence import NEARLY_ALL, TINY, closeness, lift, naming_cost, separation_gain
from graphtide.core.boundaries.regions import Regions
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import Graph, row

# On the scale of `closeness`. The gap between SPLIT and MERGE keeps a borderline pair from going back and forth.
SPLIT = 0.3
MERGE = 0.6
THICK = 5.0  # observations per member from which a boundary that gains little is known to be worth little


@tight
def mingling(halves: Graph) -> bool:
    """Whether any region sends a notable part of its weight to half of another. Labels 2i and 2i + 1 are region i."""
    for half in range(halves.starts.size - 1):
        own = heaviest = 0.0
        for tie in row(halves.starts, half):
            if halves.neighbours[tie] >> 1 == half >> 1:
                own += halves.weights[tie]
            else:
                heaviest = max(heaviest, halves.weights[tie])
        if heaviest > SPLIT / 4 * own:
            return True
    return False


def mergeable(between: Graph, regions: Regions, margin: float) -> list[tuple[int, int]]:
    """Disjoint pairs of labels that should merge, closest first. `between` is the graph of the regions."""
    count, first, second = regions.size.size, between.sources, between.neighbours.astype(np.int64)
    near = (first != second) & (between.weights > SPLIT / 2 * (regions.volume * regions.cohesion)[first])
    if not np.count_nonzero(near):
        return []
    order = np.argsort(keys := first * count + second)
    keys, weights = keys[order], between.weights[order].astype(np.float64)
    first, second = np.divmod(np.unique((np.minimum(first, second) * count + np.maximum(first, second))[near]), count)

    def weight(source: Ints, target: Ints) -> Floats:
        at = np.minimum(keys.searchsorted(source * count + target), keys.size - 1)
        return np.where(keys[at] == source * count + target, weights[at], 0.0)

    cuts = np.empty(first.size)
    _judge_pairs(regions, first, second, weight(first, second), weight(second, first), margin, cuts)
    pairs: list[tuple[int, int]] = []
    taken: set[int] = set()
    for at in np.argsort(-cuts, kind="stable")[: np.count_nonzero(cuts)]:
        pair = int(first[at]), int(second[at])
        if taken.isdisjoint(pair):
            pairs.append(pair)
            taken.update(pair)
    return pairs


@tight
def _judge_pairs(
    regions: Regions, first: Ints, second: Ints, forth: Floats, back: Floats, margin: float, cuts: Floats
) -> None:
    for at in range(cuts.size):
        cuts[at] = _cut_if_merging(regions, first[at], second[at], forth[at], back[at], margin)


@inner
def _cut_if_merging(regions: Regions, first: int, second: int, forth: float, back: float, margin: float) -> float:
    """The normalised cut between two regions if they should merge, or else 0."""
    one = regions.volume[first] * regions.cohesion[first] + forth + TINY
    other = regions.volume[second] * regions.cohesion[second] + back + TINY
    volume, size = regions.volume[first] + regions.volume[second], regions.size[first] + regions.size[second]
    share = regions.share[first] + regions.share[second]
    dispersion = max(regions.dispersion[first], regions.dispersion[second])
    cohesion, cut = (one + other) / volume, (forth + back) / 2
    normalised_cut: float = forth / one + back / other
    near_by = closeness(normalised_cut, cohesion, share)

    # The cut must be surely heavier than one that would leave the two well apart.
    background = min(1 / lift(cohesion, share), 1.0)
    ratio = min((background + SPLIT / 2 * (1 - background)) / normalised_cut, 1.0)
    sure = cut / dispersion * (ratio - 1 - math.log(ratio)) > margin
    worth = separation_gain(one, other, cut) / dispersion / naming_cost(regions.size[first], size)
    if sure and (near_by > MERGE or (near_by > SPLIT and worth < 1)):
        return normalised_cut
    whole_graph = share >= NEARLY_ALL and volume / dispersion > THICK * size
    return normalised_cut if whole_graph and worth < 0.5 and normalised_cut > MERGE else 0.0
