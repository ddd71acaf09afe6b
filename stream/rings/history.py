"""The steps that rings are judged against."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Ints, Nodes, Weights
from graphtide.core.graph import NOWHERE
from graphtide.core.pairs import Pairs, renumbered
from graphtide.core.rings.chains import Links
from graphtide.core.rings.evidence import Span
from graphtide.core.rings.expectation import NO_PAST, Past, observe
from graphtide.core.rings.habits import TieTable
from graphtide.core.rings.log import Log, among

LONGEST_RING = 128  # steps. Twice as many are kept, so that a ring has a past of its own length
LOOK_BACK = 80  # pairs a node. Over more than these, a busy node has met everyone near it anyway
MOST_PAIRS, FEWEST_STEPS = 1 << 20, 6  # a busy stream keeps fewer steps, to bound the memory
WARM_UP = 4  # steps before any ring may begin
RECENT = 16  # steps within which a node must have been seen to count as a possible member
NEVER = -(2**30)


class Erasure(NamedTuple):
    """The ties among these nodes up to this step have been reported, and must not be found again."""

    members: Nodes
    step: int


@dataclass
class History:
    step: int = -1  # the last one
    starts: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # the time of each kept step
    steps: tuple[Pairs, ...] = ()
    last_seen: Nodes = field(default_factory=lambda: np.empty(0, np.int32))
    past: Past = NO_PAST
    table: TieTable = field(default_factory=TieTable)
    erasures: tuple[Erasure, ...] = ()
    links: Links = field(default_factory=Links)
    log: Log = field(default_factory=Log.empty)

    def __post_init__(self) -> None:
        self.sizes = np.array([pairs.keys.size for pairs in self.steps], np.int64)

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
        self.steps = (*self.steps, pairs)[-kept:]
        self.erasures = tuple(each for each in self.erasures if each.step >= self.oldest)
        self.past, surprise = observe(self.past, self.table, pairs, labels, self.step, self.oldest, self.population)
        if self.step >= WARM_UP:
            ties = (self.past.activity[:, 0] + self.past.activity[:, 1]) * (LONGEST_RING / self.past.steps)
            self.links = self.links.after(pairs.keys, surprise.marks, ties, self.step, self.oldest)
        self.log = self.log.extended(pairs.keys, surprise.rarity, self.step, labels.size, int(self.sizes[:-1].sum()))
        self.last_seen = np.concatenate([self.last_seen, np.full(labels.size - self.last_seen.size, NEVER, np.int32)])
        self.last_seen[self.log.newest >= self.log.last - pairs.keys.size] = self.step
        return surprise.lead

    def erase(self, erasure: Erasure) -> None:
        found, entries = among(self.log, erasure.members, self.oldest, self.step)[0][:, 0], self.log.entries
        places = found[entries["step"][found] <= erasure.step]
        entries["rarity"][places] = np.minimum(entries["rarity"][places], 1e-6)  # 0 would mean no tie at all
        self.erasures = (*self.erasures, erasure)
        self.links = self.links.where(~self.links.among(erasure.members) | (self.links.steps > erasure.step))

    def rarities(self) -> list[Weights]:
        """Of each step's pairs, as views of the log."""
        return np.split(self.log.entries["rarity"][self.log.first : self.log.last], self.sizes.cumsum())[:-1]

    def relink(self, rarities: list[Weights]) -> None:
        """Make the log anew."""
        self.log = Log.empty(int(self.sizes.sum()))
        for step, (pairs, rarity) in enumerate(zip(self.steps, rarities, strict=True), self.oldest):
            self.log = self.log.extended(pairs.keys, rarity.copy(), step, self.last_seen.size, self.log.last)

    def mentioned(self) -> list[Nodes]:
        return [
            np.flatnonzero(self.last_seen >= self.oldest).astype(np.int32),
            *(each.members for each in self.erasures),
        ]

    def renumber(self, new_number: Nodes) -> None:
        kept, ties = new_number[: self.last_seen.size] != NOWHERE, self.table.ties
        ties["key"] = renumbered(ties["key"], new_number)
        self.past = self.past._replace(activity=self.past.activity[kept])
        self.steps = tuple(pairs.renumbered(new_number) for pairs in self.steps)
        self.erasures = tuple(each._replace(members=new_number[each.members]) for each in self.erasures)
        self.last_seen, self.links = (
            self.last_seen[kept],
            self.links._replace(keys=renumbered(self.links.keys, new_number)),
        )
        self.relink(self.rarities())
