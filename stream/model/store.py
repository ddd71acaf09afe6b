"""A graph's past: the segments, and the windows that wait in a pool until they hold enough for a step."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.changes.history import DATING, EVIDENCE_POWER, UNKNOWN_UNIT, Segment, compacted, covering
from graphtide.core.pairs import NO_PAIRS, Pairs, directed_ends, renumbered

STEP = 1.0  # ties a node in a step: less could show nothing, and more would delay reports
BURST = 8.0  # ties a node within which a pair's events are one burst, however many windows they are cut into
PAIR_BUDGET = 1_000_000  # stored pairs, beyond which the oldest go…
PAIRS_PER_NODE = 32  # …as long as this many a node are left, which settles any boundary


class Pool(NamedTuple):
    pairs: Pairs = NO_PAIRS
    first_window: int = 0
    start: int = 0
    late: Pairs = NO_PAIRS  # that were filed under earlier segments meanwhile


class Store(NamedTuple):
    segments: tuple[Segment, ...] = ()  # newest first
    pool: Pool = Pool()
    traffic: float = 0.0  # the weight of all steps so far
    breadth: float = 0.0  # the effective number of nodes: e to the entropy of their shares of the ties

    @property
    def start(self) -> int | None:
        starts = [segment.start for segment in self.segments] + [self.pool.start] * bool(self.pool.pairs.keys.size)
        return min(starts, default=None)

    @property
    def nbytes(self) -> int:
        pairs = self.pool.pairs.keys.size + sum(segment.evidence.size for segment in self.segments)
        return pairs * (sum(column.itemsize for column in NO_PAIRS) + np.float32().itemsize)

    def weight_of(self, ties_per_node: float) -> float:
        return ties_per_node * self.breadth / 2

    def covering(self, ties_per_node: float) -> tuple[Segment, ...]:
        return self.segments[: covering(self.segments, self.weight_of(ties_per_node))]

    def spans(self, onsets: Nodes) -> Ints:
        """How many segments each node has had since its onset."""
        return np.searchsorted([-segment.first_window for segment in self.segments], -onsets, side="right")

    def pooled(self, pairs: Pairs, window: int, start: int) -> "Store":
        if self.pool.pairs.keys.size:
            return self._replace(pool=self.pool._replace(pairs=self.pool.pairs.plus(pairs)))
        return self._replace(pool=Pool(pairs, window, start, self.pool.late))

    def stepped(self, end: int, oldest_window: int, amount_power: float, at_once: bool) -> "Store | None":
        """With the pool as a new segment, if it holds enough or has waited for a good part of what is remembered."""
        pool = self.pool
        has_waited = 2 * DATING * (end - pool.start) >= end - (self.start or 0) or pool.first_window <= oldest_window
        needed = 0.0 if at_once or has_waited else self.weight_of(STEP)
        if not (at_once or pool.pairs.keys.size) or (pool.pairs.counts**EVIDENCE_POWER).sum() < needed:
            return None
        reach = covering(self.segments, self.weight_of(BURST) - pool.pairs.keys.size)
        just_before = () if at_once else self.segments[: max(reach - 1, 0)]
        newest = Segment.of(pool.pairs, amount_power, pool.first_window, pool.start, just_before)
        if newest.weight < needed:
            return None
        earlier = (_in_unit(segment, newest.typical_amount) for segment in self.segments)
        stepped = self._replace(segments=(newest, *earlier), pool=Pool(), traffic=self.traffic + newest.weight)
        return stepped._since(oldest_window)

    def with_late(self, sources: Nodes, targets: Nodes, amounts: Floats, times: Ints, amount_power: float) -> "Store":
        """File events that missed their windows under their own times. Those before the oldest segment are left out."""
        segments = list(self.segments)
        pool = self.pool._replace(late=self.pool.late.plus(Pairs.of(sources, targets, amounts)))
        starts = [pool.start] * bool(pool.pairs.keys.size) + [segment.start for segment in segments]
        ages = np.searchsorted(-np.minimum.accumulate(np.array(starts, np.int64)), -times) - len(starts) + len(segments)
        for age in np.unique(ages[ages < len(segments)]).tolist():
            pairs = Pairs.of(*(column[ages == age] for column in (sources, targets, amounts)))
            if age < 0:
                pool = pool._replace(pairs=pool.pairs.plus(pairs))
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
        affordable = int(sizes.searchsorted(max(PAIR_BUDGET, PAIRS_PER_NODE * self.breadth)))
        wanted = max(covering(segments, self.weight_of(ties_per_node)), 3 * DATING)
        return self._replace(segments=tuple(segments[: max(min(wanted, affordable), DATING)]))

    def mentioned(self, nodes: int) -> Bools:
        found = np.zeros(nodes, np.bool_)
        for pairs in (self.pool.pairs, self.pool.late, *(segment.pairs for segment in self.segments)):
            for ends in directed_ends(pairs.keys):
                found[ends] = True
        return found

    def renumbered(self, new_number: Nodes) -> "Store":
        def moved(pairs: Pairs) -> Pairs:
            return pairs._replace(keys=renumbered(pairs.keys, new_number))

        segments = tuple(segment._replace(pairs=moved(segment.pairs)) for segment in self.segments)
        pool = self.pool._replace(pairs=moved(self.pool.pairs), late=moved(self.pool.late))
        return self._replace(segments=segments, pool=pool)


def _in_unit(segment: Segment, typical: float) -> Segment:
    if segment.typical_amount != UNKNOWN_UNIT:
        return segment
    return segment._replace(
        pairs=segment.pairs._replace(amounts=segment.pairs.amounts * typical), typical_amount=typical
    )


def breadth_of(degree: Floats) -> float:
    shares = degree[degree > 0] / (degree.sum() or 1.0)
    return math.exp(-float(shares @ np.log(shares)))
