"""A planted stream, window by window."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphtide.core.arrays import Floats, Ints
from graphtide.core.errors import InputError
from graphtide.core.generators.planted.layout import Director, Transition
from graphtide.core.generators.planted.plan import Plan
from graphtide.core.generators.planted.rings import Ring
from graphtide.core.generators.planted.traffic import Traffic

HUBS = 5
SPAMMED = 1 / 3  # share of nodes that a spammer writes to
OUTAGE_REMNANTS = (0.0, 0.02)  # share of events that get through


@dataclass(frozen=True, slots=True)
class Step:
    """One window's events, in time order, and its truth. Nodes are numbers that are never reused."""

    window: int
    source: Ints
    target: Ints
    moment: Floats  # from 0 at the start of the window up to 1 at its end
    weight: Floats
    op: Ints  # 0 for an interaction, 1 to add a lasting tie, −1 to remove one
    nodes: Ints  # all but hubs, spammers and those who have left
    communities: Ints  # of those nodes, or NO_COMMUNITY
    transition: Transition | None  # given at the change's midpoint, when `communities` switches too
    phase_change: bool  # true with every transition but growth and contraction
    rings: tuple[tuple[Ring, Ints], ...] = ()  # that are dealing, with their members


def generate(plan: Plan) -> Iterator[Step]:
    """The same plan gives the same stream. Memory does not grow with its length."""
    world = _World(plan)
    return map(world.step, itertools.count() if plan.windows is None else range(plan.windows))


class _World:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.random = plan, np.random.default_rng(plan.seed)
        self.director = Director(plan, self.random)
        self.before = self.director.layout
        seats = len(self.before.awake)
        self.traffic = Traffic(plan, seats, self.random)
        self.node = np.zeros(seats, np.int64)  # who sits in each seat
        self.node[: plan.nodes] = self.random.permutation(plan.nodes)
        self.unused_node = plan.nodes
        self.hubs = self.strangers(HUBS)
        self.schedule = plan.schedule()
        self.change = next(self.schedule, None)
        self.transition: Transition | None = None
        self.ties = np.empty((2, 0), np.int64)  # between seats
        self.announced = np.empty(0, np.int64)  # lasting ties, as keys of nodes
        self.ring_members: dict[int, Ints] = {}

    def strangers(self, count: int) -> Ints:
        self.unused_node += count
        return np.arange(self.unused_node - count, self.unused_node)

    def step(self, window: int) -> Step:
        plan, change = self.plan, self.change
        if change and window == change.window:
            self.transition = self.director.apply(change)
            if change.kind in ("birth", "growth"):
                arriving = self.director.layout.awake & ~self.before.awake
                self.node[arriving] = self.strangers(int(arriving.sum()))
        after = self.director.layout
        replaced = after.awake & (self.random.random(len(self.node)) < plan.turnover)
        self.node[replaced] = self.strangers(int(replaced.sum()))

        # The change under way has done `done` of its `parts`, this window's included.
        done, parts = (window - change.window + 1, change.fade + 1) if change and self.transition else (1, 1)
        seats = self.fresh(window, done / parts) if plan.ties == "fresh" else self.habitual(window, parts - done + 1)
        pairs, op = self.disturb(self.node[seats]), None
        rings = self.rings(window)
        pairs = np.concatenate([pairs, *(ring.draw(members, self.random) for ring, members in rings)], axis=1)
        if plan.ties == "lasting":
            pairs, op = self.edits(pairs)
        order = self.random.permutation(pairs.shape[1])

        truth = after if not change or window >= change.midpoint else self.before
        transition = self.transition if change and window == change.midpoint else None
        if self.transition and done == parts:
            self.before, self.transition, self.change = after, None, next(self.schedule, None)
        return Step(
            window=window,
            source=pairs[0, order],
            target=pairs[1, order],
            moment=np.sort(self.random.random(len(order))),
            weight=self.random.lognormal(0, plan.weight_spread, len(order)),
            op=np.zeros(len(order), np.int64) if op is None else op[order],
            nodes=self.node[truth.awake],
            communities=truth.community[truth.awake],
            transition=transition and replace(transition, members=self.node[transition.members]),
            phase_change=transition is not None and transition.kind not in ("growth", "contraction"),
            rings=rings,
        )

    def rings(self, window: int) -> tuple[tuple[Ring, Ints], ...]:
        for number, ring in enumerate(self.plan.rings):
            if ring.window == window:
                awake = self.node[self.director.layout.awake]
                if awake.size < ring.size:
                    raise InputError(f"window {window} has too few nodes for a ring of {ring.size}")
                self.ring_members[number] = self.random.choice(awake, ring.size, replace=False)
        return tuple((ring, self.ring_members[at]) for at, ring in enumerate(self.plan.rings) if ring.lasts(window))

    def fresh(self, window: int, progress: float) -> Ints:
        blend = [(self.director.layout, progress), (self.before, 1 - progress)]
        draws = [self.traffic.draw(each, share * self.traffic.rhythm(each, window)) for each, share in blend if share]
        return np.concatenate(draws, axis=1)

    def habitual(self, window: int, windows_left: int) -> Ints:
        """Replace some ties, and give them all if they are lasting, or else the events that pass over them."""
        layout = self.director.layout
        renewal = np.full(len(self.node), self.plan.churn if window else 1.0)
        if self.transition:
            renewal[self.transition.members] = 1 / windows_left
        kept = self.random.random(self.ties.shape[1]) >= renewal[self.ties[0]]
        if windows_left == 1:
            kept &= layout.awake[self.ties].all(axis=0)
        self.ties = np.concatenate([self.ties[:, kept], self.traffic.draw(layout, renewal)], axis=1)
        if self.plan.ties == "lasting":
            return self.ties
        return np.repeat(self.ties, self.random.poisson(self.traffic.rhythm(layout, window)[self.ties[0]]), axis=1)

    def disturb(self, pairs: Ints) -> Ints:
        plan, random = self.plan, self.random
        diverted = random.random(pairs.shape[1]) < plan.hubs
        pairs[1, diverted] = random.choice(self.hubs, np.count_nonzero(diverted))
        if random.random() < plan.spam:
            victims = self.node[self.director.layout.awake & (random.random(len(self.node)) < SPAMMED)]
            pairs = np.concatenate([pairs, [np.repeat(self.strangers(1), len(victims)), victims]], axis=1)
        # Lasting ties outlast an outage: losing them would plant a change.
        if random.random() < plan.outages and plan.ties != "lasting":
            pairs = pairs[:, random.random(pairs.shape[1]) < random.choice(OUTAGE_REMNANTS)]
        return pairs

    def edits(self, pairs: Ints) -> tuple[Ints, Ints]:
        """The additions and removals that lead from the last window's ties to these."""
        ties = np.unique(pairs.min(axis=0) << 32 | pairs.max(axis=0))
        added = np.setdiff1d(ties, self.announced, assume_unique=True)
        removed = np.setdiff1d(self.announced, ties, assume_unique=True)
        self.announced = ties
        return np.stack(np.divmod(np.concatenate([added, removed]), 1 << 32)), np.repeat(
            [1, -1], [len(added), len(removed)]
        )
