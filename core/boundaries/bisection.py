"""The best way to cut each region in two. Moves of single nodes cannot find a split; the spectrum can."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.boundaries.evidence import (
    LEAST_DISPERSION,
    TINY,
    Evidence,
    closeness,
    lift,
    naming_cost,
    separation_gain,
)
from graphtide.core.boundaries.lanczos import Room, room_for, second_eigenvector
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import Graph, Groups, empty_graph, group, row
from graphtide.core.parallel import in_halves

DISTINCT = 1.3  # times that logarithmic mean, on the scale of closeness
DISTINCT_RANGE = 0.15, 0.5
POLISHES = 4


class Bisections(NamedTuple):
    """One entry a region, or one row a region with a column for each side."""

    size: Floats  # members with a tie inside the region
    volume: Floats  # inside the region, the cut included
    ties: Floats
    cut: Floats
    dispersion: Floats
    closeness: Floats
    lift: Floats  # of the whole region
    gain: Floats  # nats
    cost: Floats

    def distinct(self) -> Bools:
        """Whether the sides are more like outsiders to each other than like members.

        The likelihood puts that line at the logarithmic mean of the two densities, so the more a region stands
        apart from the rest, the cleaner a cut through it has to be.
        """
        return self.closeness < np.clip(DISTINCT / np.log(np.maximum(self.lift, 2)), *DISTINCT_RANGE)


class Workspace(NamedTuple):
    """Room for one region, in which a member goes by its place among the members."""

    within: Graph  # the ties between members
    place: Nodes  # of each node
    degree: Floats
    guess: Floats
    lanczos: Room


def bisect(evidence: Evidence, labels: Nodes, count: int, lean: Floats) -> Bisections:
    """Cut every region. `lean` holds a first guess for each node, and ends up positive on side 1."""
    groups = group(labels, count)
    most_members, most_ties, all_ties = _extent(evidence.graph, groups)
    found = Bisections(*np.zeros((3, count, 2)), *np.zeros((6, count)))

    def work(first: int, last: int) -> None:
        within, place = empty_graph(most_members, most_ties + 1), np.empty(labels.size, np.int32)
        space = Workspace(within, place, np.empty(most_members), np.empty(most_members), room_for(most_members))
        _bisect_all(evidence, labels, groups, first, last, lean, space, found)

    in_halves(work, groups.starts, all_ties)
    return found


@tight
def _extent(graph: Graph, groups: Groups) -> tuple[int, int, int]:
    """The most members and the most ties of one group, and the ties of all."""
    most_members = most_ties = all_ties = 0
    for label in range(groups.starts.size - 1):
        ties = 0
        for place in row(groups.starts, label):
            ties += graph.starts[groups.nodes[place] + 1] - graph.starts[groups.nodes[place]]
        most_members = max(most_members, groups.starts[label + 1] - groups.starts[label])
        most_ties, all_ties = max(most_ties, ties), all_ties + ties
    return most_members, most_ties, all_ties


@tight
def _bisect_all(
    evidence: Evidence,
    labels: Nodes,
    groups: Groups,
    first: int,
    last: int,
    lean: Floats,
    space: Workspace,
    found: Bisections,
) -> None:
    for label in range(first, last):
        members = groups.nodes[groups.starts[label] : groups.starts[label + 1]]
        volume = _extract(evidence.graph, labels, members, space)
        if volume == 0:
            continue
        degree, guess = space.degree[: members.size], space.guess[: members.size]
        for place in range(members.size):
            guess[place] = lean[members[place]]
        if second_eigenvector(space.within, degree, volume, guess, space.lanczos):
            _centre_between_means(degree, guess)
            _polish(space.within, degree, volume, guess)
            _describe(space.within, degree, volume, guess, found, label)
            _appraise(evidence, members, found, label)
        for place in range(members.size):
            lean[members[place]] = guess[place]


@inner
def _extract(graph: Graph, labels: Nodes, members: Nodes, space: Workspace) -> float:
    for place in range(members.size):
        space.place[members[place]] = place
    within, end, volume = space.within, np.uint32(0), 0.0
    for place in range(members.size):
        label, degree = labels[members[place]], 0.0
        for tie in row(graph.starts, members[place]):
            other, weight = graph.neighbours[tie], graph.weights[tie]
            same = labels[other] == label
            within.neighbours[end], within.weights[end] = space.place[other], weight
            degree += weight * same
            end = np.uint32(end + same)
        within.starts[place + 1], space.degree[place] = end, degree
        volume += degree
    return volume


@inner
def _centre_between_means(degree: Floats, vector: Floats) -> None:
    """Shift the vector so that zero lies midway between its two clusters, which may be far from equal in size."""
    level = 0.0
    for _ in range(5):
        upper = lower = upper_weight = lower_weight = 0.0
        for place in range(vector.size):
            is_upper = vector[place] > level
            upper += degree[place] * vector[place] * is_upper
            upper_weight += degree[place] * is_upper
            lower += degree[place] * vector[place] * (not is_upper)
            lower_weight += degree[place] * (not is_upper)
        level = (upper / (upper_weight + TINY) + lower / (lower_weight + TINY)) / 2
    for place in range(vector.size):
        vector[place] -= level


@inner
def _weight_to_upper(within: Graph, place: int, vector: Floats) -> float:
    weight = 0.0
    for tie in row(within.starts, place):
        weight += within.weights[tie] * (vector[within.neighbours[tie]] > 0)
    return weight


@inner
def _polish(within: Graph, degrees: Floats, volume: float, vector: Floats) -> None:
    """Flip the nodes that are tied more closely to the other side, for its volume."""
    upper = 0.0
    for place in range(vector.size):
        upper += degrees[place] * (vector[place] > 0)
    for _ in range(POLISHES):
        flips = 0
        for place in range(vector.size):
            degree, is_upper = degrees[place], vector[place] > 0
            others = min(max((upper - degree * is_upper) / (volume - degree + TINY), 0.2), 0.8)
            excess = _weight_to_upper(within, place, vector) - degree * others
            if excess != 0 and (excess > 0) != is_upper:
                vector[place] = math.copysign(abs(vector[place]) + TINY, excess)
                upper += math.copysign(degree, excess)
                flips += 1
        if flips * 50 <= vector.size - 1:
            break


@inner
def _describe(within: Graph, degrees: Floats, volume: float, vector: Floats, found: Bisections, label: int) -> None:
    squares = along_null = degree_squares = 0.0
    for place in range(vector.size):
        side, degree = int(vector[place] > 0), degrees[place]
        cut, ties = 0.0, 0
        for tie in row(within.starts, place):
            other, weight = within.neighbours[tie], within.weights[tie]
            same = int(vector[other] > 0) == side
            cut += weight * (not same)
            ties += same
            squares += weight * weight
            along_null += weight * degree * degrees[other]
        found.size[label, side] += degree > 0
        found.volume[label, side] += degree
        found.ties[label, side] += ties / 2
        found.cut[label] += cut / 2
        degree_squares += degree * degree / volume
    residual = squares - 2 * along_null / volume + degree_squares * degree_squares
    found.dispersion[label] = max(residual, LEAST_DISPERSION * squares) / volume


@inner
def _appraise(evidence: Evidence, members: Nodes, found: Bisections, label: int) -> None:
    strength = share = 0.0
    for node in members:
        strength += evidence.strength[node]
        share += evidence.share[node]
    first, second, cut = found.volume[label, 0], found.volume[label, 1], found.cut[label]
    cohesion = (first + second) / (strength + TINY)
    found.closeness[label] = closeness(cut / (first + TINY) + cut / (second + TINY), cohesion, share)
    found.lift[label] = lift(cohesion, share)
    found.gain[label] = separation_gain(first, second, cut) / found.dispersion[label]
    found.cost[label] = naming_cost(found.size[label, 0], found.size[label, 0] + found.size[label, 1])
