"""All boundaries at once: each node moves to the adjacent region that its ties speak for, and wakes its neighbours.

This is the boundary velocity in its cheap limit. A node is drawn in where the field φ = w(v, R) / k(v) stands above
a level between the region's inside and outside values, and the likelihood fixes that level.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.boundaries.evidence import TINY, Evidence, cohesion_gain, lift, naming_cost
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import NOWHERE, Tally, add_ties, new_tally, row

SWEEPS = 8
HYSTERESIS = 2.0  # nats by which a rival must beat the region that a node was in
ENTRY = 1.5  # nats that a node in no region needs to join one; short of that it is on the fringe
PATIENCE = 2.5  # nats against its region that a node bears when no other will have it
LOOSE_COST = 1.5  # nats that it costs to count as a loose member, whose lift is the root of the region's
LOOSEST = 10.0  # but at least the region's divided by this, or in a vast graph one tie would make a member
NEARLY = 1.0  # nats by which a node on the fringe may fall short of joining
CONTENDER = 0.125  # of a node's heaviest weight to a region, below which another is not worth scoring
SECURE = 0.6  # a member with this share of its ties inside is not looked at
HIGHEST_ODDS = 12.0  # of a tie staying inside; no region is believed to be sealed


class Regions(NamedTuple):
    """Figures with one entry a label, but for `inside`, which has one a node."""

    size: Floats
    volume: Floats
    cohesion: Floats  # the share of the volume that stays inside
    share: Floats  # of all traffic
    dispersion: Floats
    ties: Floats  # distinct pairs inside
    chance: Floats  # the cohesion that a set of this share has by chance, given that no node ties to itself
    gain: Floats  # nats
    cost: Floats
    inside: Floats

    def only(self, labels: Bools) -> "Regions":
        return Regions._make([*(column[labels] for column in self[:-1]), self.inside])

    def contrast(self) -> float:
        """The share of the weight inside regions that chance does not explain."""
        return max(1 - float(self.chance @ self.volume) / float(self.cohesion @ self.volume + TINY), 0.0)


class Pull(NamedTuple):
    """What a node's choice needs to know of each region."""

    lift: Floats
    share: Floats
    prior: Floats


def empty_pull(count: int) -> Pull:
    return Pull(np.empty(count), np.empty(count), np.empty(count))


@inner
def set_pull(pull: Pull, label: int, cohesion: float, chance: float, share: float, part_of_nodes: float) -> None:
    highest = max(HIGHEST_ODDS * (1 - chance) / (chance + TINY), HIGHEST_ODDS)
    pull.lift[label], pull.share[label] = max(min(lift(cohesion, chance), highest), 1.0), share
    pull.prior[label] = math.log(min(part_of_nodes, 1.0) + TINY)


@inner
def _pull_of(regions: Regions, population: int, pull: Pull) -> None:
    for label in range(regions.size.size):
        part = regions.size[label] / population
        set_pull(pull, label, regions.cohesion[label], regions.chance[label], regions.share[label], part)


def measure(evidence: Evidence, labels: Nodes, count: int) -> Regions:
    regions = Regions._make([*np.zeros((9, count)), np.zeros(labels.size)])
    _measure(evidence, labels, regions)
    return regions


@tight
def _measure(evidence: Evidence, labels: Nodes, regions: Regions) -> None:
    graph = evidence.graph
    for node in range(labels.size):
        label, inside, ties = labels[node], 0.0, 0
        if label == NOWHERE:
            continue
        for tie in row(graph.starts, node):
            same = labels[graph.neighbours[tie]] == label
            inside += graph.weights[tie] * same
            ties += same
        regions.inside[node] = inside
        regions.size[label] += 1
        regions.volume[label] += evidence.strength[node]
        regions.cohesion[label] += inside
        regions.share[label] += evidence.share[node]
        regions.dispersion[label] += evidence.strength[node] * evidence.dispersion[node]
        regions.ties[label] += ties / 2
    for label in range(regions.size.size):
        size, volume, share = regions.size[label], regions.volume[label], regions.share[label]
        cohesion = regions.cohesion[label] = regions.cohesion[label] / (volume + TINY)
        dispersion = regions.dispersion[label] = (regions.dispersion[label] + TINY) / (volume + TINY)
        own = share / max(size, 1.0)
        chance = regions.chance[label] = min((share - own) / (1 - own + TINY), 1.0)
        regions.gain[label] = cohesion_gain(volume / dispersion, cohesion, chance)
        regions.cost[label] = naming_cost(size, float(evidence.population))


def relax(evidence: Evidence, regions: Regions, labels: Nodes, anchors: Nodes, has_rivals: bool) -> int:
    """Move nodes between regions, in place, and return the number of moves. Nodes are slow to leave their anchors."""
    count = regions.size.size
    pull, levels, awake = empty_pull(count), np.zeros(count), np.empty(labels.size, np.bool_)
    if not _wake(evidence, regions, labels, has_rivals, pull, levels, awake):
        return 0
    return _relax(evidence, pull, levels, labels, anchors, awake, new_tally(count))


