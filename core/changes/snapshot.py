"""One window's events as a graph in which no amount, pair or node can drown the rest.

Every sum of event weights is exact, so the result does not depend on the order of the events.
"""

import math

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.compiled import tight
from graphtide.core.graph import Graph, empty_graph, row, trimmed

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
    unsorted = empty_graph(nodes, 2 * sources.size)
    (np.bincount(sources, minlength=nodes) + np.bincount(targets, minlength=nodes)).cumsum(out=unsorted.starts[1:])
    graph = empty_graph(nodes, 2 * sources.size)
    _scatter(sources, targets, weights, unsorted, unsorted.starts.copy())
    _transpose(unsorted, graph, unsorted.starts.copy(), np.empty(2 * sources.size))
    return trimmed(graph)


@tight
def _scatter(sources: Nodes, targets: Nodes, weights: Floats, graph: Graph, cursor: Ints) -> None:
    for event in range(sources.size):
        for node, other in ((sources[event], targets[event]), (targets[event], sources[event])):
            graph.neighbours[cursor[node]], graph.weights[cursor[node]] = other, weights[event]
            cursor[node] += 1


@tight
def _transpose(unsorted: Graph, graph: Graph, cursor: Ints, sums: Floats) -> None:
    """Transposing a symmetric graph sorts its rows, which puts the repeats of a pair side by side."""
    nodes = cursor.size - 1
    for node in range(nodes):
        for tie in row(unsorted.starts, node):
            other = unsorted.neighbours[tie]
            graph.neighbours[cursor[other]], sums[cursor[other]] = node, unsorted.weights[tie]
            cursor[other] += 1
    end = 0
    for node in range(nodes):
        last, total = -1, 0.0
        for tie in range(unsorted.starts[node], cursor[node]):
            other = graph.neighbours[tie]
            if other != last:
                last, total = other, 0.0
                end += 1
            total += sums[tie]
            graph.neighbours[end - 1], graph.weights[end - 1] = other, total
        graph.starts[node + 1] = end


def temper(graph: Graph, usual: Floats) -> tuple[Graph, Floats]:
    """Damp busy pairs, hubs and bursts. `usual` is each node's usual share of a window's weight.

    Returns the damped graph, and each node's share of this window before hubs and bursts were damped.
    """
    weights = graph.weights.copy()
    degrees = np.zeros(usual.size)
    _damp_pairs(Graph(graph.starts, graph.neighbours, weights), degrees, np.zeros(256))
    total = degrees.sum()
    if total == 0:
        return graph, degrees
    mean = total / np.count_nonzero(degrees)
    busy = np.maximum(degrees, SLACK)
    calm = np.minimum(1, (BURST * np.maximum(usual * total, mean) + SLACK) / busy) ** 2
    if not usual.any():
        calm[:] = 1
    modest = np.minimum(1, (HUB * mean + SLACK) / busy)
    damped = Graph(graph.starts, graph.neighbours, weights)
    if min(calm.min(), modest.min()) < 1:
        _damp_nodes(damped, calm, modest)
    return damped, degrees / total


@tight
def _damp_pairs(graph: Graph, degrees: Floats, mass: Floats) -> None:
    """Weight grows only logarithmically above the level under which a quarter of all weight lies."""
    total = 0.0
    for weight in graph.weights:
        mass[int(min(weight + 0.5, mass.size - 1))] += weight
        total += weight
    level, below = 1, mass[0] + mass[1]
    while below < total / 4:
        level += 1
        below += mass[level]
    for node in range(degrees.size):
        for tie in row(graph.starts, node):
            if graph.weights[tie] > level:
                graph.weights[tie] = level * (1 + math.log(graph.weights[tie] / level))
            degrees[node] += graph.weights[tie]


@tight
def _damp_nodes(graph: Graph, calm: Floats, modest: Floats) -> None:
    """A tie between two nodes that burst together keeps its weight: that is a new group, not spam."""
    for node in range(calm.size):
        for tie in row(graph.starts, node):
            other = graph.neighbours[tie]
            burst = min(calm[node], calm[other]) / max(calm[node], calm[other])
            graph.weights[tie] *= min(burst, modest[node], modest[other])
