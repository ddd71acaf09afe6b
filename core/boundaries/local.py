"""The boundary around a seed, from a cold start. It reads only the seed's neighbourhood.

A front diffuses outwards along ties that close triangles. At each size a copy is relaxed into a boundary, and the
one that gains most per tie is kept and finished by curvature and gradient (Rigi, Moser, Farhangi and Lui).
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes, Weights
from graphtide.core.boundaries.derivatives import LEAST_DIFFERENCE, velocity
from graphtide.core.boundaries.evidence import NEARLY_ALL, TINY, Evidence
from graphtide.core.compiled import inner, kernel
from graphtide.core.graph import row

GROWTH = 1.3  # of the front, per step
OVERSHOOT = 3.0  # times the best boundary's size at which the search stops
LARGEST = 3000  # members; a boundary grows past this as it is tracked
FRUITLESS = 400  # the size at which a front that has met no community gives up
HUB_DEGREE = 3000  # the front does not pass through a node with more ties
TRIANGLE_SAMPLE = 200  # ties of a neighbour that are searched for triangles
SWEEPS = 12
LOCAL_COST = 0.7  # a search around one node has fewer boundaries to get lucky with than the cost assumes
LEVEL = 0.56  # of the way from the outside field to the inside one; a little over half, as noise favours growth
TRIANGLE_PULL = 2.0  # how much more the walk follows a tie for each triangle that it closes
CROWDING = 0.8  # but less so the more of the graph it takes in
THIN, THICKENING = 8.0, 0.2  # and the more ties per member it has beyond this many
MARGIN = 2.0  # nats
UNCLEAR = 0.85  # the cohesion below which a boundary is worth softening
SPARSE = 16  # and the ties per member
SOFT_SWEEPS = 14
SURE = 8.0  # log-odds of a node that is plainly in or out
FAINT = 0.3  # of that way: a node nearer than this to either field is not in doubt


class Scratch(NamedTuple):
    """Arrays over all nodes or ties that are allocated once and touched only near a seed."""

    shared: Weights  # per tie: the weight of common neighbours
    has_shared: Bools
    sent: Weights
    sending: Weights
    has_sent: Bools
    mark: Weights
    mass: Floats
    inside: Bools
    odds: Floats  # logarithmic, of being a member
    pull: Floats  # weight to the boundary's members
    listed: Bools
    touched: Nodes
    sums: Floats  # the boundary's size, volume, inner weight, share and observations, and the count of `touched`


SIZE, VOLUME, INNER, SHARE, OBSERVED, TOUCHED = range(6)


def scratch_for(evidence: Evidence) -> Scratch:
    nodes = evidence.strength.size
    return Scratch(
        shared=np.empty(evidence.graph.weights.size, np.float32),
        has_shared=np.zeros(nodes, np.bool_),
        sent=np.empty(evidence.graph.weights.size, np.float32),
        sending=np.empty(evidence.graph.weights.size, np.float32),
        has_sent=np.zeros(nodes, np.bool_),
        mark=np.zeros(nodes, np.float32),
        mass=np.zeros(nodes),
        inside=np.zeros(nodes, np.bool_),
        odds=np.empty(nodes),
        pull=np.zeros(nodes),
        listed=np.zeros(nodes, np.bool_),
        touched=np.empty(nodes, np.int32),
        sums=np.zeros(6),
    )


@kernel
def grow(evidence: Evidence, seeds: Nodes, smallest: int, scratch: Scratch) -> Nodes:
    """The members of the community around `seeds`, or none if no boundary pays for itself."""
    front, mass = seeds.copy(), np.ones(seeds.size)
    best, best_rate, size = seeds[:0].copy(), 0.0, max(3.0, seeds.size)
    while size < (OVERSHOOT * best.size if best.size else FRUITLESS + seeds.size) and size < LARGEST:
        size = size * GROWTH + 1
        front, mass = _diffuse(evidence, front, mass, int(size), scratch)
        _set_boundary(evidence, front, scratch)
        _relax(evidence, scratch)
        rate = _rate(evidence, scratch.sums)
        if rate > best_rate and scratch.sums[SIZE] >= smallest and _holds_most(seeds, scratch):
            best, best_rate = _members(scratch), rate
    if best.size:
        _set_boundary(evidence, best, scratch)
        if _fields(scratch.sums)[0] < UNCLEAR and scratch.sums[OBSERVED] < SPARSE * scratch.sums[SIZE]:
            _soften(evidence, scratch)
        else:
            _finish(evidence, scratch)
        for seed in seeds:
            if scratch.pull[seed] > 0 and not scratch.inside[seed]:
                _flip(evidence, seed, scratch)
        best = _members(scratch)
    return best


@kernel
def _holds_most(seeds: Nodes, scratch: Scratch) -> bool:
    held = 0
    for seed in seeds:
        held += scratch.inside[seed]
    return 2 * held >= seeds.size


@inner
def _find_shared(evidence: Evidence, node: int, scratch: Scratch) -> None:
    """T(u, v) = Σₓ min(w(u, x), w(v, x)) for each of the node's ties."""
    if scratch.has_shared[node]:
        return
    starts, neighbours, weights = evidence.graph
    for tie in row(starts, node):
        scratch.mark[neighbours[tie]] = weights[tie]
    for tie in row(starts, node):
        first, last = starts[neighbours[tie]], starts[neighbours[tie] + 1]
        searched, total = min(last - first, TRIANGLE_SAMPLE), 0.0
        for onward in range(first, first + searched):
            total += min(scratch.mark[neighbours[onward]], weights[onward])
        scratch.shared[tie] = min(total * (last - first) / max(searched, 1), evidence.strength[node] - weights[tie])
    for tie in row(starts, node):
        scratch.mark[neighbours[tie]] = 0
    scratch.has_shared[node] = True


