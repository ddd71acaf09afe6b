"""The past as immutable segments, newest first, that merge into longer ones as they age."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes, Weights
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.pairs import Pairs, ends, node_bound, union

EVIDENCE_POWER = 0.25  # of a pair's count in one step: its hundredth event says little that its first did not
AMOUNT_RANGE = 1e4  # times the typical amount, either way, beyond which amounts are alike
UNKNOWN_UNIT = 0.0  # the typical amount of a segment whose amounts are already relative to that
HUB = 6.0  # times the mean degree in a step, to which a node's evidence is cut: one sender of spam changes nothing
DATING = 4  # a segment is at most this many times shorter than its age, which bounds the error of a date


class Weighting(NamedTuple):
    """A pair weighs count^count_power · (mean amount / typical amount)^amount_power."""

    count_power: float
    amount_power: float


class Segment(NamedTuple):
    pairs: Pairs
    evidence: Weights  # by pair, summed over its steps. Of a tie's two directions, the first has it all
    weight: float  # Σ evidence
    typical_amount: float
    first_window: int  # counted among the windows that had rows
    start: int  # a mark on the caller's clock

    @classmethod
    def of(
        cls, pairs: Pairs, amount_power: float, first_window: int, start: int, just_before: "Segments" = ()
    ) -> "Segment":
        """One step. A pair that was in the steps `just_before` adds only what it would have, had they all been one."""
        sample = slice(None, None, 1 + pairs.keys.size // 1000)
        means = np.sort(pairs.amounts[sample] / pairs.counts[sample])
        typical = means.item(means.size // 2) if means.size else 1.0
        evidence = np.zeros(pairs.keys.size, np.float32)
        degree = np.zeros(node_bound(pairs.keys))
        earlier = np.zeros(pairs.keys.size)
        for segment in just_before:
            _add_counts(segment.pairs, pairs.keys, earlier)
        _weigh_step(pairs, earlier, typical, Weighting(EVIDENCE_POWER, amount_power), evidence, degree)
        weight = _damp_hubs(pairs.keys, degree, HUB * degree.sum() / max(np.count_nonzero(degree), 1), evidence)
        return cls(pairs, evidence, weight, typical, first_window, start)

    def plus(self, later: "Segment") -> "Segment":
        keys, mine, theirs = union(self.pairs.keys, later.pairs.keys)
        pairs = Pairs(keys, np.zeros(keys.size, np.int64), np.zeros(keys.size))
        both = self._replace(pairs=pairs, evidence=np.zeros(keys.size, np.float32), weight=self.weight + later.weight)
        for part, places in ((self, mine), (later, theirs)):
            _add_to(pairs, both.evidence, part.pairs, part.evidence, places)
        return both


Segments = Sequence[Segment]


def compacted(segments: Segments) -> list[Segment]:
    """Merge neighbours that are together short beside their age, so that the count grows with the log of the past."""
    result, newer = list(segments[:1]), 0.0
    for segment in segments[1:]:
        if DATING * (result[-1].weight + segment.weight) <= newer and len(result) >= 2 * DATING:
            result[-1] = segment.plus(result[-1])
        else:
            newer += result[-1].weight
            result.append(segment)
    return result


def covering(segments: Segments, weight: float) -> int:
    """How many of the newest segments it takes to hold this weight. At least one."""
    for count, segment in enumerate(segments, 1):
        weight -= segment.weight
        if weight <= 0:
            return count
    return len(segments)


def spans_since(segments: Segments, onsets: Nodes) -> Nodes:
    """How many of the segments each node has had since its onset."""
    spans, later = np.full(onsets.size, len(segments), np.int32), np.flatnonzero(onsets > segments[-1].first_window)
    spans[later] = np.searchsorted([-segment.first_window for segment in segments], -onsets[later], side="right")
    return spans


@inline_kernel
def _power(base: float, exponent: float) -> float:
    """The usual power needs only roots, which are single instructions."""
    return math.sqrt(math.sqrt(base)) if exponent == 0.25 else math.pow(base, exponent)


@inline_kernel
def weight_of(count: float, relative_amount: float, weighting: Weighting) -> float:
    weight = _power(count, weighting.count_power)
    if relative_amount != count and weighting.amount_power:
        weight *= _power(min(max(relative_amount / count, 1 / AMOUNT_RANGE), AMOUNT_RANGE), weighting.amount_power)
    return weight


@no_alloc_kernel
def most_evidence(counts: Ints) -> float:
    """Of a step whose pairs have these counts, amounts aside."""
    total = 0.0
    for count in counts:
        total += _power(float(count), EVIDENCE_POWER) if count > 1 else 1.0
    return total


@no_alloc_kernel
def _add_counts(pairs: Pairs, keys: Ints, counts: Floats) -> None:
    """Add the count of each tie, in both directions, at the first of the `keys` that is that tie."""
    place = 0
    for index in range(pairs.keys.size):
        while place < keys.size and keys[place] >> 1 < pairs.keys[index] >> 1:
            place += 1
        if place < keys.size and keys[place] >> 1 == pairs.keys[index] >> 1:
            counts[place] += pairs.counts[index]


@no_alloc_kernel
def _weigh_step(
    pairs: Pairs, earlier: Floats, typical: float, weighting: Weighting, evidence: Weights, degree: Floats
) -> None:
    place = 0
    while place < evidence.size:
        is_mutual = place + 1 < evidence.size and pairs.keys[place] >> 1 == pairs.keys[place + 1] >> 1
        count, amount = pairs.counts[place], pairs.amounts[place]
        if is_mutual:
            count, amount = count + pairs.counts[place + 1], amount + pairs.amounts[place + 1]
        evidence[place] = weight_of(float(count), amount / typical, weighting)
        if earlier[place]:
            ratio = earlier[place] / count
            evidence[place] *= _power(1 + ratio, weighting.count_power) - _power(ratio, weighting.count_power)
        for node in ends(pairs.keys[place]):
            degree[node] += evidence[place]
        place += 1 + is_mutual


@no_alloc_kernel
def _damp_hubs(keys: Ints, degree: Floats, most: float, evidence: Weights) -> float:
    """Returns the sum of what is left."""
    total = 0.0
    for place in range(keys.size):
        low, high = ends(keys[place])
        evidence[place] *= min(most / max(degree[low], degree[high]), 1.0)
        total += evidence[place]
    return total


@no_alloc_kernel
def _add_to(sums: Pairs, sum_of_evidence: Weights, pairs: Pairs, evidence: Weights, places: Ints) -> None:
    for index in range(places.size):
        sums.counts[places[index]] += pairs.counts[index]
        sums.amounts[places[index]] += pairs.amounts[index]
        sum_of_evidence[places[index]] += evidence[index]
