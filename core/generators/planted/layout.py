"""Who is in which community, and how each kind of change moves them."""

from dataclasses import dataclass, replace

import numpy as np

from graphtide.core.arrays import Bools, Ints
from graphtide.core.errors import InputError
from graphtide.core.generators.planted.plan import SMALLEST_COMMUNITY, Change, Kind, Plan

NO_COMMUNITY = -1
RESHUFFLED = 0.25  # share of members that move
RESIZED = 0.4  # share by which a community grows or contracts
DORMANT_KEPT = 3  # dead communities that could come back
OPPOSITE: dict[Kind, Kind] = {
    "birth": "death",
    "death": "resurgence",
    "resurgence": "death",
    "merge": "split",
    "split": "merge",
    "growth": "contraction",
    "contraction": "growth",
    "reshuffle": "reshuffle",
}


@dataclass(frozen=True, slots=True)
class Layout:
    """One entry for each seat. A seat that is not awake is free, or kept for a dead community that may come back."""

    community: Ints
    awake: Bools

    def seats(self, *communities: int) -> Ints:
        return np.flatnonzero(np.isin(self.community, communities))

    def moved(self, seats: Ints, community: int | Ints, *, awake: bool = True) -> "Layout":
        layout = Layout(self.community.copy(), self.awake.copy())
        layout.community[seats], layout.awake[seats] = community, awake
        return layout

    def by_size(self) -> Ints:
        """The living communities, smallest first."""
        living, sizes = np.unique(self.community[self.awake & (self.community != NO_COMMUNITY)], return_counts=True)
        return living[np.argsort(sizes, kind="stable")]


@dataclass(frozen=True, slots=True)
class Transition:
    """What a change did. A return appears as what it amounts to, with `repeats` set."""

    kind: Kind
    communities: tuple[int, ...]
    members: Ints  # everyone in those communities, before or after
    fade: int = 0
    repeats: bool = False


class Director:
    """Carries out a plan's changes, one after another."""

    def __init__(self, plan: Plan, random: np.random.Generator) -> None:
        self._random = random
        self._unused_id = plan.communities
        self._usual_size = plan.members // plan.communities if plan.communities else max(plan.nodes // 10, 8)
        self._dead: list[int] = []
        self._last: tuple[Layout, Transition] | None = None
        spare_seats = plan.nodes if plan.changes or plan.change_every else 0
        community = np.full(plan.nodes + spare_seats, NO_COMMUNITY)
        community[: plan.members] = np.repeat(np.arange(plan.communities), _sizes(plan))
        self.layout = Layout(community, np.arange(len(community)) < plan.nodes)

    def apply(self, change: Change) -> Transition:
        """Move to the next layout. The members of the transition are seats."""
        before = self.layout
        if change.kind != "return":
            self.layout, communities = self._rearrange(change)
            members = np.union1d(before.seats(*communities), self.layout.seats(*communities))
            transition = Transition(change.kind, communities, members, change.fade)
        elif self._last:
            self.layout, undone = self._last
            transition = replace(undone, kind=OPPOSITE[undone.kind], fade=change.fade, repeats=True)
        else:
            raise InputError(f"the return in window {change.window} has no earlier change to undo")
        if transition.kind == "death":
            self._dead.append(transition.communities[0])
        elif transition.kind == "resurgence":
            self._dead.remove(transition.communities[0])
        self._last = before, transition
        return transition

    def _rearrange(self, change: Change) -> tuple[Layout, tuple[int, ...]]:
        while len(self._dead) > DORMANT_KEPT:
            self.layout = self.layout.moved(self.layout.seats(self._dead.pop(0)), NO_COMMUNITY, awake=False)
        layout, random = self.layout, self._random
        living: list[int] = layout.by_size().tolist()
        free = np.flatnonzero(~layout.awake & (layout.community == NO_COMMUNITY))
        match change.kind:
            case "birth" if len(free) >= SMALLEST_COMMUNITY:
                born = self._new_id()
                return layout.moved(free[: self._usual_size], born), (born,)
            case "death" if living:
                dying = int(random.choice(living))
                return layout.moved(layout.seats(dying), dying, awake=False), (dying,)
            case "resurgence" if self._dead:
                return layout.moved(layout.seats(self._dead[-1]), self._dead[-1]), (self._dead[-1],)
            case "merge" if len(living) > 1:
                # Neighbours in size, since a giant that swallows a dwarf has merely grown.
                place = random.integers(len(living) // 2)
                smaller, larger = living[place], living[place + 1]
                return layout.moved(layout.seats(smaller), larger), (larger, smaller)
            case "split" if living:
                seats, part = random.permutation(layout.seats(living[-1])), self._new_id()
                return layout.moved(seats[: len(seats) * 9 // 20], part), (living[-1], part)
            case "growth" if living:
                newcomers = free[: round(RESIZED * self._usual_size)]
                return layout.moved(newcomers, living[0]), (living[0],)
            case "contraction" if living:
                seats = random.permutation(layout.seats(living[-1]))
                return layout.moved(seats[: round(RESIZED * len(seats))], NO_COMMUNITY, awake=False), (living[-1],)
            case "reshuffle" if len(living) > 1:
                seats = random.permutation(layout.seats(*living))
                movers = seats[: round(RESHUFFLED * len(seats))]
                return layout.moved(movers, np.roll(layout.community[movers], 1)), tuple(living)
        raise InputError(f"the {change.kind} in window {change.window} has nothing to act on")

    def _new_id(self) -> int:
        self._unused_id += 1
        return self._unused_id - 1


def _sizes(plan: Plan) -> Ints:
    """Sizes with density proportional to 1/size, as in the LFR benchmark, that add up to the plan's members."""
    shares = np.geomspace(plan.size_ratio, 1, plan.communities)
    excess = np.maximum(shares / shares.sum() * plan.members - SMALLEST_COMMUNITY, 1e-9)
    ends = np.round(np.cumsum(excess) / excess.sum() * (plan.members - SMALLEST_COMMUNITY * plan.communities))
    return SMALLEST_COMMUNITY + np.diff(ends, prepend=0).astype(np.int64)  # type: ignore[no-any-return]
