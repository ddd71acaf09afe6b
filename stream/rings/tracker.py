"""The stage that finds rings, follows them and ends them."""

import math
from dataclasses import dataclass, field

import numpy as np

from graphtide.core.arrays import Nodes, Weights
from graphtide.core.pairs import Pairs, directed_ends, renumbered
from graphtide.core.rings.boundary import OUTSIDE, new_scratch
from graphtide.core.rings.communities import is_community, is_community_change
from graphtide.core.rings.evidence import SHORTEST_BASELINE, Fit, shape_ties
from graphtide.core.rings.expectation import Past
from graphtide.core.rings.log import Log, among
from graphtide.core.rings.search import LEADS, Search, shared
from graphtide.stream.events import Reason
from graphtide.stream.rings.explanation import explain
from graphtide.stream.rings.history import LONGEST_RING, History
from graphtide.stream.rings.pool import WindowPool
from graphtide.stream.rings.stored import StoredRing, StoredRings
from graphtide.stream.rings.values import Ring, RingMove

THRESHOLD = 9.0  # nats: the evidence that makes a score of 1, and that ends a ring
MARKED_RISE = 1.5  # of the score, before it is reported again
MOST_OPEN, MOST_FOUND = 100, 8  # rings at once, and new ones in a step


@dataclass
class _OpenRing:
    fit: Fit
    fitted_in: int  # the step
    found_in: int
    started_at: int
    reported_score: float


