"""The steps that rings are judged against."""

import math
from dataclasses import dataclass, field

import numpy as np

from graphtide.core.arrays import Ints, Nodes, Weights
from graphtide.core.graph import NOWHERE
from graphtide.core.pairs import Pairs, renumbered
from graphtide.core.rings.evidence import Span
from graphtide.core.rings.expectation import NO_PAST, Past, observe
from graphtide.core.rings.log import ENTRY, Log

LONGEST_RING = 128  # steps. Twice as many are kept, so that a ring has a past of its own length
LOOK_BACK = 80  # pairs a node. Over more than these, a busy node has met everyone near it anyway
MOST_PAIRS, FEWEST_STEPS = 1 << 20, 6  # a busy stream keeps fewer steps, to bound the memory
WARM_UP = 4  # steps before any ring may begin
RECENT = 16  # steps within which a node must have been seen to count as a possible member
NEVER = -(2**30)


@dataclass
class History:
    step: int = -1  # the last one
    starts: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # the time of each kept step
    sizes: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # and its pairs
    last_seen: Nodes = field(default_factory=lambda: np.empty(0, np.int32))
    past: Past = NO_PAST
    log: Log = field(default_factory=lambda: Log(np.empty(0, ENTRY), np.empty(0, np.int64), 0, 0))

    @property
    def oldest(self) -> int:
        return self.step + 1 - self.sizes.size

    @property
    def usual_size(self) -> float:
        recent = self.sizes[-RECENT // 2 :].tolist()
        return float(sum(recent) / max(len(recent), 1))

    @property
    def population(self) -> int:
        return int(np.count_nonzero(self.last_seen > self.step - RECENT))

    @property
    def span(self) -> Span:
        longest = min(max(int(LOOK_BACK * self.population / self.usual_size), FEWEST_STEPS), LONGEST_RING)
        earliest = max(WARM_UP, self.oldest + FEWEST_STEPS // 3, self.step + 1 - longest)
        # One nat less than the logarithm: `fit` takes it back, but a boundary finds its weakest members this way.
        return Span(self.oldest, earliest, self.step, math.log(self.population) - 1)

    def add(self, pairs: Pairs, start: int, labels: Nodes) -> Weights:
        """Take a step, and return how good a lead each of its pairs is."""
        self.step += 1
        sizes = np.append(self.sizes, pairs.keys.size)
        kept = min(max(int(np.count_nonzero(sizes[::-1].cumsum() <= MOST_PAIRS)), FEWEST_STEPS), 2 * LONGEST_RING)
        self.sizes, self.starts = sizes[-kept:], np.append(self.starts, start)[-kept:]
        self.past, surprise = observe(self.past, pairs, labels, self.step, self.oldest, self.population)
        self.log = self.log.extended(pairs, surprise.rarity, self.step, labels.size, int(self.sizes[:-1].sum()))
        self.last_seen = np.pad(self.last_seen, (0, labels.size - self.last_seen.size), constant_values=NEVER)
        self.last_seen[self.log.newest >= self.log.last - pairs.keys.size] = self.step
        return surprise.lead

    def mentioned(self) -> Nodes:
        return np.flatnonzero(self.last_seen >= self.oldest).astype(np.int32)

    def renumber(self, new_number: Nodes) -> None:
        kept = new_number[: self.last_seen.size] != NOWHERE
        ties, entries = self.past.ties.copy(), self.log.kept.copy()
        ties["key"], entries["ends"] = renumbered(ties["key"], new_number), new_number[entries["ends"]]
        self.past = self.past._replace(ties=ties, activity=self.past.activity[kept])
        self.last_seen = self.last_seen[kept]
        self.log = Log.of(entries, self.last_seen.size)
