"""Events summed by directed pair."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.compiled import inline_kernel, kernel

LARGEST_AMOUNT = 1e280  # of one event, so that no sum overflows


class Pairs(NamedTuple):
    """In rising order of key: `low << 32 | high << 1 | reversed`, so the two directions of a tie are adjacent."""

    keys: Ints
    counts: Ints
    amounts: Floats

    @classmethod
    def of(cls, sources: Nodes, targets: Nodes, amounts: Floats) -> "Pairs":
        """The sums do not depend on the order of the events."""
        keys = keys_of(sources, targets)
        if not keys.size or amounts.min() == amounts.max():
            keys.sort()
            amounts = np.minimum(amounts, LARGEST_AMOUNT)
        else:
            order = keys.argsort()
            keys, amounts = keys.take(order), np.minimum(amounts.take(order), LARGEST_AMOUNT)
        return cls(*_sum_runs(keys, amounts))

    @property
    def sources(self) -> Nodes:
        return directed_ends(self.keys)[0]

    @property
    def targets(self) -> Nodes:
        return directed_ends(self.keys)[1]

    def plus(self, other: "Pairs") -> "Pairs":
        keys, mine, theirs = union(self.keys, other.keys)
        counts, amounts = np.zeros(keys.size, np.int64), np.zeros(keys.size)
        counts[mine], amounts[mine] = self.counts, self.amounts
        counts[theirs] += other.counts
        amounts[theirs] += other.amounts
        return Pairs(keys, counts, amounts)


NO_PAIRS = Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def keys_of(sources: Nodes, targets: Nodes) -> Ints:
    low, high = np.minimum(sources, targets).astype(np.int64), np.maximum(sources, targets).astype(np.int64)
    keys: Ints = low << 32 | high << 1 | (sources > targets)
    return keys


@inline_kernel
def ends(key: int) -> tuple[int, int]:
    """The lower and the higher node of a key, or of an array of keys."""
    return key >> 32, key >> 1 & 0x7FFFFFFF


def directed_ends(keys: Ints) -> tuple[Nodes, Nodes]:
    low, high, is_reversed = keys >> 32, keys >> 1 & 0x7FFFFFFF, keys & 1
    return np.where(is_reversed, high, low).astype(np.int32), np.where(is_reversed, low, high).astype(np.int32)


def renumbered(keys: Ints, new_number: Nodes) -> Ints:
    """The keys keep their order if the nodes do."""
    sources, targets = directed_ends(keys)
    return keys_of(new_number[sources], new_number[targets])


@kernel
def union(first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """Of two rising arrays, with the place that each of their keys has in it."""
    keys = np.empty(first.size + second.size, np.int64)
    first_places, second_places = np.empty(first.size, np.int64), np.empty(second.size, np.int64)
    one = other = count = 0
    while one < first.size or other < second.size:
        from_first = other == second.size or (one < first.size and first[one] <= second[other])
        key = first[one] if from_first else second[other]
        if from_first:
            first_places[one] = count
            one += 1
        if other < second.size and second[other] == key:
            second_places[other] = count
            other += 1
        keys[count] = key
        count += 1
    return keys[:count].copy(), first_places, second_places


@kernel
def _sum_runs(keys: Ints, amounts: Floats) -> tuple[Ints, Ints, Floats]:
    runs = 0
    for place in range(keys.size):
        runs += place == 0 or keys[place] != keys[place - 1]
    distinct, counts, sums = np.empty(runs, np.int64), np.empty(runs, np.int64), np.empty(runs)
    first = 0
    for run in range(runs):
        last, largest = first, 0.0
        while last < keys.size and keys[last] == keys[first]:
            largest = max(largest, amounts[last])
            last += 1
        distinct[run], counts[run], sums[run] = keys[first], last - first, _exact_sum(amounts, first, last, largest)
        first = last
    return distinct, counts, sums


@inline_kernel
def _exact_sum(amounts: Floats, first: int, last: int, largest: float) -> float:
    """Each term is cut into two parts, rounded so that the parts add up without error, in any order."""
    if last - first == 1:
        return largest
    coarse_unit = 4.0 * largest * (last - first)
    fine_unit = coarse_unit * (last - first) * 2.0**-50
    coarse = fine = 0.0
    for place in range(first, last):
        part = (coarse_unit + amounts[place]) - coarse_unit
        coarse += part
        fine += (fine_unit + (amounts[place] - part)) - fine_unit
    return coarse + fine
