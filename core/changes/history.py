"""The past as immutable segments, newest first, that merge into longer ones as they age."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes, Weights
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.graph import Graph, empty_graph, reserve, row
from graphtide.core.pairs import Pairs, ends, node_bound, union
from graphtide.core.prefetch import AHEAD, prefetch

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


def recall(segments: Segments, onsets: Nodes, weighting: Weighting) -> Graph:
    """The graph of these segments. A tie counts from the later of its ends' `onsets`, scaled up to the whole span.

    Weights are made concave after summing, so the cut into windows and steps cannot matter.
    """
    nodes, firsts = onsets.size, np.array([segment.first_window for segment in segments])
    spans = np.searchsorted(-firsts, -onsets, side="right").astype(np.int32)
    exposure = np.cumsum([0.0, *(segment.weight for segment in segments)])
    starts = np.zeros(nodes + 1, np.int64)
    for age, segment in enumerate(segments):
        _count_rows(segment.pairs.keys, age, spans, starts)
    entries = _reserve(starts)
    rows = _Rows(starts, np.empty(entries, np.uint32), np.empty(entries, np.float32), np.empty(entries, np.float32))
    for age, segment in enumerate(segments):
        _fill_rows(segment.pairs, age, spans, segments[0].typical_amount, rows)
    degrees = np.zeros(nodes + 1, np.int64)
    scale = (exposure[-1] / np.maximum(exposure, 1e-9)) ** weighting.count_power
    ties = _sum_rows(rows, spans, scale, weighting, np.full(nodes, -1, np.int32), degrees)
    graph = empty_graph(nodes, 2 * ties)._replace(starts=degrees)
    _mirror(rows, graph)
    return graph


class _Rows(NamedTuple):
    """Each tie in the row of its lower end."""

    starts: Ints
    others: np.ndarray
    counts: Weights  # in the end, the weights
    amounts: Weights  # in typical amounts


@inline_kernel
def _power(base: float, exponent: float) -> float:
    """The usual power needs only roots, which are single instructions."""
    return math.sqrt(math.sqrt(base)) if exponent == 0.25 else math.pow(base, exponent)


@inline_kernel
def _weight(count: float, relative_amount: float, weighting: Weighting) -> float:
    weight = _power(count, weighting.count_power)
    if relative_amount != count and weighting.amount_power:
        weight *= _power(min(max(relative_amount / count, 1 / AMOUNT_RANGE), AMOUNT_RANGE), weighting.amount_power)
    return weight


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
        evidence[place] = _weight(float(count), amount / typical, weighting)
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


@no_alloc_kernel
def _count_rows(keys: Ints, age: int, spans: Nodes, starts: Ints) -> None:
    for key in keys:
        low, high = ends(key)
        starts[low + 1] += age < min(spans[low], spans[high])


@no_alloc_kernel
def _reserve(starts: Ints) -> int:
    return reserve(starts)


@no_alloc_kernel
def _fill_rows(pairs: Pairs, age: int, spans: Nodes, typical: float, rows: _Rows) -> None:
    for place in range(pairs.keys.size):
        low, high = ends(pairs.keys[place])
        if age < min(spans[low], spans[high]):
            at = rows.starts[low + 1]
            rows.others[at], rows.counts[at] = high, pairs.counts[place]
            rows.amounts[at] = min(pairs.amounts[place] / typical, AMOUNT_RANGE * pairs.counts[place])
            rows.starts[low + 1] = at + 1


@no_alloc_kernel
def _sum_rows(rows: _Rows, spans: Nodes, scale: Floats, weighting: Weighting, seen_at: Nodes, degrees: Ints) -> int:
    """Sum the repeats of each tie in place and weigh it, and count each node's ties at `degrees[node + 1]`."""
    end = stop = 0
    for low in range(spans.size):
        first, start, stop = end, stop, rows.starts[low + 1]
        for at in range(start, stop):
            later = rows.others[min(at + AHEAD, rows.others.size - 1)]
            prefetch(seen_at, later)
            prefetch(degrees, later + 1)
            high, count, amount = rows.others[at], rows.counts[at], rows.amounts[at]
            if seen_at[high] >= first:
                rows.counts[seen_at[high]] += count
                rows.amounts[seen_at[high]] += amount
            else:
                rows.others[end], rows.counts[end], rows.amounts[end], seen_at[high] = high, count, amount, end
                end += 1
        for at in range(first, end):
            high = rows.others[at]
            weight = _weight(float(rows.counts[at]), float(rows.amounts[at]), weighting)
            rows.counts[at] = weight * scale[min(spans[low], spans[high])]
            degrees[high + 1] += 1
        degrees[low + 1] += end - first
        rows.starts[low + 1] = end
    return end


@no_alloc_kernel
def _mirror(rows: _Rows, graph: Graph) -> None:
    starts, neighbours, weights = graph
    reserve(starts)
    for low in range(starts.size - 1):
        for at in row(rows.starts, low):
            prefetch(starts, rows.others[min(at + 2 * AHEAD, rows.starts[-1] - 1)] + 1)
            later = starts[rows.others[min(at + AHEAD, rows.starts[-1] - 1)] + 1]
            prefetch(neighbours, later)
            prefetch(weights, later)
            high, weight = rows.others[at], rows.counts[at]
            neighbours[starts[low + 1]], weights[starts[low + 1]] = high, weight
            neighbours[starts[high + 1]], weights[starts[high + 1]] = low, weight
            starts[low + 1] += 1
            starts[high + 1] += 1
