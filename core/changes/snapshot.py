"""One window's events as a graph in which no amount, pair or node can drown the rest.

Every sum of event weights is exact, so the result does not depend on the order of the events.
"""

import math

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes, Weights
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import LANES, Graph, empty_graph, lane, reserve, row, sum_of, trimmed

GRAIN = 2.0**-16  # weights are multiples of this, which makes their sums exact
HEAVIEST = 2.0**16
TAME_SPREAD = 0.6  # the spread of log weights above the median up to which weights count in full
BURST = 3.0  # times its usual degree at which a node is bursting
HUB = 12.0  # times the mean degree at which a node's ties begin to count less
SLACK = 10.0  # ties that any node may have on top of either limit


def tame(weights: Floats) -> Floats:
    """Scale positive weights to a median of 1, and flatten them the more the wilder their upper tail is."""
    if weights.size == 0 or weights.min() == weights.max():
        return np.ones(weights.size)
    upper = np.log(np.sort(weights)[weights.size // 2 :])
    spread = math.sqrt(np.mean((upper - upper[0]) ** 2))
    power = (TAME_SPREAD / max(spread, TAME_SPREAD)) ** 2
    scaled = np.exp(np.clip(power * (np.log(weights) - upper[0]), math.log(GRAIN), math.log(HEAVIEST)))
    return np.rint(scaled / GRAIN) * GRAIN  # type: ignore[no-any-return]


def pair_up(sources: Nodes, targets: Nodes, weights: Floats, nodes: int) -> Graph:
    """The symmetric graph of summed weights, with each row in order of neighbour."""
    unsorted, graph = empty_graph(nodes, 2 * sources.size), empty_graph(nodes, 2 * sources.size)
    _pair_up(sources, targets, weights, unsorted, graph)
    return trimmed(graph)


@tight
def _pair_up(sources: Nodes, targets: Nodes, weights: Floats, unsorted: Graph, graph: Graph) -> None:
    for event in range(sources.size):
        unsorted.starts[np.uint32(sources[event] + 1)] += 1
        unsorted.starts[np.uint32(targets[event] + 1)] += 1
    reserve(unsorted.starts)
    for node in range(graph.starts.size):
        graph.starts[node] = unsorted.starts[node]
    for event in range(sources.size):
        source, target, weight = np.uint32(sources[event]), np.uint32(targets[event]), np.float32(weights[event])
        _append(unsorted, source, target, weight)
        _append(unsorted, target, source, weight)
    # Transposing a symmetric graph sorts its rows, which puts the repeats of a pair side by side.
    for node in range(graph.starts.size - 1):
        for tie in row(unsorted.starts, node):
            _append(graph, unsorted.neighbours[tie], np.uint32(node), unsorted.weights[tie])
    _sum_repeats(graph, unsorted.starts)


@inner
def _append(graph: Graph, node: np.uint32, other: np.uint32, weight: np.float32) -> None:
    cursors = graph.starts[1:]
    place = np.uint64(cursors[node])
    cursors[node] += 1
    graph.neighbours[place], graph.weights[place] = other, weight


@inner
def _sum_repeats(graph: Graph, old_starts: Ints) -> None:
    end = 0
    for node in range(old_starts.size - 1):
        last, total = -1, 0.0
        for tie in row(old_starts, node):
            other = graph.neighbours[tie]
            end += other != last
            last, total = other, total * (other == last) + graph.weights[tie]
            graph.neighbours[np.uint32(end - 1)], graph.weights[np.uint32(end - 1)] = other, total
        graph.starts[node + 1] = end


def temper(graph: Graph, usual: Floats) -> tuple[Graph, Floats]:
    """Damp busy pairs, hubs and bursts. `usual` is each node's usual share of a window's weight.

    Returns the damped graph, and each node's share of this window before hubs and bursts were damped.
    """
    weights, shares = graph.weights.copy(), np.zeros(usual.size)
    damped = Graph(graph.starts, graph.neighbours, weights)
    if weights.size:
        level = _level(weights, np.zeros((256, LANES)))
        heavy = (weights > level).nonzero()[0]
        weights[heavy] = level * (1 + np.log(weights.take(heavy) / np.float64(level)))
        _temper_nodes(damped, usual, shares, np.empty(usual.size), np.empty(usual.size))
    return damped, shares


@tight
def _level(weights: Weights, mass: Floats) -> int:
    """The whole number under which a quarter of all weight lies. Above it weight grows only logarithmically."""
    total = 0.0
    for tie in range(weights.size):
        mass[np.uint32(min(weights[tie] + 0.5, len(mass) - 1.0)), lane(tie)] += weights[tie]
        total += weights[tie]
    level, below = 1, sum_of(mass[0]) + sum_of(mass[1])
    while below < total / 4:
        level += 1
        below += sum_of(mass[level])
    return level


@tight
def _temper_nodes(graph: Graph, usual: Floats, shares: Floats, calm: Floats, modest: Floats) -> None:
    total, active, is_first = 0.0, 0, True
    for node in range(shares.size):
        shares[node] = sum_of(graph.weights[graph.starts[node] : graph.starts[node + 1]])
        total += shares[node]
        active += shares[node] > 0
        is_first &= usual[node] == 0
    mean, all_tame = total / active, True
    for node in range(shares.size):
        busy = max(shares[node], SLACK)
        allowed = 1.0 if is_first else min(1.0, (BURST * max(usual[node] * total, mean) + SLACK) / busy)
        calm[node], modest[node] = allowed * allowed, min(1.0, (HUB * mean + SLACK) / busy)
        all_tame &= min(calm[node], modest[node]) == 1
        shares[node] /= total
    if not all_tame:
        _damp_nodes(graph, calm, modest)


@inner
def _damp_nodes(graph: Graph, calm: Floats, modest: Floats) -> None:
    """A tie between two nodes that burst together keeps its weight: that is a new group, not spam."""
    for node in range(calm.size):
        for tie in row(graph.starts, node):
            other = graph.neighbours[tie]
            burst = min(calm[node], calm[other]) / max(calm[node], calm[other])
            graph.weights[tie] *= min(burst, modest[node], modest[other])
