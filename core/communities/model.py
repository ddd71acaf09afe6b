"""A degree-corrected planted partition, fitted to a weighted graph.

Nodes u and v of degrees kᵤ and kᵥ are expected to have a tie of weight ω·kᵤkᵥ/Σk, where ω is their community's affinity
if they share one, and the background otherwise. Evidence is log-likelihood in nats, divided by the dispersion: the
weight that counts as one observation.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.graph import NOWHERE, Graph, row
from graphtide.core.prefetch import AHEAD, CACHED_NODES, prefetch

TINY = 1e-12
LEAST_BACKGROUND = 0.02  # or one tie to a perfectly closed community would be infinite evidence
LEAST_DISPERSION = 0.005  # of a typical tie's weight; a perfect fit would make any difference significant


class Network(NamedTuple):
    """A graph with each node's sums."""

    graph: Graph
    degree: Floats
    squares: Floats  # of its weights
    total: float  # Σk
    active: Nodes  # those with a tie
    loops: float  # Σk²/Σk: what chance would give them, if nodes could be tied to themselves

    @property
    def population(self) -> int:
        return self.active.size

    @classmethod
    def of(cls, graph: Graph) -> "Network":
        degree, squares = np.zeros((2, graph.starts.size - 1))
        _sum_rows(graph, degree, squares)
        active = np.flatnonzero(degree > 0).astype(np.int32)
        total = float((degrees := degree.take(active)).sum()) + TINY
        return cls(graph, degree, squares, total, active, float((degrees * degrees).sum()) / total)


class Fit(NamedTuple):
    """Arrays have an entry for each community. Weights count both ends of a tie."""

    size: Floats  # members with a tie
    volume: Floats
    inside: Floats
    chance: Floats  # the weight inside that the degrees alone would give
    ties: Floats  # distinct pairs inside
    dispersion: Floats
    gain: Floats  # the evidence that it is a community
    cost: Floats  # of naming its members: about the most that a set of its size gains by luck
    between: float  # weight that is inside no community
    between_chance: float
    inside_by_node: Floats  # in the order of the nodes that were fitted

    @property
    def background(self) -> float:
        return max(self.between / (self.between_chance + TINY), LEAST_BACKGROUND)

    @property
    def surprise(self) -> float:
        """The gain of all communities, as if each unit of weight were an observation."""
        return float(self.gain @ self.dispersion)

    @property
    def cohesion(self) -> Floats:
        return self.inside / (self.volume + TINY)

    @property
    def excess_cohesion(self) -> Floats:
        """0 at chance, and 1 if no tie leaves."""
        return (self.inside - self.chance) / (self.volume - self.chance + TINY)

    @property
    def confidence(self) -> Floats:
        """From 0 to 1, and one half where a community gains just what it costs."""
        worth = (self.gain / (self.cost + 1)) ** 2
        return worth / (1 + worth)


def count_of(labels: Nodes) -> int:
    return int(labels.max(initial=NOWHERE)) + 1


def fit(network: Network, labels: Nodes, count: int, nodes: Nodes | None = None) -> Fit:
    """`nodes` may list those that have a label, if they are few."""
    nodes = network.active if nodes is None else nodes
    result = Fit._make((*np.zeros((8, count)), 0.0, 0.0, np.zeros(nodes.size)))
    between, between_chance = _fit(network, labels, nodes, result, np.zeros((3, count)))
    return result._replace(between=between, between_chance=between_chance)


@inline_kernel
def divergence(share: float, expected: float) -> float:
    """Kullback–Leibler, between two coins."""
    share, expected = min(max(share, TINY), 1 - TINY), min(max(expected, TINY), 1 - TINY)
    return share * math.log(share / expected) + (1 - share) * math.log((1 - share) / (1 - expected))


@inline_kernel
def naming_cost(size: float, population: float) -> float:
    """A community's share of the log of the number of partitions with these sizes."""
    return size * math.log(max(population, size) / size) if size else 0.0


@inline_kernel
def dispersion_of(squares: float, fitted: float, weight: float) -> float:
    """Variance over mean, absent ties included: Σw·(w − expected) / Σw. It is 1 for counts, and small where dense."""
    return max(squares - fitted, LEAST_DISPERSION * squares) / (weight + TINY) + TINY


@no_alloc_kernel
def _sum_rows(graph: Graph, degree: Floats, squares: Floats) -> None:
    for node in range(degree.size):
        total = total_squares = 0.0
        for tie in row(graph.starts, node):
            total += graph.weights[tie]
            total_squares += graph.weights[tie] * graph.weights[tie]
        degree[node], squares[node] = total, total_squares


@no_alloc_kernel
def _fit(network: Network, labels: Nodes, nodes: Nodes, result: Fit, scratch: Floats) -> tuple[float, float]:
    graph, degree, total = network.graph, network.degree, network.total
    squares, products_inside, products_outside = scratch[0], scratch[1], scratch[2]
    between, between_chance = total, total - network.loops
    is_large = labels.size > CACHED_NODES
    for place in range(nodes.size):
        node = nodes[place]
        label, share = labels[node], degree[node] / total
        if label == NOWHERE or not share:
            continue
        inside = ties = product = product_inside = 0.0
        for tie in row(graph.starts, node):
            other, weight = graph.neighbours[tie], graph.weights[tie]
            if is_large:
                later = graph.neighbours[min(tie + 2 * AHEAD, graph.neighbours.size - 1)]
                prefetch(labels, later)
                prefetch(degree, later)
            is_inside = labels[other] == label
            inside += weight * is_inside
            ties += is_inside
            product += weight * degree[other]
            product_inside += weight * degree[other] * is_inside
        result.inside_by_node[place] = inside
        result.size[label] += 1
        result.chance[label] += 2 * result.volume[label] * share
        result.volume[label] += degree[node]
        result.inside[label] += inside
        result.ties[label] += ties / 2
        squares[label] += network.squares[node]
        products_inside[label] += product_inside * share
        products_outside[label] += (product - product_inside) * share
    loopless = between_chance / total
    for label in range(result.size.size):
        volume, inside, chance = result.volume[label], result.inside[label], result.chance[label]
        between, between_chance = between - inside, between_chance - chance
        fitted = products_inside[label] * inside / (chance + TINY)
        fitted += products_outside[label] * (volume - inside) / max(volume * loopless - chance, TINY)
        result.dispersion[label] = dispersion_of(squares[label], fitted, volume)
        result.cost[label] = naming_cost(result.size[label], network.active.size)
        if inside * loopless > chance:
            surprise = divergence(inside / volume, chance / (volume * loopless))
            result.gain[label] = volume / 2 * surprise / result.dispersion[label]
    return max(between, 0.0), max(between_chance, 0.0)
