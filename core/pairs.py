"""Events summed by directed pair."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.compiled import inline_kernel, no_alloc_kernel

LARGEST_AMOUNT = 1e280  # of one event, so that no sum overflows
PAST_ALL_KEYS = 2**63 - 1  # a kernel that calls np.iinfo imports SciPy when it loads
LOOSE_PARTS = 16  # of a running sum


class Events(NamedTuple):
    sources: Nodes
    targets: Nodes
    amounts: Floats
    counts: Ints | None = None  # of the events that each row sums, if not 1

    def take(self, rows: Ints) -> "Events":
        counts = None if self.counts is None else self.counts[rows]
        return Events(self.sources[rows], self.targets[rows], self.amounts[rows], counts)


class Pairs(NamedTuple):
    """In rising order of key: `low << 32 | high << 1 | reversed`, so the two directions of a tie are adjacent."""

    keys: Ints
    counts: Ints
    amounts: Floats

    @classmethod
    def of(cls, sources: Nodes, targets: Nodes, amounts: Floats, counts: Ints | None = None) -> "Pairs":
        """The sums do not depend on the order of the events."""
        return cls._summed(keys_of(sources, targets), amounts, counts)

    @classmethod
    def of_distinct(cls, keys: Ints, amounts: Floats) -> "Pairs":
        return cls(keys, np.ones(keys.size, np.int64), np.minimum(amounts, LARGEST_AMOUNT))

    @classmethod
    def sum(cls, parts: Sequence["Pairs"]) -> "Pairs":
        if len(parts) < 2:
            return parts[0] if parts else NO_PAIRS
        keys, counts, amounts = (np.concatenate(column) for column in zip(*parts, strict=True))
        return cls._summed(keys, amounts, counts)

    @classmethod
    def _summed(cls, keys: Ints, amounts: Floats, counts: Ints | None) -> "Pairs":
        """It takes over the keys."""
        amounts = np.minimum(amounts, LARGEST_AMOUNT)
        if counts is None and not np.count_nonzero(amounts != amounts[:1]):
            keys.sort()
        else:
            order = _sort(keys)
            amounts, counts = amounts.take(order), None if counts is None else counts.take(order)
        size = np.count_nonzero(keys[1:] != keys[:-1]) + bool(keys.size)
        sums = cls(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size))
        _sum_runs(keys, NO_PAIRS.counts if counts is None else counts, amounts, sums)
        return sums

    @property
    def sources(self) -> Nodes:
        return directed_ends(self.keys)[0]

    @property
    def targets(self) -> Nodes:
        return directed_ends(self.keys)[1]

    def renumbered(self, new_number: Nodes) -> "Pairs":
        return self._replace(keys=renumbered(self.keys, new_number))

    def plus(self, other: "Pairs") -> "Pairs":
        if not (self.keys.size and other.keys.size):
            return self if self.keys.size else other
        keys, mine, theirs = union(self.keys, other.keys)
        counts, amounts = np.zeros(keys.size, np.int64), np.zeros(keys.size)
        counts[mine], amounts[mine] = self.counts, self.amounts
        counts[theirs] += other.counts
        amounts[theirs] += other.amounts
        return Pairs(keys, counts, amounts)


NO_PAIRS = Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


class RunningSum(NamedTuple):
    """Pairs that are added up only when needed, so that adding a few does not cost as much as all."""

    parts: tuple[Pairs, ...] = ()
    size: int = 0  # the most pairs that the sum can have

    def plus(self, pairs: Pairs) -> "RunningSum":
        if not pairs.keys.size:
            return self
        parts = (*self.parts, pairs)
        if len(parts) <= LOOSE_PARTS:
            return RunningSum(parts, self.size + pairs.keys.size)
        kept, rest = 0, self.size + pairs.keys.size
        while kept < LOOSE_PARTS // 2 and 2 * parts[kept].keys.size > rest:
            kept, rest = kept + 1, rest - parts[kept].keys.size
        return RunningSum.of(*parts[:kept], Pairs.sum(parts[kept:]))

    @classmethod
    def of(cls, *parts: Pairs) -> "RunningSum":
        return cls(tuple(part for part in parts if part.keys.size), sum(part.keys.size for part in parts))

    def total(self) -> Pairs:
        return Pairs.sum(self.parts)

    def renumbered(self, new_number: Nodes) -> "RunningSum":
        return RunningSum.of(*(part.renumbered(new_number) for part in self.parts))


def keys_of(sources: Nodes, targets: Nodes) -> Ints:
    keys = np.minimum(sources, targets).astype(np.int64)
    keys <<= 32
    keys |= np.maximum(sources, targets) << 1 | (sources > targets)
    return keys


def _sort(keys: Ints) -> Ints:
    """Sort them, and return where each came from. With the place in spare bits, a plain sort does for argsort."""
    bits = int(np.bitwise_or.reduce(keys))
    low_bits, high_bits, place_bits = (
        (bits >> 32).bit_length(),
        (bits & 0xFFFFFFFF).bit_length(),
        keys.size.bit_length(),
    )
    if low_bits + high_bits + place_bits > 63 or keys.size < 2000:
        order = keys.argsort()
        keys[:] = keys.take(order)
        return order
    packed = (keys >> 32 << high_bits | keys & 0xFFFFFFFF) << place_bits | np.arange(keys.size)
    packed.sort()
    order = packed & (1 << place_bits) - 1
    keys[:] = keys.take(order)
    return order


@inline_kernel
def ends(key: int) -> tuple[int, int]:
    """The lower and the higher node of a key, or of an array of keys."""
    return key >> 32, key >> 1 & 0x7FFFFFFF


def directed_ends(keys: Ints) -> tuple[Nodes, Nodes]:
    low, high, is_reversed = keys >> 32, keys >> 1 & 0x7FFFFFFF, keys & 1
    return np.where(is_reversed, high, low).astype(np.int32), np.where(is_reversed, low, high).astype(np.int32)


def renumbered(keys: Ints, new_number: Nodes) -> Ints:
    """The nodes must keep their order, and so do the keys."""
    low, high = (new_number.take(end).astype(np.int64) for end in ends(keys))  # type: ignore[arg-type]
    moved: Ints = low << 32 | high << 1 | keys & 1
    return moved


def node_bound(keys: Ints) -> int:
    """A number above every node's, and at most twice the highest."""
    return (int(np.bitwise_or.reduce(keys)) >> 1 & 0x7FFFFFFF) + 1


