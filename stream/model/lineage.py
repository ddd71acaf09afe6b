"""Who is who: stable ids for the communities, and the transitions between one window's partition and the next."""

import statistics
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.graph import NOWHERE, Groups, group, overlaps, totals

MOST = 0.5  # the share of members that makes a kinship
MUCH = 1 / 3  # or this share on both sides, which lets an id outlast a reshuffle
RESIZED = 0.25  # of its size at its last event, by which a community must grow or shrink to be reported
PAUSE = 1.5  # times its usual silence for which a community must be silent to die
DORMANT_WINDOWS = 400  # for which a dead community can come back under its id
DORMANT_LIMIT = 10_000


Kind = Literal["birth", "death", "resurgence", "merge", "split", "growth", "contraction"]


@dataclass
class Community:
    id: int
    members: np.ndarray  # as of its last event
    lasted: int = 0  # windows since its structure last changed
    heard: int = 0  # the tick of its last activity
    pauses: tuple[int, int] = (0, 0)  # the two longest silences from which it came back, the longer last


class Transition(NamedTuple):
    kind: Kind
    community: int
    members: Nodes
    others: tuple[int, ...] = ()  # absorbed, or split off
    before: Nodes = np.empty(0, np.int32)

    @property
    def is_resize(self) -> bool:
        return self.kind in ("growth", "contraction")


def community_name(identity: int) -> str:
    return f"c{identity}"


class Kinship(NamedTuple):
    """How the labels of one partition pass into those of the next."""

    heir: dict[int, int]  # of an old label: each is the other's largest overlap
    mostly_into: dict[int, int]  # of an old label
    mostly_from: dict[int, int]  # of a new label

    @classmethod
    def of(cls, before: Nodes, old_count: int, after: Nodes, new_count: int) -> "Kinship":
        old_size, new_size = totals(before, old_count).tolist(), totals(after, new_count).tolist()
        sources, targets, counts = overlaps(before, after)
        order = np.argsort(-counts, kind="stable")
        kin, old_met, new_met = cls({}, {}, {}), set(), set()
        for source, target, shared in zip(*(each[order].tolist() for each in (sources, targets, counts)), strict=True):
            smaller, larger = sorted((old_size[source], new_size[target]))
            if source not in old_met and target not in new_met and shared >= min(MOST * smaller, MUCH * larger):
                kin.heir[source] = target
            if shared >= MOST * old_size[source]:
                kin.mostly_into.setdefault(source, target)
            if shared >= MOST * new_size[target]:
                kin.mostly_from.setdefault(target, source)
            old_met.add(source)
            new_met.add(target)
        return kin


@dataclass
class Lineage:
    living: list[Community] = field(default_factory=list)  # by label
    dormant: list[Community] = field(default_factory=list)  # oldest first
    last_id: int = 0

    def succeed(self, before: Nodes, after: Nodes, listed: Nodes, lasted: Ints, tick: int) -> list[Transition]:
        """Hand the ids on from the labels `before` to the labels `after`, of which there are `lasted.size`."""
        members = group(listed, lasted.size)
        unchanged = lasted.size == len(self.living) and np.array_equal(before, after)
        transitions = [] if unchanged else self._inherit(before, after, members)
        told = {transition.community for transition in transitions}
        for label, (community, windows) in enumerate(zip(self.living, lasted.tolist(), strict=True)):
            community.lasted, now = windows, members.members(label)
            gained = now.size - community.members.size
            if community.id not in told:
                if abs(gained) <= max(RESIZED * community.members.size, 3):
                    continue
                kind: Kind = "growth" if gained > 0 else "contraction"
                transitions.append(Transition(kind, community.id, now, before=community.members))
            community.members = now.copy()
        self.dormant = [dead for dead in self.dormant[-DORMANT_LIMIT:] if tick - dead.heard < DORMANT_WINDOWS]
        return transitions

    def _inherit(self, before: Nodes, after: Nodes, members: Groups) -> list[Transition]:
        """Replace the living by their heirs and the newborn."""
        count, old = members.starts.size - 1, self.living
        kin = Kinship.of(before, len(old), after, count)
        heirs = {target: old[source] for source, target in kin.heir.items()}
        transitions: list[Transition] = []
        parts: dict[int, list[int]] = {}
        for label in sorted(set(range(count)) - heirs.keys()):
            nodes = members.members(label)
            if (parent := kin.mostly_from.get(label, NOWHERE)) in kin.heir:
                heirs[label] = self._found(nodes)
                parts.setdefault(kin.heir[parent], []).append(heirs[label].id)
            else:
                returning = self._wake(nodes)
                heirs[label] = returning or self._found(nodes)
                transitions.append(Transition("resurgence" if returning else "birth", heirs[label].id, nodes))
        absorbed: dict[int, list[int]] = {}
        for label in sorted(set(range(len(old))) - kin.heir.keys()):
            if label in kin.mostly_into:
                absorbed.setdefault(kin.mostly_into[label], []).append(old[label].id)
            else:
                transitions.append(self._bury(old[label], np.flatnonzero(before == label).astype(np.int32)))
        self.living = [heirs[label] for label in range(count)]
        # Splits come first, because a part may absorb another community in the same window.
        for label, others in parts.items():
            transitions.append(Transition("split", heirs[label].id, members.members(label), tuple(others)))
        for label, others in absorbed.items():
            transitions.append(Transition("merge", heirs[label].id, members.members(label), tuple(others)))
        return transitions

    def _bury(self, community: Community, last: Nodes) -> Transition:
        # One that wasted away is remembered as it was at its last event.
        if 2 * last.size > community.members.size:
            community.members = last
        self.dormant.append(community)
        return Transition("death", community.id, last)

    def ids(self) -> Ints:
        return np.array([community.id for community in self.living], np.int64)

    def granted(self) -> Floats:
        """The windows for which each community may be silent: as long as it was twice, or most others were once."""
        common = statistics.median_low([community.pauses[1] for community in self.living] or [0])
        return np.array([PAUSE * max(community.pauses[0], common) for community in self.living])

    def hear(self, active: Bools, tick: int) -> None:
        for label in np.flatnonzero(active).tolist():
            community = self.living[label]
            if 0 < community.heard < tick - 1:
                _, shorter, longer = sorted((*community.pauses, tick - community.heard - 1))
                community.pauses = shorter, longer
            community.heard = tick

    def _found(self, members: Nodes) -> Community:
        self.last_id += 1
        return Community(self.last_id, members.copy())

    def _wake(self, members: Nodes) -> Community | None:
        """The dead community that these nodes mostly were, if any."""
        if not self.dormant:
            return None
        sizes = np.array([dead.members.size for dead in self.dormant])
        found = np.isin(np.concatenate([dead.members for dead in self.dormant]), members)
        shared = np.bincount(np.repeat(np.arange(sizes.size), sizes), found, sizes.size)
        likeness = np.where(shared >= MOST * members.size, shared, 0)
        return self.dormant.pop(int(likeness.argmax())) if likeness.any() else None

    def mentioned(self) -> list[Nodes]:
        return [community.members for community in (*self.living, *self.dormant)]

    def renumber(self, new_number: Nodes) -> None:
        for community in (*self.living, *self.dormant):
            community.members = new_number[community.members]
