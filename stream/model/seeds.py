"""The communities around seeds."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.boundaries import local
from graphtide.core.boundaries.evidence import Evidence
from graphtide.core.boundaries.regions import Regions, measure
from graphtide.core.graph import NOWHERE, group
from graphtide.stream.model.births import admit, has_cycles
from graphtide.stream.model.doubt import Doubt
from graphtide.stream.model.partition import Partition
from graphtide.stream.model.silence import ABSENT

SURELY_GONE = 2.0  # times the absence at which a member is no longer listed
NOBODY: Nodes = np.empty(0, np.int32)


class Circle(NamedTuple):
    """The community around a seed."""

    members: Nodes = NOBODY
    conductance: float | None = None
    confidence: float = 0.0


class SeedMove(NamedTuple):
    seed: str
    circle: Circle
    before: Nodes


class SeedSearch:
    """Cold starts around the seeds that are in no community, in one window."""

    def __init__(self, partition: Partition, min_size: int) -> None:
        self.partition, self.min_size = partition, min_size

    @cached_property
    def _evidence(self) -> Evidence:
        memory = self.partition.memory
        return self.partition.evidence if self.partition.whole_graph else memory.recall(memory.nodes.reach)

    @cached_property
    def _scratch(self) -> local.Scratch:
        return local.scratch_for(self._evidence)

    def _around(self, seeds: Nodes) -> Nodes:
        starts = self.partition.memory.graph.starts
        seeds = seeds[starts[seeds + 1] > starts[seeds]]
        return np.sort(local.grow(self._evidence, seeds, self.min_size, self._scratch)) if seeds.size else NOBODY

    def circle(self, seeds: Nodes) -> Circle:
        """A community that the whole graph's partition does not have. It may overlap those that it has."""
        members = self._around(seeds)
        if not members.size:
            return Circle()
        region = measure(self._evidence.among(members), np.zeros(members.size, np.int32), 1)
        if not has_cycles(region, self.min_size)[0]:
            return Circle()
        return Circle(members, float(1 - region.cohesion[0]), float(_confidence(region)[0]))

    def plant(self, seeds: list[Nodes], doubt: Doubt) -> bool:
        """Give each seed that lacks one a community, from the nodes that have none. Returns whether any got one."""
        partition = self.partition
        labels, count = partition.labels.copy(), partition.count
        for nodes in seeds:
            if 2 * labels[nodes].tolist().count(NOWHERE) > nodes.size:
                members = self._around(nodes)
                members = members[labels[members] == NOWHERE]
                labels[members] = count
                count += members.size > 0
        if count == partition.count:
            return False
        labels = np.maximum(labels - partition.count, NOWHERE)
        real = has_cycles(measure(self._evidence, labels, count - partition.count), self.min_size)
        admit(partition, labels, real, partition.memory.length, doubt)
        partition.look_again()
        return True


def spread_forgetting(partition: Partition, reach_before: Nodes) -> None:
    """Where only seeds' communities are watched, the nodes around a changed one must forget along with it."""
    memory = partition.memory
    history, reach = memory.history, memory.nodes.reach
    for _ in range(2):
        changed = np.flatnonzero(reach < reach_before)
        if not changed.size:
            return
        owner, ties = memory.graph.ties_of(changed)
        spans, others = reach[changed][owner], history.neighbours[ties]
        recent = (history.ages[ties] < spans) & (partition.labels[others] == NOWHERE)
        reach_before, shorter = reach.copy(), reach.copy()
        np.minimum.at(shorter, others[recent], spans[recent])
        partition.shorten(shorter)
        partition.look_again()


@dataclass
class Followed:
    """Each seed's community as it is believed to be, and as it was last reported.

    An event is a claim, so it leaves out the fringe and waits longer before it calls a silent member gone.
    """

    members: dict[str, np.ndarray] = field(default_factory=dict)
    reported: dict[str, np.ndarray] = field(default_factory=dict)

    def update(self, seeds: dict[str, Nodes], homes: Nodes, listed: Nodes, search: SeedSearch) -> list[SeedMove]:
        """`homes` are the nodes' labels, and `listed` the same without the members that have fallen silent."""
        partition = search.partition
        regions, owed = partition.regions, partition.memory.nodes.owed
        believed = group(listed, partition.count)
        firm = group(np.where(owed > SURELY_GONE * ABSENT, NOWHERE, partition.labels), partition.count)
        cohesion, confidence = regions.cohesion.tolist(), _confidence(regions).tolist()
        moves, last = [], self.reported
        self.members, self.reported = {}, {}
        for name, nodes in seeds.items():
            votes = Counter(label for label in homes[nodes].tolist() if label != NOWHERE)
            # A set of seeds that straddles communities gets all that hold a fair part of it.
            chosen = [label for label, count in votes.items() if 2 * count > max(votes.values())]
            if chosen:
                self.members[name] = believed.union(chosen)
                circle = Circle(
                    firm.union(chosen),
                    1 - sum(cohesion[label] for label in chosen) / len(chosen),
                    sum(confidence[label] * votes[label] for label in chosen) / nodes.size,
                )
            else:
                circle = search.circle(nodes) if partition.whole_graph else Circle()
                self.members[name] = circle.members
            before = last.get(name)
            if before is None or before.tobytes() != circle.members.tobytes():
                moves.append(SeedMove(name, circle, NOBODY if before is None else before))
            self.reported[name] = circle.members
        return moves

    def renumber(self, new_number: Nodes) -> None:
        self.members, self.reported = (
            {name: new_number[nodes] for name, nodes in side.items()} for side in (self.members, self.reported)
        )

    def mentioned(self) -> list[Nodes]:
        return [*self.members.values(), *self.reported.values()]


def _confidence(regions: Regions) -> Floats:
    """One half where a boundary gains just what it costs."""
    worth = (regions.gain / (regions.cost + 1)) ** 2
    return worth / (1 + worth)
