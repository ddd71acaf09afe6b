"""A graph's past: the segments, and the windows that wait in a pool until they hold enough for a step."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.changes.history import DATING, UNKNOWN_UNIT, Segment, compacted, covering, most_evidence
from graphtide.core.pairs import NO_PAIRS, Events, Pairs, RunningSum, mark_ends
from graphtide.stream.lasting import Ties, as_pairs

STEP = 1.0  # ties a node in a step: less could show nothing, and more would delay reports
BURST = 8.0  # ties a node within which a pair's events are one burst, however many windows they are cut into
PAIR_BUDGET = 1_000_000  # stored pairs, beyond which the oldest go…
PAIRS_PER_NODE = 32  # …as long as this many a node are left, which settles any boundary
MOST_PAIRS = 40_000_000  # in any case, but for the segments that dating needs


class Pool(NamedTuple):
    pairs: RunningSum = RunningSum()
    first_window: int = 0
    start: int = 0
    late: RunningSum = RunningSum()  # that were filed under earlier segments meanwhile
    evidence: float = 0.0  # the most that it can hold, amounts aside

    def plus(self, pairs: Pairs) -> "Pool":
        evidence = self.evidence + most_evidence(pairs.counts)
        return Pool(self.pairs.plus(pairs), self.first_window, self.start, self.late, evidence)


class Store(NamedTuple):
    segments: tuple[Segment, ...] = ()  # newest first
    pool: Pool = Pool()
    traffic: float = 0.0  # the weight of all steps so far
    breadth: float = 0.0  # the effective number of nodes: e to the entropy of their shares of the ties

    @property
    def start(self) -> int | None:
        starts = [segment.start for segment in self.segments] + [self.pool.start] * bool(self.pool.pairs.size)
        return min(starts, default=None)

    @property
    def nbytes(self) -> int:
        pairs = self.pool.pairs.size + sum(segment.evidence.size for segment in self.segments)
        return pairs * (sum(column.itemsize for column in NO_PAIRS) + np.float32().itemsize)

    def weight_of(self, ties_per_node: float) -> float:
        return ties_per_node * self.breadth / 2

    def covering(self, ties_per_node: float) -> tuple[Segment, ...]:
        return self.segments[: covering(self.segments, self.weight_of(ties_per_node))]

    def pooled(self, pairs: Pairs, window: int, start: int) -> "Store":
        pool = self.pool if self.pool.pairs.size else Pool(RunningSum(), window, start, self.pool.late)
        return Store(self.segments, pool.plus(pairs), self.traffic, self.breadth)

    def stepped(self, end: int, oldest_window: int, amount_power: float, at_once: bool) -> tuple["Store", bool]:
        """With the pool as a new segment, if it holds enough or has waited for a good part of what is remembered."""
        pool, first = self.pool, self.segments[-1].start if self.segments else self.pool.start
        has_waited = (
            2 * DATING * (end - pool.start) >= end - min(first, pool.start) or pool.first_window <= oldest_window
        )
        needed = 0.0 if at_once or has_waited else self.weight_of(STEP)
        if not (at_once or pool.pairs.size) or pool.evidence < needed:
            return self, False
        pairs = pool.pairs.total()
        reach = covering(self.segments, self.weight_of(BURST) - pairs.keys.size)
        just_before = () if at_once else self.segments[: max(reach - 1, 0)]
        newest = Segment.of(pairs, amount_power, pool.first_window, pool.start, just_before)
        if newest.weight < needed:
            return self._replace(pool=pool._replace(evidence=newest.weight)), False
        earlier = (_in_unit(segment, newest.typical_amount) for segment in self.segments)
        stepped = self._replace(segments=(newest, *earlier), pool=Pool(), traffic=self.traffic + newest.weight)
        return stepped._since(oldest_window), True

    def with_unchanged(self, standing: Ties, window: int, amount_power: float) -> "Store":
        """With a segment of these lasting ties for each of the last few windows before this one that took no step."""
        newest = self.segments[0] if self.segments else None
        if not newest or not (skipped := range(window - 1, max(newest.first_window, window - 1 - DATING), -1)):
            return self
        same = Segment.of(as_pairs(standing), amount_power, 0, newest.start)
        return self._replace(segments=(*(same._replace(first_window=each) for each in skipped), *self.segments))

    def with_late(self, events: Events, times: Ints, amount_power: float) -> "Store":
        """File events that missed their windows under their own times. Those before the oldest segment are left out."""
        segments, pool = list(self.segments), self.pool._replace(late=self.pool.late.plus(Pairs.of(*events)))
        starts = [pool.start] * bool(pool.pairs.size) + [segment.start for segment in segments]
        ages = np.searchsorted(-np.minimum.accumulate(np.array(starts, np.int64)), -times) - len(starts) + len(segments)
        for age in np.unique(ages[ages < len(segments)]).tolist():
            pairs = Pairs.of(*events.take(np.flatnonzero(ages == age)))
            if age < 0:
                pool = pool.plus(pairs)
            else:
                late = Segment.of(pairs, amount_power, 0, 0)
                segments[age] = _in_unit(segments[age], late.typical_amount).plus(late)
        return self._replace(segments=tuple(segments), pool=pool)

    def _since(self, window: int) -> "Store":
        """Without the segments that began before this window, but with the newest in any case."""
        kept = tuple(segment for segment in self.segments if segment.first_window >= window)
        return self._replace(segments=kept or self.segments[:1])

    def trimmed(self, ties_per_node: float) -> "Store":
        """Compacted, and cut to this look-back and the budget. Enough segments to date a change by always stay."""
        segments = compacted(self.segments)
        sizes = np.cumsum([segment.pairs.keys.size for segment in segments])
        within_budget = int(sizes.searchsorted(max(PAIR_BUDGET, min(PAIRS_PER_NODE * self.breadth, MOST_PAIRS))))
        wanted = max(covering(segments, self.weight_of(ties_per_node)), 3 * DATING)
        return self._replace(segments=tuple(segments[: max(min(wanted, within_budget), DATING)]))

    def mentioned(self, nodes: int) -> Bools:
        found = np.zeros(nodes, np.bool_)
        for pairs in (*self.pool.pairs.parts, *self.pool.late.parts, *(segment.pairs for segment in self.segments)):
            mark_ends(pairs.keys, found)
        return found

    def renumbered(self, new_number: Nodes) -> "Store":
        segments = tuple(each._replace(pairs=each.pairs.renumbered(new_number)) for each in self.segments)
        pairs, late = self.pool.pairs.renumbered(new_number), self.pool.late.renumbered(new_number)
        return self._replace(segments=segments, pool=self.pool._replace(pairs=pairs, late=late))


def _in_unit(segment: Segment, typical: float) -> Segment:
    if segment.typical_amount != UNKNOWN_UNIT:
        return segment
    return segment._replace(
        pairs=segment.pairs._replace(amounts=segment.pairs.amounts * typical), typical_amount=typical
    )


def breadth_of(degree: Floats) -> float:
    shares = degree[degree > 0] / (degree.sum() or 1.0)
    return math.exp(-float((shares * np.log(shares)).sum()))