@dataclass
class RingTracker:
    """Give it every window that has rows. It answers with what has changed."""

    _history: History = field(default_factory=History)
    _pool: WindowPool = field(default_factory=WindowPool)
    _open: dict[int, _OpenRing] = field(default_factory=dict)
    _found: int = 0

    def update(self, pairs: Pairs, start: int, end: int, labels: Nodes, sensitivity: float = 1.0) -> list[RingMove]:
        """`labels` has the community of every node so far, or NOWHERE. `pairs` has no loops."""
        history = self._history
        step = self._pool.add(pairs, start, end, history.usual_size) if pairs.keys.size else None
        if step is None:
            return []
        leads = history.add(step, self._pool.start, labels)
        if history.step <= history.span.earliest:
            return []
        search, least = Search(history.log, history.span, new_scratch(labels.size)), THRESHOLD / sensitivity
        moves = [move for number in list(self._open) if (move := self._follow(number, search, labels, least))]
        self._mark_owners(search)
        for fit in search.discover(_best_leads(step, leads, search.scratch.owner), least / 2):
            ring = _OpenRing(
                fit, history.step, history.step, history.starts.item(fit.first - history.oldest), fit.score
            )
            if fit.score >= least and not (
                self._is_known(fit)
                or self._has_stopped(ring)
                or is_community_change(fit, search.log, history.step, labels)
            ):
                moves += self._admit(ring)
                self._mark_owners(search)
            if sum(move.before is None for move in moves) == MOST_FOUND:
                break
        return moves

    @property
    def nbytes(self) -> int:
        history, pooled = self._history, sum(column.nbytes for part in self._pool.parts for column in part)
        of_nodes = history.past.activity.nbytes + history.log.newest.nbytes + history.last_seen.nbytes
        return history.log.entries.nbytes + history.past.ties.nbytes + of_nodes + pooled

    def members(self) -> dict[str, Nodes]:
        """Of each open ring, by id, in rising order."""
        return {f"r{number}": np.sort(ring.fit.members) for number, ring in self._open.items()}

    def rings(self) -> list[Ring]:
        """The open rings, with their evidence."""
        return [self._explain(number) for number in self._open]

    def _follow(self, number: int, search: Search, labels: Nodes, least: float) -> RingMove | None:
        ring, now = self._open[number], search.span.now
        if self._has_stopped(ring):
            return self._end(number, "stopped")
        if now - ring.found_in >= SHORTEST_BASELINE and is_community(ring.fit.members, labels):
            return self._end(number, "community")
        if now - ring.found_in >= LONGEST_RING:
            return self._end(number, "ordinary")
        if not among(search.log, ring.fit.members, now, now)[0].size:
            return None
        self._mark_owners(search, but=number)
        fit = search.refine(ring.fit._replace(first=max(ring.fit.first, search.span.earliest)))
        # As a ring becomes its members' habit the evidence fades, which is no reason to redraw it.
        if not fit or fit.score < max(least, ring.fit.score / MARKED_RISE):
            return None
        if self._is_known(fit, but=number):
            return self._end(number, "merged")
        before = ring.fit.members
        is_same = shared(fit, ring.fit) == fit.slots.size == before.size
        if is_same and fit.score < ring.fit.score:
            return None
        if ring.fit.first >= search.span.earliest:
            ring.started_at = self._history.starts.item(fit.first - search.span.oldest)
        ring.fit, ring.fitted_in = fit, now
        if is_same and fit.score < MARKED_RISE * ring.reported_score:
            return None
        ring.reported_score = fit.score
        return RingMove(self._explain(number), before)

    def _has_stopped(self, ring: _OpenRing) -> bool:
        """Whether, over some run of the latest steps, the pace from before the ring is far likelier than its own."""
        fit, history = ring.fit, self._history
        first = max(fit.first, history.oldest)
        places = shape_ties(history.log, fit.slots, fit.shape, first, history.step)[0]
        ties = np.bincount(history.step - history.log.entries["step"][places], minlength=history.step - first + 1)
        pace = fit.observed / (ring.fitted_in - fit.first + 1)
        fall = max(fit.expected / fit.observed, 0.1)
        return bool((pace * (1 - fall) + ties * math.log(fall)).cumsum().max() > THRESHOLD)

    def _is_known(self, fit: Fit, but: int | None = None) -> bool:
        return any(2 * shared(fit, ring.fit) > fit.slots.size for number, ring in self._open.items() if number != but)

    def _admit(self, ring: _OpenRing) -> list[RingMove]:
        moves = []
        if len(self._open) == MOST_OPEN:
            weakest = min(self._open, key=lambda number: self._open[number].fit.score)
            if self._open[weakest].fit.score >= ring.fit.score:
                return []
            moves.append(self._end(weakest, "displaced"))
        self._found += 1
        self._open[self._found] = ring
        return [*moves, RingMove(self._explain(self._found))]

    def _end(self, number: int, reason: Reason) -> RingMove:
        explained, history = self._explain(number), self._history
        members = self._open.pop(number).fit.members
        if reason != "merged":
            # Its ties have been reported, and must not be found again. A rarity of 0 would mean no tie at all.
            places, rarity = (
                among(history.log, members, history.oldest, history.step)[0][:, 0],
                history.log.entries["rarity"],
            )
            rarity[places] = np.minimum(rarity[places], 1e-6)
        return RingMove(explained, members, reason)

    def _explain(self, number: int) -> Ring:
        ring, history = self._open[number], self._history
        return explain(f"r{number}", ring.fit, ring.fit.score / THRESHOLD, ring.started_at, history.log, history.step)

    def _mark_owners(self, search: Search, but: int | None = None) -> None:
        search.scratch.owner[:] = OUTSIDE
        for number, ring in self._open.items():
            if number != but:
                search.scratch.owner[ring.fit.members] = number

    def mentioned(self) -> list[Nodes]:
        """The nodes that `renumber` must keep."""
        return [self._history.mentioned(), *directed_ends(self._pool.pooled().keys), *self.members().values()]

    def renumber(self, new_number: Nodes) -> None:
        """Nodes keep their order, and those that are dropped have NOWHERE."""
        self._history.renumber(new_number)
        self._pool.parts = [part._replace(keys=renumbered(part.keys, new_number)) for part in self._pool.parts]
        for ring in self._open.values():
            ring.fit = ring.fit._replace(slots=2 * new_number[ring.fit.members] + (ring.fit.slots & 1))

    def stored(self) -> StoredRings:
        """It shares arrays with the tracker, so encode it before the next update."""
        history, pool = self._history, self._pool
        rings = [
            StoredRing(number, *ring.fit, ring.fitted_in, ring.found_in, ring.started_at, ring.reported_score)
            for number, ring in self._open.items()
        ]
        entries = history.log.kept.copy()
        entries["earlier"] = 0  # the links depend on when the log was last moved
        return StoredRings(
            step=history.step,
            starts=history.starts,
            sizes=history.sizes,
            last_seen=history.last_seen,
            **history.past._asdict(),
            entries=entries,
            pool=pool.pooled(),
            pool_start=pool.start,
            pool_due=pool.due,
            rings=rings,
            found=self._found,
        )

    @classmethod
    def restore(cls, stored: StoredRings) -> "RingTracker":
        past = Past(stored.ties, stored.activity, stored.habits, stored.marks, stored.steps)
        log = Log.of(stored.entries, stored.last_seen.size)
        history = History(stored.step, stored.starts, stored.sizes, stored.last_seen, past, log)
        pool = WindowPool([Pairs(*stored.pool)] if stored.pool[0].size else [], stored.pool_start, stored.pool_due)
        rings = {
            ring.number: _OpenRing(
                Fit(*(getattr(ring, name) for name in Fit._fields)),
                ring.fitted_in,
                ring.found_in,
                ring.started_at,
                ring.reported_score,
            )
            for ring in stored.rings
        }
        return cls(history, pool, rings, stored.found)


def _best_leads(pairs: Pairs, leads: Weights, owner: Nodes) -> Nodes:
    """Rows of a source and a target, for the best leads that are not inside an open ring."""
    count = min(leads.size, LEADS + int(np.count_nonzero(owner != OUTSIDE)) ** 2 // 2)
    best = np.flatnonzero(leads >= max(np.partition(leads, -count)[-count], np.float32(1e-6)))
    ends = np.stack(directed_ends(pairs.keys[best[np.argsort(-leads[best], kind="stable")]]), axis=1)
    owners = owner[ends]
    free: Nodes = ends[(owners[:, 0] == OUTSIDE) | (owners[:, 0] != owners[:, 1])][:LEADS]
    return free
