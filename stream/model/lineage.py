"""Who is who: stable ids for the communities, and the transitions between one partition and the next."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Ints, Nodes
from graphtide.core.communities.model import Fit, count_of
from graphtide.core.graph import NOWHERE, Groups, group, overlaps, totals
from graphtide.stream.model.activity import Activity, Clock

MOST = 0.5  # the share of members that makes a match
MUCH = 1 / 3  # or this share on both sides, which lets an id outlast a reshuffle
RESIZED = 0.25  # of its size at its last event, by which a community must grow or shrink to be reported
DORMANT_LIMIT = 1000  # dead communities that can come back under their ids; the oldest make room

Kind = Literal["birth", "death", "resurgence", "merge", "split", "growth", "contraction"]


class Community(NamedTuple):
    id: int
    members: Nodes  # as of its last event
    activity: Activity = Activity()
    confidence: float = 0.0


class Transition(NamedTuple):
    kind: Kind
    community: int
    members: Nodes
    concerned: Nodes  # the nodes whose change it is
    others: tuple[int, ...] = ()  # absorbed, or split off
    before: Nodes = np.empty(0, np.int32)

    @property
    def is_resize(self) -> bool:
        return self.kind in ("growth", "contraction")


@lru_cache(1 << 16)  # it is asked for once for each node that moves
def community_name(identity: int) -> str:
    return f"c{identity}"


class Matching(NamedTuple):
    """How the labels of one partition pass into those of the next."""

    heir: dict[int, int]  # of an old label: each is the other's largest overlap
    mostly_into: dict[int, int]  # of an old label
    mostly_from: dict[int, int]  # of a new label

    @classmethod
    def of(cls, before: Nodes, old_count: int, after: Nodes, new_count: int) -> "Matching":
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


class Lineage(NamedTuple):
    living: tuple[Community, ...] = ()  # by label
    dormant: tuple[Community, ...] = ()  # oldest first
    last_id: int = 0

    @property
    def ids(self) -> Ints:
        return np.array([community.id for community in self.living], np.int64)

    def with_fit(self, fit: Fit) -> "Lineage":
        living = (
            Community(each.id, each.members, Activity(*each.activity[:2], cohesion), confidence)
            for each, cohesion, confidence in zip(
                self.living, fit.cohesion.tolist(), fit.confidence.tolist(), strict=True
            )
        )
        return self._replace(living=tuple(living))

    def mentioned(self) -> list[Nodes]:
        return [community.members for community in (*self.living, *self.dormant)]

    def renumbered(self, new_number: Nodes) -> "Lineage":
        living, dormant = (
            tuple(community._replace(members=new_number[community.members]) for community in side)
            for side in (self.living, self.dormant)
        )
        return Lineage(living, dormant, self.last_id)


def succeed(
    lineage: Lineage, before: Nodes, after: Nodes, listed: Nodes, changed: Bools, clock: Clock
) -> tuple[Lineage, list[Transition]]:
    """Hand the ids on from the labels `before` to those `after`. `changed` marks the nodes with a dated change."""
    members, transitions = group(listed, count_of(after)), list[Transition]()
    if not np.array_equal(before, after):
        lineage, transitions = _inherit(lineage, before, after, members, changed, clock)
    told = {identity for each in transitions for identity in (each.community, *each.others)}
    living = list(lineage.living)
    for label, community in enumerate(living):
        now, then = members.members(label), community.members
        if community.id not in told:
            if abs(now.size - then.size) <= max(RESIZED * then.size, 3):
                continue
            kind: Kind = "growth" if now.size > then.size else "contraction"
            transitions.append(
                Transition(kind, community.id, now, np.setxor1d(now, then, assume_unique=True), before=then)
            )
        living[label] = community._replace(members=now.copy())
    return lineage._replace(living=tuple(living)), transitions


def _inherit(
    lineage: Lineage, before: Nodes, after: Nodes, members: Groups, changed: Bools, clock: Clock
) -> tuple[Lineage, list[Transition]]:
    old, dormant, last_id = lineage.living, list(lineage.dormant), lineage.last_id
    count, earlier = members.starts.size - 1, group(before, len(old))
    match = Matching.of(before, len(old), after, count)
    heirs = {target: old[source] for source, target in match.heir.items()}
    transitions: list[Transition] = []
    parts: dict[int, list[int]] = {}
    for label in sorted(set(range(count)) - heirs.keys()):
        nodes, parent = members.members(label), match.mostly_from.get(label, NOWHERE)
        # A part that only more evidence has shown did not split off. It was there all along, and is now found.
        if parent in match.heir and changed[nodes].mean() >= MOST:
            last_id += 1
            heirs[label] = Community(last_id, nodes)
            parts.setdefault(match.heir[parent], []).append(label)
        elif (place := _returning(dormant, nodes)) is not None:
            heirs[label] = dormant.pop(place)
            transitions.append(Transition("resurgence", heirs[label].id, nodes, nodes))
        else:
            last_id += 1
            heirs[label] = Community(last_id, nodes)
            transitions.append(Transition("birth", last_id, nodes, nodes))
    absorbed: dict[int, list[int]] = {}
    for label in sorted(set(range(len(old))) - match.heir.keys()):
        if label in match.mostly_into:
            absorbed.setdefault(match.mostly_into[label], []).append(label)
            continue
        dead, last = old[label], earlier.members(label).copy()
        # One that wasted away is remembered as it was at its last event.
        dormant.append(dead._replace(members=last) if 2 * last.size > dead.members.size else dead)
        transitions.append(Transition("death", dead.id, last, last))
    # Splits come first, because a part may absorb another community in the same step.
    for label, others in parts.items():
        ids = tuple(heirs[other].id for other in others)
        transitions.append(Transition("split", heirs[label].id, members.members(label), members.union(others), ids))
    for label, others in absorbed.items():
        ids = tuple(old[other].id for other in others)
        transitions.append(Transition("merge", heirs[label].id, members.members(label), earlier.union(others), ids))
    renewed = {each.community for each in transitions} | set(range(lineage.last_id + 1, last_id + 1))
    living = tuple(
        heir._replace(activity=heir.activity.heard(clock)) if heir.id in renewed else heir
        for heir in map(heirs.__getitem__, range(count))
    )
    return Lineage(living, tuple(dormant[-DORMANT_LIMIT:]), last_id), transitions


def _returning(dormant: list[Community], members: Nodes) -> int | None:
    """The place of the dead community that these nodes mostly were, if any."""
    if not dormant:
        return None
    sizes = np.array([dead.members.size for dead in dormant])
    found = np.isin(np.concatenate([dead.members for dead in dormant]), members)
    shared = np.bincount(np.repeat(np.arange(sizes.size), sizes), found, sizes.size)
    return int(shared.argmax()) if shared.max() >= MOST * members.size else None
