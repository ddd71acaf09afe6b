"""Who is who: stable ids for the communities, and the transitions between one window's partition and the next."""

import statistics
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.graph import NOWHERE, group, totals

MOST = 0.5  # the share of members that makes a kinship
MUCH = 1 / 3  # or this share on both sides, which lets an id outlast a reshuffle
RESIZED = 0.25  # of its size at its last event, by which a community must grow or shrink to be reported
PAUSE = 1.5  # times its longest earlier silence for which a community must be silent to die
DORMANT_WINDOWS = 400  # for which a dead community can come back under its id
DORMANT_LIMIT = 10_000


@dataclass
class Community:
    id: int
    members: np.ndarray  # as of its last event
    lasted: int = 0  # windows since its structure last changed
    heard: int = 0  # the tick of its last activity
    pause: int = 0  # the longest silence from which it came back


class Transition(NamedTuple):
    kind: Literal["birth", "death", "resurgence", "merge", "split", "growth", "contraction"]
    community: int
    members: Nodes
    others: tuple[int, ...] = ()  # absorbed, or split off
    before: Nodes = np.empty(0, np.int32)

    @property
    def is_resize(self) -> bool:
        return self.kind in ("growth", "contraction")


def community_name(identity: int) -> str:
    return f"c{identity}"


def overlaps(first: Nodes, second: Nodes) -> list[tuple[int, int, int]]:
    """(label in first, label in second, nodes that have both), largest first."""
    both = (first != NOWHERE) & (second != NOWHERE)
    pairs, counts = np.unique(first[both].astype(np.int64) << 32 | second[both], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return list(
        zip((pairs[order] >> 32).tolist(), (pairs[order] & 0xFFFFFFFF).tolist(), counts[order].tolist(), strict=True)
    )


@dataclass
class Lineage:
    living: list[Community] = field(default_factory=list)  # by label
    dormant: list[Community] = field(default_factory=list)  # oldest first
    last_id: int = 0

    def succeed(self, before: Nodes, after: Nodes, listed: Nodes, lasted: Ints, tick: int) -> list[Transition]:
        """Hand the ids on from the labels `before` to the labels `after`, of which there are `lasted.size`."""
        count, old = lasted.size, self.living
        old_size, new_size = totals(before, len(old)), totals(after, count)
        heirs: dict[int, Community] = {}
        main_target: dict[int, tuple[int, int]] = {}
        main_source: dict[int, tuple[int, int]] = {}
        for source, target, shared in overlaps(before, after):
            smaller, larger = sorted((old_size[source], new_size[target]))
            is_kin = shared >= MOST * smaller or shared >= MUCH * larger
            if is_kin and source not in main_target and target not in main_source:
                heirs[target] = old[source]
            main_target.setdefault(source, (target, shared))
            main_source.setdefault(target, (source, shared))

        members = group(listed, count)
        label_of = {community.id: label for label, community in heirs.items()}
        transitions: list[Transition] = []
        absorbed: dict[int, list[int]] = {}
        parts: dict[int, list[int]] = {}
        for label in range(count):
            if label in heirs:
                continue
            source, shared = main_source.get(label, (NOWHERE, 0))
            if shared >= MOST * new_size[label] and old[source].id in label_of:
                heirs[label] = self._found(members.members(label))
                parts.setdefault(label_of[old[source].id], []).append(heirs[label].id)
            else:
                returning = self._wake(members.members(label))
                heirs[label] = returning or self._found(members.members(label))
                transitions.append(
                    Transition("resurgence" if returning else "birth", heirs[label].id, members.members(label))
                )
        for label, community in enumerate(old):
            if community.id in label_of:
                continue
            target, shared = main_target.get(label, (NOWHERE, 0))
            if shared >= MOST * old_size[label]:
                absorbed.setdefault(target, []).append(community.id)
            else:
                last = np.flatnonzero(before == label).astype(np.int32)
                # One that wasted away is remembered as it was at its last event.
                community.members = last if 2 * last.size > community.members.size else community.members
                self.dormant.append(community)
                transitions.append(Transition("death", community.id, last))

        self.living = [heirs[label] for label in range(count)]
        # Splits come first, because a part may absorb another community in the same window.
        for label, others in parts.items():
            transitions.append(Transition("split", heirs[label].id, members.members(label), tuple(others)))
        for label, others in absorbed.items():
            transitions.append(Transition("merge", heirs[label].id, members.members(label), tuple(others)))
        told = {transition.community for transition in transitions}
        sizes = np.diff(members.starts).tolist()
        for label, (community, size, windows) in enumerate(zip(self.living, sizes, lasted.tolist(), strict=True)):
            community.lasted, gained = windows, size - community.members.size
            if community.id not in told and abs(gained) > max(RESIZED * community.members.size, 3):
                kind: Literal["growth", "contraction"] = "growth" if gained > 0 else "contraction"
                transitions.append(Transition(kind, community.id, members.members(label), before=community.members))
            elif community.id not in told:
                continue
            community.members = members.members(label).copy()
        self.dormant = [dead for dead in self.dormant[-DORMANT_LIMIT:] if tick - dead.heard < DORMANT_WINDOWS]
        return transitions

    def ids(self) -> Ints:
        return np.array([community.id for community in self.living], np.int64)

    def granted(self) -> Floats:
        """The windows for which each community may be silent, going by what it and the others have come back from."""
        pauses = [community.pause for community in self.living]
        return PAUSE * np.maximum(pauses, statistics.median(pauses or [0]), dtype=np.float64)

    def hear(self, active: Bools, tick: int) -> None:
        for label in np.flatnonzero(active).tolist():
            community = self.living[label]
            if community.heard:
                community.pause = max(community.pause, tick - community.heard - 1)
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