@kernel
def _diffuse(evidence: Evidence, front: Nodes, mass: Floats, size: int, scratch: Scratch) -> tuple[Nodes, Floats]:
    """One step of a lazy walk, cut down to the `size` nodes where it is densest."""
    starts, neighbours, weights = evidence.graph
    _set_boundary(evidence, front[:0], scratch)
    reached, count = scratch.touched, 0
    for place in range(front.size):
        reached[count], scratch.mass[front[place]] = front[place], mass[place] / 2
        count += 1
    for place in range(front.size):
        node = front[place]
        degree = starts[node + 1] - starts[node]
        if degree == 0 or degree > HUB_DEGREE:
            continue
        _find_shared(evidence, node, scratch)
        mean, total = evidence.strength[node] / degree, 0.0
        for tie in row(starts, node):
            total += weights[tie] * (mean + TRIANGLE_PULL * scratch.shared[tie])
        for tie in row(starts, node):
            if scratch.mass[neighbours[tie]] == 0:
                reached[count] = neighbours[tie]
                count += 1
            scratch.mass[neighbours[tie]] += (
                mass[place] / 2 * weights[tie] * (mean + TRIANGLE_PULL * scratch.shared[tie]) / total
            )
    sparseness = np.empty(count)
    for place in range(count):
        sparseness[place] = evidence.strength[reached[place]] / scratch.mass[reached[place]]
    order = np.argsort(sparseness)
    front, mass = np.empty(min(size, count), np.int32), np.empty(min(size, count))
    for place in range(count):
        node = reached[order[place]]
        if place < size:
            front[place], mass[place] = node, scratch.mass[node]
        scratch.mass[node] = 0
    return front, mass


@kernel
def _touched(scratch: Scratch) -> Nodes:
    return scratch.touched[: int(scratch.sums[TOUCHED])]


@inner
def _touch(node: int, scratch: Scratch) -> None:
    if not scratch.listed[node]:
        scratch.listed[node], scratch.touched[int(scratch.sums[TOUCHED])] = True, node
        scratch.odds[node] = -SURE
        scratch.sums[TOUCHED] += 1