@tight
def _wake(
    evidence: Evidence, regions: Regions, labels: Nodes, has_rivals: bool, pull: Pull, levels: Floats, awake: Bools
) -> bool:
    """Mark the nodes that are not secure, and return whether any is. `levels` get the least field for joining."""
    _pull_of(regions, evidence.population, pull)
    if not has_rivals:  # with none to hold it back, a region asks for the mean of inside and outside
        for label in range(levels.size):
            cohesion, share = regions.cohesion[label], regions.share[label]
            levels[label] = (cohesion + (1 - cohesion) * share / max(1 - share, TINY)) / 2
    any_awake = False
    for node in range(labels.size):
        secure = 1.0 if labels[node] == NOWHERE else max(SECURE, (1 + regions.share[labels[node]]) / 2)
        awake[node] = regions.inside[node] < secure * evidence.strength[node]
        any_awake |= awake[node]
    return any_awake


def with_fringe(evidence: Evidence, regions: Regions, labels: Nodes) -> Nodes:
    """The labels, with each outsider that clearly leans to a region given to it. The fringe draws no one in."""
    widened, count = labels.copy(), regions.size.size
    _add_fringe(evidence, regions, empty_pull(count), labels, widened, new_tally(count))
    return widened


@inner
def support(weight: float, strength: float, lift: float, share: float) -> float:
    """Log-likelihood that a node with `weight` of its `strength` in a region is a member, against no region's."""
    return weight * math.log(lift) - strength * math.log1p((lift - 1) * share)


@inner
def _membership(evidence: Evidence, pull: Pull, node: int, label: int, weight: float, home: int) -> float:
    own, strength = evidence.share[node], evidence.strength[node]
    share = min(max(pull.share[label] - own * (label == home), 0.0) / (1 - own), 1.0)
    firm = support(weight, strength, pull.lift[label], share) / evidence.dispersion[node]
    loose_lift = max(math.sqrt(pull.lift[label]), pull.lift[label] / LOOSEST)
    loose = support(weight, strength, loose_lift, share) / evidence.dispersion[node]
    return max(firm, loose - LOOSE_COST)  # type: ignore[no-any-return]


@tight
def _relax(
    evidence: Evidence, pull: Pull, levels: Floats, labels: Nodes, anchors: Nodes, awake: Bools, tally: Tally
) -> int:
    graph, moves = evidence.graph, 0
    for _ in range(SWEEPS):
        for node in range(labels.size):
            if not awake[node]:
                continue
            awake[node] = False
            home, anchor = labels[node], anchors[node]
            met = tally.met[: add_ties(graph, labels, node, tally, 0)]
            choice, bar, heaviest = NOWHERE, ENTRY * (anchor == NOWHERE and home == NOWHERE), 0.0
            if anchor != NOWHERE:
                held = _membership(evidence, pull, node, anchor, tally.weight[anchor], home)
                if held > -PATIENCE:
                    choice, bar = anchor, max(0.0, held + pull.prior[anchor] + HYSTERESIS)
            for label in met:
                heaviest = max(heaviest, tally.weight[label] * (label != NOWHERE))
            for label in met:
                if (
                    label != NOWHERE
                    and label != anchor
                    and tally.weight[label] > max(CONTENDER * heaviest, levels[label] * evidence.strength[node])
                ):
                    score = _membership(evidence, pull, node, label, tally.weight[label], home) + pull.prior[label]
                    if score > bar:
                        choice, bar = label, score
                tally.weight[label] = 0
            if choice != home:
                labels[node] = choice
                moves += 1
                if home != NOWHERE:
                    pull.share[home] -= evidence.share[node]
                if choice != NOWHERE:
                    pull.share[choice] += evidence.share[node]
                for other in graph.neighbours[graph.starts[node] : graph.starts[node + 1]]:
                    awake[other] |= labels[other] != choice and evidence.strength[other] > 0
    return moves


@tight
def _add_fringe(evidence: Evidence, regions: Regions, pull: Pull, labels: Nodes, widened: Nodes, tally: Tally) -> None:
    _pull_of(regions, evidence.population, pull)
    for node in range(labels.size):
        if labels[node] != NOWHERE:
            continue
        strength, best = evidence.strength[node], 0.0
        for label in tally.met[: add_ties(evidence.graph, labels, node, tally, 0)]:
            weight, tally.weight[label] = tally.weight[label], 0
            if label == NOWHERE or weight * (1 - evidence.share[node]) <= strength * pull.share[label]:
                continue
            share = pull.share[label] / (1 - evidence.share[node]) + TINY
            own_lift = min(weight * (1 - share) / (max(strength - weight, TINY) * share), pull.lift[label])
            leaning = support(weight, strength, own_lift, share) / evidence.dispersion[node]
            nearly_in = _membership(evidence, pull, node, label, weight, labels[node]) + NEARLY
            odds = pull.prior[label] - math.log1p(TINY - min(math.exp(pull.prior[label]), 0.5))
            score = max(leaning, nearly_in) + odds
            if score > best:
                widened[node], best = label, score
