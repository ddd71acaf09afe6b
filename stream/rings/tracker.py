"""The stage that finds rings, follows them and ends them."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Nodes, Weights
from graphtide.core.pairs import Pairs, directed_ends
from graphtide.core.rings.boundary import CHAIN, CYCLE, OUTSIDE, new_scratch
from graphtide.core.rings.communities import is_community, is_community_change, is_part_of
from graphtide.core.rings.evidence import SHORTEST_BASELINE, Fit, shape_ties
from graphtide.core.rings.log import among
from graphtide.core.rings.search import LEADS, Candidate, Search, shared
from graphtide.stream.events import Reason
from graphtide.stream.rings.explanation import explain
from graphtide.stream.rings.history import LONGEST_RING, Erasure, History
from graphtide.stream.rings.pool import WindowPool
from graphtide.stream.rings.values import Ring, RingMove

THRESHOLD = 9.0  # nats: the evidence that makes a score of 1, and that ends a ring
MARKED_RISE = 1.5  # of the score, before it is reported again
MOST_OPEN, MOST_FOUND = 100, 8  # rings at once, and new ones in a step


@dataclass
class OpenRing:
    fit: Fit
    fitted_in: int  # the step
    found_in: int
    started_at: int
    reported_score: float


class Scan(NamedTuple):
    search: Search
    candidates: list[Candidate]
    least: float  # the evidence that a ring needs


@dataclass
class RingTracker:
    """Give it every window that has rows. It answers with what has changed."""

    history: History = field(default_factory=History)
    waiting: WindowPool = field(default_factory=WindowPool)
    open: dict[int, OpenRing] = field(default_factory=dict)
    found: int = 0

    def pool(self, pairs: Pairs, start: int, end: int) -> Pairs | None:
        """Take a window's pairs, which have no loops. If they complete a step, `scan` it and then `conclude`."""
        return self.waiting.add(pairs, start, end, self.history.usual_size) if pairs.keys.size else None

    def scan(self, step: Pairs | None, labels: Nodes, sensitivity: float = 1.0) -> Scan | None:
        """Most of the work. `labels` has the community of every node before the step, or NOWHERE."""
        if step is None:
            return None
        history = self.history
        leads = history.add(step, self.waiting.start, labels)
        if history.step <= (span := history.span).earliest:
            return None
        search, least = Search(history.log, span, new_scratch(labels.size)), THRESHOLD / sensitivity
        self._mark_owners(search)
        return Scan(search, search.scan(_best_leads(step, leads, search.scratch.owner), least / 2), least)

    def conclude(self, scan: Scan | None, labels: Nodes, changed_since: Callable[[int], Bools]) -> list[RingMove]:
        """`labels` are the communities after the step. `changed_since` a time are the nodes of wide changes in them."""
        if scan is None:
            return []
        (search, candidates, least), history = scan, self.history
        chains = list(history.links.chains(history.step, history.population))
        moves = [move for number in list(self.open) if (move := self._follow(number, search, chains, labels, least))]
        self._mark_owners(search)
        for fit in itertools.chain(search.discover(candidates), chains):
            ring = OpenRing(fit, history.step, history.step, history.starts.item(fit.first - history.oldest), fit.score)
            if fit.score >= least and not (
                self._is_known(fit)
                or self._has_stopped(ring)
                or is_community_change(fit, search.log, history.step, labels)
                or is_part_of(fit, search.log, history.step, changed_since(ring.started_at))
            ):
                moves += self._admit(ring)
                self._mark_owners(search)
            if sum(move.before is None for move in moves) == MOST_FOUND:
                break
        return moves

    @property
    def nbytes(self) -> int:
        history = self.history
        pooled = sum(column.nbytes for part in (*self.waiting.pairs.parts, *history.steps) for column in part)
        of_nodes = history.past.activity.nbytes + history.log.newest.nbytes + history.last_seen.nbytes
        return history.log.entries[: history.log.last].nbytes + history.table.ties.nbytes + of_nodes + pooled

    def members(self) -> dict[str, Nodes]:
        """Of each open ring, by id, in rising order."""
        return {f"r{number}": np.sort(ring.fit.members) for number, ring in self.open.items()}

    def rings(self) -> list[Ring]:
        """The open rings, with their evidence."""
        return [self._explain(number) for number in self.open]

    def _follow(self, number: int, search: Search, chains: list[Fit], labels: Nodes, least: float) -> RingMove | None:
        ring, now = self.open[number], search.span.now
        if self._has_stopped(ring):
            return self._end(number, "stopped")
        if now - ring.found_in >= SHORTEST_BASELINE and is_community(ring.fit.members, labels):
            return self._end(number, "community")
        if now - ring.found_in >= LONGEST_RING:
            return self._end(number, "ordinary")
        fit = self._refit(number, search, chains)
        # As a ring becomes its members' habit the evidence fades, which is no reason to redraw it.
        if not fit or fit.score < max(least, ring.fit.score / MARKED_RISE):
            return None
        if self._is_known(fit, but=number):
            return self._end(number, "merged")
        before = ring.fit.members
        is_same = shared(fit, ring.fit) == fit.slots.size == before.size
        if is_same and fit.score < ring.fit.score:
            return None
        if ring.fit.first >= search.span.earliest or fit.shape == CHAIN:
            ring.started_at = self.history.starts.item(fit.first - search.span.oldest)
        ring.fit, ring.fitted_in = fit, now
        if is_same and fit.score < MARKED_RISE * ring.reported_score:
            return None
        ring.reported_score = fit.score
        return RingMove(self._explain(number), before)

    def _refit(self, number: int, search: Search, chains: list[Fit]) -> Fit | None:
        """If it has dealt in this step. A chain that is dealt along again and again takes another shape."""
        last, now = self.open[number].fit, search.span.now
        fits = [each for each in chains if last.shape == CHAIN and 2 * shared(each, last) > last.slots.size]
        if among(search.log, last.members, now, now)[0].size:
            self._mark_owners(search, but=number)
            first = max(last.first, search.span.earliest)
            fits += filter(None, [search.refine(last._replace(shape=min(last.shape, CYCLE), first=first))])
        return max(fits, key=lambda each: each.score, default=None)

    def _has_stopped(self, ring: OpenRing) -> bool:
        """Whether, over some run of the latest steps, the pace from before the ring is far likelier than its own."""
        fit, history = ring.fit, self.history
        if fit.shape == CHAIN:
            return (history.step - ring.fitted_in) * fit.observed / (ring.fitted_in - fit.first + 1) > THRESHOLD
        first = max(fit.first, history.oldest)
        places = shape_ties(history.log, fit.slots, fit.shape, first, history.step)[0][:, 0]
        ties = np.bincount(history.step - history.log.entries["step"][places], minlength=history.step - first + 1)
        pace = fit.observed / (ring.fitted_in - fit.first + 1)
        fall = max(fit.expected / fit.observed, 0.1)
        return bool((pace * (1 - fall) + ties * math.log(fall)).cumsum().max() > THRESHOLD)

    def _is_known(self, fit: Fit, but: int | None = None) -> bool:
        return any(2 * shared(fit, ring.fit) > fit.slots.size for number, ring in self.open.items() if number != but)

    def _admit(self, ring: OpenRing) -> list[RingMove]:
        moves = []
        if len(self.open) == MOST_OPEN:
            weakest = min(self.open, key=lambda number: self.open[number].fit.score)
            if self.open[weakest].fit.score >= ring.fit.score:
                return []
            moves.append(self._end(weakest, "displaced"))
        self.found += 1
        self.open[self.found] = ring
        return [*moves, RingMove(self._explain(self.found))]

    def _end(self, number: int, reason: Reason) -> RingMove:
        explained, history = self._explain(number), self.history
        members = self.open.pop(number).fit.members
        if reason != "merged":
            history.erase(Erasure(members, history.step))
        return RingMove(explained, members, reason)

    def _explain(self, number: int) -> Ring:
        ring, history = self.open[number], self.history
        return explain(f"r{number}", ring.fit, ring.fit.score / THRESHOLD, ring.started_at, history)

    def _mark_owners(self, search: Search, but: int | None = None) -> None:
        search.scratch.owner[:] = OUTSIDE
        for number, ring in self.open.items():
            if number != but:
                search.scratch.owner[ring.fit.members] = number

    def mentioned(self) -> list[Nodes]:
        """The nodes that `renumber` must keep."""
        return [*self.history.mentioned(), *directed_ends(self.waiting.pairs.total().keys), *self.members().values()]

    def renumber(self, new_number: Nodes) -> None:
        """Nodes keep their order, and those that are dropped have NOWHERE."""
        self.history.renumber(new_number)
        self.waiting.pairs = self.waiting.pairs.renumbered(new_number)
        for ring in self.open.values():
            ring.fit = ring.fit._replace(slots=2 * new_number[ring.fit.members] + (ring.fit.slots & 1))


def _best_leads(pairs: Pairs, leads: Weights, owner: Nodes) -> Nodes:
    """Rows of a source and a target, for the best leads that are not inside an open ring."""
    count = min(leads.size, LEADS + int(np.count_nonzero(owner != OUTSIDE)) ** 2 // 2)
    width = max(leads.size // (16 * count), 1)  # the best of each group of so many are a bound that is quick to find
    tops = leads[: leads.size // width * width].reshape(width, -1).max(axis=0)
    best = np.flatnonzero(leads >= max(np.sort(tops)[-count], np.float32(1e-6)))
    ends = np.stack(directed_ends(pairs.keys[best[np.argsort(-leads[best], kind="stable")]]), axis=1)
    owners = owner[ends]
    free: Nodes = ends[(owners[:, 0] == OUTSIDE) | (owners[:, 0] != owners[:, 1])][:LEADS]
    return free
