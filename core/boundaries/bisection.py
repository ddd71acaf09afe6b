"""The best way to cut each region in two. Moves of single nodes cannot find a split; the spectrum can."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes, Weights
from graphtide.core.boundaries.evidence import (
    LEAST_DISPERSION,
    TINY,
    Evidence,
    closeness,
    lift,
    naming_cost,
    separation_gain,
)
from graphtide.core.compiled import kernel, tight
from graphtide.core.graph import Graph, Groups, empty_graph, group, row, totals
from graphtide.core.parallel import in_halves

LANCZOS_STEPS = 14
DISTINCT = 1.3  # times that logarithmic mean, on the scale of closeness
DISTINCT_RANGE = 0.15, 0.5
GLANCE = 0.6  # steps per e-fold of members after which a real cut would have begun to show
SMALL = 40  # members up to which all steps cost next to nothing
PLAIN = 0.55  # an eigenvalue above this is followed up even if noise could explain it
POLISHES = 4
REGULARISER = 0.25  # mean degrees added to each degree, which keeps the eigenvector off dangling trees


class Bisections(NamedTuple):
    """One entry a region, or one row a region with a column for each side."""

    size: Floats  # members with a tie inside the region
    volume: Floats  # inside the region, the cut included
    ties: Floats
    cut: Floats
    dispersion: Floats
    closeness: Floats
    lift: Floats  # of the whole region

    def gain(self) -> Floats:
        return separation_gain(self.volume[:, 0], self.volume[:, 1], self.cut) / self.dispersion

    def distinct(self) -> Bools:
        """Whether the sides are more like outsiders to each other than like members.

        The likelihood puts that line at the logarithmic mean of the two densities, so the more a region stands
        apart from the rest, the cleaner a cut through it has to be.
        """
        return self.closeness < np.clip(DISTINCT / np.log(np.maximum(self.lift, 2)), *DISTINCT_RANGE)

    def cost(self) -> Floats:
        return naming_cost(self.size[:, 0], self.size.sum(axis=1))


class Workspace(NamedTuple):
    inner: Graph  # one region's ties, between its members' places
    place: Nodes
    degree: Floats
    basis: Weights


@kernel
def scramble(count: int, seed: int) -> Floats:
    """First guesses from −½ to ½, by SplitMix64. NumPy's generators are slow to seed, and change between versions."""
    guesses = np.empty(count)
    for place in range(count):
        bits = np.uint64(seed) * np.uint64(0xD1342543DE82EF95) + np.uint64(place + 1) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        guesses[place] = bits / 2.0**64 - 0.5
    return guesses


def bisect(evidence: Evidence, labels: Nodes, count: int, lean: Floats) -> Bisections:
    """Cut every region. `lean` holds a first guess for each node, and ends up positive on side 1."""
    groups = group(labels, count)
    largest = int(np.diff(groups.starts).max(initial=0))
    ties = totals(labels, count, np.diff(evidence.graph.starts).astype(np.float64))
    found = Bisections._make([*np.zeros((3, count, 2)), np.zeros(count), np.ones(count), *np.zeros((2, count))])

    def work(first: int, last: int) -> None:
        inner = empty_graph(largest, int(ties.max(initial=0)) + 1)
        basis = np.empty((LANCZOS_STEPS + 2, largest), np.float32)
        space = Workspace(inner, np.empty(labels.size, np.int32), np.empty(largest), basis)
        _bisect_all(evidence.graph, labels, groups, first, last, lean, space, found)

    in_halves(work, groups.starts, int(ties.sum()))
    cohesion = found.volume.sum(axis=1) / (totals(labels, count, evidence.strength) + TINY)
    normalised_cut = (found.cut[:, None] / (found.volume + TINY)).sum(axis=1)
    share = totals(labels, count, evidence.share)
    return found._replace(closeness=closeness(normalised_cut, cohesion, share), lift=lift(cohesion, share))


