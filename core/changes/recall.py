"""The graph that some segments make together."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.changes.history import AMOUNT_RANGE, Segments, Weighting, spans_since, weight_of
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.edges import EdgeList
from graphtide.core.graph import reserve
from graphtide.core.memory import AHEAD, CACHED_NODES, prefetch
from graphtide.core.pairs import Pairs, ends

BLOCK = 1 << 15  # pairs that are summed at a time, so that they stay in the processor's cache

# A pair of one segment, and then the sum of a tie's. The amount is in typical amounts.
_ENTRY = np.dtype([("low", "u4"), ("high", "u4"), ("count", "f4"), ("amount", "f4")])
_Entries = NDArray[np.void]


class _Scales(NamedTuple):
    spans: Nodes  # by node: the segments that speak for it. Empty if all do for everyone
    by_span: Floats  # what makes up for the others
    typical_amount: float
    weighting: Weighting


def recall(segments: Segments, onsets: Nodes, weighting: Weighting) -> EdgeList:
    """A tie counts from the later of its ends' `onsets`, scaled up to the whole span.

    Weights are made concave after summing, so the cut into windows and steps cannot matter.
    """
    spans, by_span = onsets[:0], np.empty(0)
    if onsets.max(initial=0) > segments[-1].first_window:
        exposure = np.cumsum([0.0, *(segment.weight for segment in segments)])
        by_span = (exposure[-1] / np.maximum(exposure, 1e-9)) ** weighting.count_power
        spans = spans_since(segments, onsets)
    scales = _Scales(spans, by_span, segments[0].typical_amount, weighting)
    parts = [segment.pairs for segment in segments]
    size = sum(pairs.keys.size for pairs in parts)
    bounds, cuts = _blocks(parts, size, onsets.size)
    edges, count, done, seen_at = EdgeList.empty(size), 0, 0, np.full(onsets.size, -1, np.int32)
    for block, (first, last) in enumerate(pairwise(bounds)):
        starts = np.zeros(last - first + 1, np.int64)
        for pairs, cut in zip(parts, cuts, strict=True):
            _count(pairs.keys, cut[block], cut[block + 1], first, starts)
        entries = np.empty(_reserve(starts), _ENTRY)
        for age, (pairs, cut) in enumerate(zip(parts, cuts, strict=True)):
            _file(pairs, cut[block], cut[block + 1], first, starts, age, scales, entries)
        ties = _sum_repeats(entries, done, seen_at)
        count, done = _weigh(entries[:ties], scales, edges, count), done + ties
    return edges.head(count)


def _blocks(parts: list[Pairs], size: int, nodes: int) -> tuple[list[int], list[list[int]]]:
    """The lower ends at which blocks begin, and the places of those in each of the parts."""
    if size <= BLOCK:
        return [0, nodes], [[0, pairs.keys.size] for pairs in parts]
    keys = max((pairs.keys for pairs in parts), key=len)
    stride = BLOCK * keys.size // size + 1
    bounds = np.array([0, *(keys[stride::stride] >> 32), nodes])
    return bounds.tolist(), [pairs.keys.searchsorted(bounds << 32).tolist() for pairs in parts]


@no_alloc_kernel
def _count(keys: Ints, start: int, stop: int, first: int, starts: Ints) -> None:
    for key in keys[start:stop]:
        starts[np.uint64(ends(key)[0] - first + 1)] += 1


@no_alloc_kernel
def _reserve(starts: Ints) -> int:
    return reserve(starts)


@no_alloc_kernel
def _file(
    pairs: Pairs, start: int, stop: int, first: int, starts: Ints, age: int, scales: _Scales, entries: _Entries
) -> None:
    """Put each pair with the others of its lower end."""
    spans = scales.spans
    for place in range(np.uint64(start), np.uint64(stop)):
        (low, high), count = ends(pairs.keys[place]), float(pairs.counts[place])
        if spans.size:
            count *= age < min(spans[np.uint64(low)], spans[np.uint64(high)])
        cursor = np.uint64(low - first + 1)
        entry = entries[np.uint64(starts[cursor])]
        entry["low"], entry["high"], entry["count"] = low, high, count
        entry["amount"] = min(pairs.amounts[place] / scales.typical_amount, AMOUNT_RANGE * count)
        starts[cursor] += 1


@no_alloc_kernel
def _sum_repeats(entries: _Entries, done: int, seen_at: Nodes) -> int:
    """In place, and without a branch to guess. `seen_at` has each higher end's last tie, counted from `done`."""
    ties, first, last_low = 0, 0, -1
    for at in range(entries.size):
        if seen_at.size > CACHED_NODES:
            prefetch(seen_at, entries[min(at + AHEAD, entries.size - 1)]["high"])
        entry, fresh = entries[at], entries[np.uint64(ties)]
        low, high, count, amount = entry["low"], entry["high"], entry["count"], entry["amount"]
        fresh["low"], fresh["high"], fresh["count"], fresh["amount"] = low, high, 0, 0
        first, last_low, seen = max(first, ties * (low != last_low)), low, seen_at[high] - done
        place = ties + (seen - ties) * (seen >= first)
        tie = entries[np.uint64(place)]
        tie["count"] += count
        tie["amount"] += amount
        seen_at[high], ties = place + done, ties + (seen < first)
    return ties


@no_alloc_kernel
def _weigh(ties: _Entries, scales: _Scales, edges: EdgeList, count: int) -> int:
    """Append the ties that have any weight."""
    spans = scales.spans
    for place in range(ties.size):
        tie, at = ties[place], np.uint64(count)
        weight = weight_of(float(tie["count"]), float(tie["amount"]), scales.weighting)
        if spans.size:
            weight *= scales.by_span[np.uint64(min(spans[tie["low"]], spans[tie["high"]]))]
        edges.lows[at], edges.highs[at], edges.weights[at] = tie["low"], tie["high"], weight
        count += edges.weights[at] > 0
    return count
