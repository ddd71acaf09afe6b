"""Finding rings from the most surprising ties of a step, and following those that are known."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.rings.boundary import BLOCK, CYCLE, LARGEST, SHAPES, Model, Scratch, move_each
from graphtide.core.rings.evidence import Fit, Span, fit
from graphtide.core.rings.log import Log, among

LEADS = 40  # ties of a step from which a search starts
# Lengths in steps, and chances of a pair dealing in one, at which a search looks. `fit` then finds the true ones.
SCALES = ((3, 0.6), (8, 0.65), (8, 0.3), (16, 0.17), (32, 0.12), (64, 0.05), (120, 0.025))
DEALINGS_PER_LOOK = 0.3  # of a pair at that chance
MOST_READS = 8000  # entries for one shape at one scale, and no more than the scale holds
REFINED = 16  # candidates of one step


class Candidate(NamedTuple):
    gain: float
    slots: Nodes
    shape: int
    length: int  # in steps


class Search(NamedTuple):
    log: Log
    span: Span
    scratch: Scratch

    def scan(self, leads: Nodes, least_gain: float) -> list[Candidate]:
        """Groups around the `leads`, which are rows of a source and a target, the most promising first."""
        candidates, now = [], self.span.now
        for turn, (length, chance) in enumerate(SCALES):
            if (now + turn) % math.ceil(DEALINGS_PER_LOOK / chance) or length > 1.5 * (now + 2 - self.span.earliest):
                continue
            for shape in SHAPES:
                starts = 2 * leads + np.array([0, shape == BLOCK], np.int32)
                moved = self._move(starts, shape, now + 1 - length, chance / (1 - chance), least_gain)
                candidates += [Candidate(gain, slots, shape, length) for slots, gain in moved]
        return sorted(candidates, key=lambda candidate: -candidate.gain)

    def discover(self, candidates: list[Candidate]) -> Iterator[Fit]:
        """The rings that these lead to."""
        tried: list[set[int]] = []
        for _, slots, shape, length in candidates:
            members = set((slots >> 1).tolist())
            if len(tried) < REFINED and all(2 * len(members & other) <= len(members) for other in tried):
                tried.append(members)
                rough = fit(self.log, slots, shape, self.span.now - 2 * length, self.span, self.scratch.owner)
                if rough and (ring := self.refine(rough)):
                    yield ring

    def refine(self, ring: Fit) -> Fit | None:
        """Move the boundary from where it is, as each shape in turn, and keep the likeliest."""
        best, since = None, ring.first - max(self.span.now - ring.first, 4)
        for shape in SHAPES:
            slots = self._sides(ring) if shape == BLOCK else 2 * ring.members
            # The same ties are spread over fewer pairs in a block than in a clique, and fewer still in a cycle.
            odds = min(ring.odds * 2.0 ** (shape - ring.shape), max(ring.odds, 3.0))
            for _ in range(2):
                moved = self._move(slots[None, :], shape, ring.first, odds, 0.0)
                found = fit(self.log, moved[0][0], shape, since, self.span, self.scratch.owner) if moved else None
                if not found or 2 * shared(found, ring) < min(found.slots.size, ring.slots.size):
                    break
                if not best or found.gain > best.gain:
                    best = found
                if found.odds == odds or shape == CYCLE:
                    break
                slots, odds = found.slots, found.odds
        return best

    def _sides(self, ring: Fit) -> Nodes:
        """Slots in which the members that mostly receive are targets."""
        found, _ = among(self.log, ring.members, ring.first, self.span.now)
        sent, received = (np.bincount(found[:, end], minlength=ring.slots.size) for end in (1, 2))
        slots: Nodes = 2 * ring.members + (received > sent)
        return slots

    def _move(self, starts: Nodes, shape: int, first: int, odds: float, least: float) -> list[tuple[Nodes, float]]:
        first = max(first, self.span.earliest)
        model = Model(shape, first, odds, (self.span.now - first + 1) * math.log1p(odds), self.span.naming_cost)
        found, sizes = np.empty((len(starts), LARGEST + 1), np.int32), np.empty(len(starts), np.int64)
        gains: Floats = np.empty(len(starts))
        entries = (
            (self.log.last - self.log.first) * (self.span.now + 1 - first) / (self.span.now + 1 - self.span.oldest)
        )
        move_each(self.log, starts, model, min(int(entries), MOST_READS), self.scratch, found, sizes, gains)
        # A group that outgrows the largest ring is a community.
        rows = enumerate(zip(sizes.tolist(), gains.tolist(), strict=True))
        return [(found[row, :size].copy(), gain) for row, (size, gain) in rows if gain > least and size <= LARGEST]


def shared(first: Fit, second: Fit) -> int:
    return len({*first.members.tolist()} & {*second.members.tolist()})