@kernel
def _bisect_all(
    graph: Graph,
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
        volume = _extract(graph, labels, members, space)
        if volume == 0:
            continue
        guess = np.empty(members.size)
        for place in range(members.size):
            guess[place] = lean[members[place]]
        if _second_eigenvector(space, volume, guess):
            _centre_between_means(space.degree, guess)
            _polish(space, volume, guess)
            _describe(space, volume, guess, found, label)
        for place in range(members.size):
            lean[members[place]] = guess[place]


@tight
def _extract(graph: Graph, labels: Nodes, members: Nodes, space: Workspace) -> float:
    for place in range(members.size):
        space.place[members[place]] = place
    inner, end, volume = space.inner, 0, 0.0
    for place in range(members.size):
        node, degree = members[place], 0.0
        for tie in row(graph.starts, node):
            other = graph.neighbours[tie]
            same = labels[other] == labels[node]
            inner.neighbours[end], inner.weights[end] = space.place[other], graph.weights[tie]
            degree += graph.weights[tie] * same
            end += same
        inner.starts[place + 1], space.degree[place] = end, degree
        volume += degree
    return volume


@kernel
def _second_eigenvector(space: Workspace, volume: float, vector: Floats) -> bool:
    """Lanczos on S (A − k kᵀ / volume) S, where S scales by the root of the regularised degree.

    Gives up early, and returns False, if the thresholded rank is plainly 1. The noise edge is then twice the
    tridiagonal's off-diagonal.
    """
    size, inner, basis = vector.size, space.inner, space.basis
    steps = min(basis.shape[0] - 2, size - 1)
    scale, scaled, product = np.empty(size), np.empty(size), np.empty(size)
    for place in range(size):
        scale[place] = 1 / math.sqrt(space.degree[place] + REGULARISER * volume / size)
        product[place] = vector[place] * space.degree[place] * scale[place]
        basis[0, place] = 0
    diagonal, beside, mix = np.empty(steps + 1), np.empty(steps + 1), np.empty(steps + 1)
    done, glance, promising = 0, int(GLANCE * math.log(size)) + 2, True
    for step in range(steps):
        norm = along_degrees = alpha = 0.0
        for place in range(size):
            norm += product[place] ** 2
        if norm < 1e-14:
            break
        beside[step] = norm = math.sqrt(norm)
        for place in range(size):
            basis[step + 1, place] = product[place] / norm
            scaled[place] = basis[step + 1, place] * scale[place]
            along_degrees += scaled[place] * space.degree[place] / volume
        for place in range(size):
            total = -along_degrees * space.degree[place]
            for tie in row(inner.starts, place):
                total += inner.weights[tie] * scaled[inner.neighbours[tie]]
            product[place] = total * scale[place]
            alpha += total * scaled[place]
        for place in range(size):
            product[place] -= alpha * basis[step + 1, place] + norm * basis[step, place]
        diagonal[step], done = alpha, step + 1
        if done == glance and size > SMALL and _is_above(min(2 * beside[step], PLAIN), diagonal[:done], beside, mix):
            promising = False
            break
    _top_of_tridiagonal(diagonal[:done], beside, mix)
    for place in range(size):
        vector[place] = 0
        for step in range(done):
            vector[place] += mix[step] * basis[step + 1, place] * scale[place]
    return promising


@tight
def _is_above(level: float, diagonal: Floats, beside: Floats, pivots: Floats) -> bool:
    """Whether the level is above all eigenvalues of the tridiagonal, which is so if all pivots are positive."""
    for at in range(diagonal.size - 1, -1, -1):
        pivots[at] = level - diagonal[at] - (beside[at + 1] ** 2 / pivots[at + 1] if at < diagonal.size - 1 else 0.0)
        if pivots[at] <= 0:
            return False
    return True


@tight
def _top_of_tridiagonal(diagonal: Floats, beside: Floats, vector: Floats) -> None:
    """The top eigenvector, by bisection. LAPACK would cost seconds of compiling."""
    low, high = -2.0, 2.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (low, middle) if _is_above(middle, diagonal, beside, vector) else (middle, high)
    _is_above(high, diagonal, beside, vector)
    for at in range(diagonal.size):
        vector[at] = vector[at - 1] * beside[at] / vector[at] if at else 1.0


@tight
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


@tight
def _weight_to_upper(inner: Graph, place: int, vector: Floats) -> float:
    weight = 0.0
    for tie in row(inner.starts, place):
        weight += inner.weights[tie] * (vector[inner.neighbours[tie]] > 0)
    return weight


@tight
def _polish(space: Workspace, volume: float, vector: Floats) -> None:
    """Flip the nodes that are tied more closely to the other side, for its volume."""
    upper = 0.0
    for place in range(vector.size):
        upper += space.degree[place] * (vector[place] > 0)
    for _ in range(POLISHES):
        flips = 0
        for place in range(vector.size):
            degree, is_upper = space.degree[place], vector[place] > 0
            others = min(max((upper - degree * is_upper) / (volume - degree + TINY), 0.2), 0.8)
            excess = _weight_to_upper(space.inner, place, vector) - degree * others
            if excess != 0 and (excess > 0) != is_upper:
                vector[place] = math.copysign(abs(vector[place]) + TINY, excess)
                upper += math.copysign(degree, excess)
                flips += 1
        if flips * 50 <= vector.size - 1:
            break


@tight
def _describe(space: Workspace, volume: float, vector: Floats, found: Bisections, label: int) -> None:
    inner = space.inner
    squares = along_null = degree_squares = 0.0
    for place in range(vector.size):
        side, degree = int(vector[place] > 0), space.degree[place]
        cut, ties = 0.0, 0
        for tie in row(inner.starts, place):
            other, weight = inner.neighbours[tie], inner.weights[tie]
            same = int(vector[other] > 0) == side
            cut += weight * (not same)
            ties += same
            squares += weight * weight
            along_null += weight * degree * space.degree[other] / volume
        found.size[label, side] += degree > 0
        found.volume[label, side] += degree
        found.ties[label, side] += ties / 2
        found.cut[label] += cut / 2
        degree_squares += degree * degree / volume
    found.dispersion[label] = max(squares - 2 * along_null + degree_squares**2, LEAST_DISPERSION * squares) / volume