@no_alloc_kernel
def mark_ends(keys: Ints, is_marked: Bools) -> int:
    """Returns the number of ties, whatever their directions."""
    ties = 0
    for place in range(keys.size):
        low, high = ends(keys[place])
        is_marked[low] = is_marked[high] = True
        ties += place == 0 or keys[place - 1] != keys[place] ^ 1
    return ties


def union(first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """Of two rising arrays, with the place that each of their keys has in it."""
    keys = np.empty(first.size + second.size, np.int64)
    first_places, second_places = np.empty(first.size + 1, np.int64), np.empty(second.size + 1, np.int64)
    count = _unite(first, second, keys, first_places, second_places)
    return keys[:count].copy(), first_places[:-1], second_places[:-1]


@no_alloc_kernel
def _unite(first: Ints, second: Ints, keys: Ints, first_places: Ints, second_places: Ints) -> int:
    one = other = count = 0
    while one < first.size or other < second.size:
        mine = first[one] if one < first.size else PAST_ALL_KEYS
        theirs = second[other] if other < second.size else PAST_ALL_KEYS
        keys[count], first_places[one], second_places[other] = min(mine, theirs), count, count
        one, other, count = one + (mine <= theirs), other + (theirs <= mine), count + 1
    return count


@no_alloc_kernel
def _sum_runs(keys: Ints, counts: Ints, amounts: Floats, sums: Pairs) -> None:
    """Without `counts`, each row is one event."""
    first = 0
    for run in range(sums.keys.size):
        last, count, largest = first, 0, 0.0
        while last < keys.size and keys[last] == keys[first]:
            count, largest = count + (counts[last] if counts.size else 1), max(largest, amounts[last])
            last += 1
        sums.keys[run], sums.counts[run], sums.amounts[run] = (
            keys[first],
            count,
            _exact_sum(amounts, first, last, largest),
        )
        first = last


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