@inner
def _flip(evidence: Evidence, node: int, scratch: Scratch) -> None:
    starts, neighbours, weights = evidence.graph
    sign, sums = -1.0 if scratch.inside[node] else 1.0, scratch.sums
    scratch.inside[node] = sign > 0
    sums[SIZE] += sign
    sums[VOLUME] += sign * evidence.strength[node]
    sums[INNER] += sign * 2 * scratch.pull[node]
    sums[SHARE] += sign * evidence.share[node]
    sums[OBSERVED] += sign * evidence.strength[node] / evidence.dispersion[node]
    if starts[node + 1] - starts[node] <= HUB_DEGREE:
        for tie in row(starts, node):
            scratch.pull[neighbours[tie]] += sign * weights[tie]
            _touch(neighbours[tie], scratch)


@kernel
def _set_boundary(evidence: Evidence, members: Nodes, scratch: Scratch) -> None:
    for node in _touched(scratch):
        scratch.inside[node], scratch.listed[node], scratch.pull[node] = False, False, 0
    for index in range(scratch.sums.size):
        scratch.sums[index] = 0
    for node in members:
        _touch(node, scratch)
        _flip(evidence, node, scratch)


@kernel
def _members(scratch: Scratch) -> Nodes:
    members, count = np.empty(int(scratch.sums[SIZE]), np.int32), 0
    for node in _touched(scratch):
        if scratch.inside[node]:
            members[count] = node
            count += 1
    return members


@inner
def _fields(sums: Floats) -> tuple[float, float]:
    """The mean field inside the boundary and outside it."""
    inner = min(max(sums[INNER] / (sums[VOLUME] + TINY), 1e-6), 1 - 1e-6)
    return inner, (1 - inner) * sums[SHARE] / (1 - sums[SHARE] + TINY)


@kernel
def _relax(evidence: Evidence, scratch: Scratch) -> None:
    """The velocity's cheap limit: a node belongs if its field is nearer to the inside field than to the outside."""
    sums = scratch.sums
    for _ in range(SWEEPS):
        inner, outer = _fields(sums)
        level, flips = outer + LEVEL * (inner - outer), 0
        for node in _touched(scratch):
            if (scratch.pull[node] > level * evidence.strength[node] > 0) != scratch.inside[node]:
                _flip(evidence, node, scratch)
                flips += 1
        if flips == 0 or sums[SIZE] > LARGEST or sums[SHARE] > NEARLY_ALL:
            break


@inner
def _rate(evidence: Evidence, sums: Floats) -> float:
    """What the boundary gains beyond its cost, in nats per observation."""
    size, rest = sums[SIZE], evidence.population - sums[SIZE]
    inner, chance = _fields(sums)[0], sums[SHARE] * (1 - 1 / max(size, 2))
    if size < 2 or rest < 1 or not 0 < chance < inner or sums[SHARE] > NEARLY_ALL:
        return 0.0
    gain = inner * math.log(inner / chance) + (1 - inner) * math.log((1 - inner) / (1 - chance))
    cost = size * math.log1p(rest / size) + rest * math.log1p(size / rest)
    thickness = max(sums[OBSERVED] / size / THIN - 1, 0.0)
    cost *= min(LOCAL_COST + CROWDING * size / evidence.population + THICKENING * thickness, 1.0)
    return float(gain / (2 * max(1 - chance, 0.5)) - (cost + MARGIN) / sums[OBSERVED])


