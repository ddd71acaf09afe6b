"""The communities around seeds."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Nodes
from graphtide.core.boundaries import local
from graphtide.core.boundaries.regions import Regions, measure
from graphtide.core.graph import NOWHERE, Groups
from graphtide.stream.model.evolution import Evolution
from graphtide.stream.model.partition import Partition

NOBODY = np.empty(0, np.int32)


class SeedMove(NamedTuple):
    seed: str
    members: Nodes
    before: Nodes
    conductance: float | None
    confidence: float


def spread_forgetting(partition: Partition, reach_before: Nodes) -> None:
    """Where only seeds' communities are watched, the nodes around a changed one must forget along with it."""
    memory = partition.memory
    history, reach = memory.history, memory.nodes.reach
    for _ in range(2):
        changed, reach_before = np.flatnonzero(reach < reach_before), reach.copy()
        owner, ties = memory.graph.ties_of(changed)
        spans, others = reach[changed][owner], history.neighbours[ties]
        near = (history.ages[ties] < spans) & (partition.labels[others] == NOWHERE)
        shorter = reach.copy()
        np.minimum.at(shorter, others[near], spans[near])
        partition.shorten(shorter)


class SeedSearch:
    """Cold starts around the seeds that are in no community, in one window."""

    def __init__(self, evolution: Evolution) -> None:
        self.evolution, self.partition = evolution, evolution.partition
        self.evidence = self.partition.evidence

    @cached_property
    def _scratch(self) -> local.Scratch:
        return local.scratch_for(self.evidence)

    def around(self, seeds: Nodes) -> Nodes:
        seeds = seeds[self.evidence.strength[seeds] > 0]
        return (
            np.sort(local.grow(self.evidence, seeds, self.evolution.min_size, self._scratch)) if seeds.size else NOBODY
        )

    def plant(self, seeds: list[Nodes]) -> None:
        """Give each seed that lacks one a community of its own, from the nodes that no other seed's has."""
        partition = self.partition
        labels, count = partition.labels.copy(), partition.count
        for nodes in seeds:
            if 2 * np.count_nonzero(labels[nodes] == NOWHERE) > nodes.size:
                members = self.around(nodes)
                members = members[labels[members] == NOWHERE]
                labels[members] = count
                count += members.size > 0
        if count > partition.count:
            labels = np.maximum(labels - partition.count, NOWHERE)
            regions = measure(self.evidence, labels, count - partition.count)
            self.evolution.admit(labels, self.believable(regions), regions, partition.memory.length)

    def believable(self, regions: Regions) -> np.ndarray:
        return (regions.size >= self.evolution.min_size) & (regions.ties >= regions.size)


@dataclass
class Followed:
    """Each seed's community as it was last reported."""

    members: dict[str, np.ndarray] = field(default_factory=dict)

    def update(
        self,
        seeds: dict[str, Nodes],
        labels: Nodes,
        listed: Groups,
        regions: Regions,
        search: SeedSearch | None,
        population: int,
    ) -> list[SeedMove]:
        worth = regions.gain() / (regions.cost(population) + 1)
        moves, current = [], {}
        for name, nodes in seeds.items():
            votes = Counter(label for label in labels[nodes].tolist() if label != NOWHERE)
            homes = [label for label, count in votes.items() if 2 * count > max(votes.values())]
            members, conductance, confidence = NOBODY, None, 0.0
            if homes:
                members = np.sort(np.concatenate([listed.members(label) for label in homes]))
                conductance = float(1 - np.average(regions.cohesion[homes], weights=regions.volume[homes] + 1e-9))
                confidence = _confidence(worth[homes].min()) * sum(votes[label] for label in homes) / nodes.size
            elif search and (found := search.around(nodes)).size:
                own = np.full(labels.size, NOWHERE, np.int32)
                own[found] = 0
                region = measure(search.evidence, own, 1)
                if search.believable(region)[0]:
                    members, conductance = found, float(1 - region.cohesion[0])
                    confidence = _confidence(region.gain()[0] / (region.cost(population)[0] + 1))
            before = self.members.get(name)
            if before is None or not np.array_equal(before, members):
                moves.append(SeedMove(name, members, NOBODY if before is None else before, conductance, confidence))
            current[name] = members
        self.members = current
        return moves

    def renumber(self, new_number: Nodes) -> None:
        self.members = {name: new_number[members] for name, members in self.members.items()}


def _confidence(worth: float) -> float:
    """One half where a boundary gains just what it costs."""
    return float(worth**2 / (1 + worth**2))
