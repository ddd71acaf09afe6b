"""A degree-corrected planted partition, fitted to a weighted graph.

Nodes u and v of degrees kᵤ and kᵥ are expected to have a tie of weight ω·kᵤkᵥ/Σk, where ω is their community's affinity
if they share one, and the background otherwise. Evidence is log-likelihood in nats, divided by the dispersion: the
weight that counts as one observation.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.communities.network import TINY, Network, Strengths
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.edges import EdgeList, is_in_run, later_end
from graphtide.core.graph import NOWHERE
from graphtide.core.memory import CACHED_NODES, prefetch

LEAST_BACKGROUND = 0.02  # or one tie to a perfectly closed community would be infinite evidence
LEAST_DISPERSION = 0.005  # of a typical tie's weight; a perfect fit would make any difference significant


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
    inside_by_node: Floats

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


def fit(network: Network, labels: Nodes, count: int) -> Fit:
    sums, inside_by_node = np.zeros((11, count)), np.zeros(labels.size)
    between = _fit(network.edges, network.strengths, labels, sums, inside_by_node)
    return Fit._make((*sums[:8], *between, inside_by_node))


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


@inline_kernel
def _sum_inside(
    edges: EdgeList, labels: Nodes, degree: Floats, by_node: Floats, ties: Floats, products: Floats
) -> None:
    """Of the ties inside communities: each node's weight, and each community's number and Σw·kᵤ·kᵥ."""
    tie = 0
    while tie < edges.lows.size:
        low, label = edges.lows[tie], labels[edges.lows[tie]]
        count, inside, product = 0, 0.0, 0.0
        while is_in_run(edges, tie, low):
            if label != NOWHERE:
                high, weight = edges.highs[np.uint64(tie)], edges.weights[np.uint64(tie)]
                if labels.size > CACHED_NODES:
                    later = later_end(edges, tie)
                    prefetch(labels, later)
                    prefetch(degree, later)
                    prefetch(by_node, later)
                is_inside = labels[high] == label
                count, weight = count + is_inside, weight * is_inside
                inside, product = inside + weight, product + weight * degree[high]
                by_node[high] += weight
            tie += 1
        if label != NOWHERE:
            by_node[low] += inside
            ties[label] += count
            products[label] += product * degree[low]


@no_alloc_kernel
def _fit(edges: EdgeList, nodes: Strengths, labels: Nodes, sums: Floats, by_node: Floats) -> tuple[float, float]:
    """The rows of `sums` are the fit's first columns, and three more to work in."""
    size, volume, inside, chance, ties, dispersion = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    gain, cost, squares, products_inside, products = sums[6], sums[7], sums[8], sums[9], sums[10]
    degree, total = nodes.degree, nodes.total
    _sum_inside(edges, labels, degree, by_node, ties, products_inside)
    for node in nodes.active:
        label, share = labels[node], degree[node] / total
        if label != NOWHERE:
            size[label] += 1
            chance[label] += 2 * volume[label] * share
            volume[label] += degree[node]
            inside[label] += by_node[node]
            squares[label] += nodes.squares[node]
            products[label] += nodes.around[node] * share
    between, between_chance = total, total - nodes.loops
    loopless = between_chance / total
    for label in range(size.size):
        whole, within, due, product = volume[label], inside[label], chance[label], 2 * products_inside[label] / total
        between, between_chance = between - within, between_chance - due
        fitted = product * within / (due + TINY)
        fitted += max(products[label] - product, 0.0) * (whole - within) / max(whole * loopless - due, TINY)
        dispersion[label] = dispersion_of(squares[label], fitted, whole)
        cost[label] = naming_cost(size[label], nodes.population)
        if within * loopless > due:
            gain[label] = whole / 2 * divergence(within / whole, due / (whole * loopless)) / dispersion[label]
    return max(between, 0.0), max(between_chance, 0.0)