@inner
def _chance(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


@inner
def _send(evidence: Evidence, node: int, gain: float, scratch: Scratch) -> None:
    """Tell each neighbour what the node would believe without what that neighbour told it."""
    starts, neighbours, weights = evidence.graph
    for tie in row(starts, node):
        other, echo = neighbours[tie], 0.0
        _touch(other, scratch)
        if scratch.has_sent[other]:
            for back in row(starts, other):
                if neighbours[back] == node:
                    echo = weights[back] * scratch.sent[back] / evidence.dispersion[node]
        scratch.sending[tie] = math.log1p(gain * _chance(scratch.odds[node] - echo))
        scratch.mass[other] += weights[tie] * scratch.sending[tie]


@kernel
def _soften(evidence: Evidence, scratch: Scratch) -> None:
    """Belief propagation at a fixed size. In a sparse graph, hard choices let a wrong pair hold each other in."""
    starts, odds, heard, sums = evidence.graph.starts, scratch.odds, scratch.mass, scratch.sums
    inner, outer = _fields(sums)
    gain = 0.8 * inner * (1 - outer) / ((1 - inner) * outer + TINY) - 1
    for node in _touched(scratch):
        odds[node] = 1.5 if scratch.inside[node] else -SURE
    for _ in range(SOFT_SWEEPS):
        for node in _touched(scratch):
            if odds[node] > -SURE / 2 and starts[node + 1] - starts[node] <= HUB_DEGREE:
                _send(evidence, node, gain, scratch)
        for node in _touched(scratch):
            scratch.has_sent[node] = odds[node] > -SURE / 2 and starts[node + 1] - starts[node] <= HUB_DEGREE
            for tie in range(starts[node], starts[node + 1] if scratch.has_sent[node] else 0):
                scratch.sent[tie] = scratch.sending[tie]
        for node in _touched(scratch):
            heard[node] = (heard[node] - evidence.strength[node] * math.log1p(gain * outer)) / evidence.dispersion[node]
        offset = -2.0
        for _ in range(5):
            size = slope = 0.0
            for node in _touched(scratch):
                belief = _chance(heard[node] + offset)
                size, slope = size + belief, slope + belief * (1 - belief)
            offset += min(max((sums[SIZE] - size) / (slope + TINY), -2.0), 2.0)
        for node in _touched(scratch):
            odds[node], heard[node] = heard[node] + offset, 0
    for node in _touched(scratch):
        scratch.has_sent[node] = False
        if (odds[node] > -0.4) != scratch.inside[node]:
            _flip(evidence, node, scratch)


@kernel
def _finish(evidence: Evidence, scratch: Scratch) -> None:
    """One sweep of the full velocity over the nodes whose field leaves room for doubt."""
    inner, outer = _fields(scratch.sums)
    for node in _touched(scratch):
        field = scratch.pull[node] / (evidence.strength[node] + TINY)
        degree = evidence.graph.starts[node + 1] - evidence.graph.starts[node]
        in_doubt = FAINT < (field - outer) / (inner - outer + TINY) < 1 - FAINT and degree <= HUB_DEGREE
        if in_doubt and (_speed(evidence, node, scratch) > 0) != scratch.inside[node]:
            _flip(evidence, node, scratch)


@inner
def _speed(evidence: Evidence, node: int, scratch: Scratch) -> float:
    """Fit the field's slope and bend across the boundary, with members at −d and outsiders at +d."""
    starts, neighbours, weights = evidence.graph
    _find_shared(evidence, node, scratch)
    field = scratch.pull[node] / evidence.strength[node]
    x2 = x3 = x4 = rise_x = rise_x2 = 0.0
    for tie in row(starts, node):
        other, weight, shared = neighbours[tie], weights[tie], scratch.shared[tie]
        either = evidence.strength[node] + evidence.strength[other] - 2 * weight - shared
        offset = max(LEAST_DIFFERENCE, 1 - shared / max(either, TINY)) * (-1 if scratch.inside[other] else 1)
        rise = scratch.pull[other] / (evidence.strength[other] + TINY) - field
        x2 += weight * offset**2
        x3 += weight * offset**3 / 2
        x4 += weight * offset**4 / 4
        rise_x += weight * rise * offset
        rise_x2 += weight * rise * offset**2 / 2
    determinant = x2 * x4 - x3 * x3 + TINY
    return velocity((rise_x * x4 - rise_x2 * x3) / determinant, (x2 * rise_x2 - x3 * rise_x) / determinant)
