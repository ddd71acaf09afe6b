"""Each node's evidence for the communities around it, and the moves that follow from it."""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.communities.model import Fit
from graphtide.core.communities.network import TINY, Network, Strengths
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.graph import NOWHERE, Graph, Tally, add_ties, new_tally, row, totals

MOST_SWEEPS = 8  # later ones move next to nothing


class Rates(NamedTuple):
    """By community: a node gains `log_ratio` for each of its ties there, and pays `excess` for each due by chance."""

    log_ratio: Floats  # of its affinity to the background
    excess: Floats  # of its affinity over the background
    volume: Floats
    dispersion: float  # as a share of a node's typical weight

    @classmethod
    def of(cls, network: Network, model: Fit) -> "Rates":
        background = model.background
        affinity = np.maximum(model.inside / (model.chance + TINY), background)
        typical = network.squares.sum() / network.total
        dispersion = (model.dispersion @ model.volume + TINY) / (model.volume.sum() * typical + TINY)
        return cls(np.log(affinity / background), affinity - background, model.volume.copy(), float(dispersion))


class Preferences(NamedTuple):
    """By node, with evidence against being in no community. A node that is not in doubt has no best."""

    best: Nodes  # the community other than its own that its ties speak for most, or NOWHERE
    for_best: Floats
    for_own: Floats


def in_doubt(network: Network, labels: Nodes, model: Fit, rates: Rates) -> Bools:
    """The nodes with a tie, but for those whose own community would win even if all their other ties went to one."""
    doubts = np.zeros(labels.size, np.bool_)
    _doubt(network.strengths, labels, model.inside_by_node, rates, float(rates.log_ratio.max(initial=0.0)), doubts)
    return doubts


def preferences(network: Network, rows: Graph, labels: Nodes, rates: Rates, doubts: Bools) -> Preferences:
    result = Preferences(np.full(labels.size, NOWHERE, np.int32), np.zeros(labels.size), np.zeros(labels.size))
    _prefer(network.strengths, rows, labels, rates, doubts, new_tally(rates.log_ratio.size), result)
    return result


class Inertia(NamedTuple):
    to_join: float = 0.0  # nats
    to_leave: float = 0.0  # or to change sides
    min_size: int = 0  # at which no member leaves: whether a community ends is not for one node to say


def relax(
    network: Network, rows: Graph, labels: Nodes, rates: Rates, movable: Bools, doubts: Bools, inertia: Inertia
) -> Nodes:
    """Move the `movable` nodes, whose `rows` are given, until none wants to, beginning with those in doubt."""
    labels, rates, count = labels.copy(), rates._replace(volume=rates.volume.copy()), rates.volume.size
    _relax(
        network.strengths,
        rows,
        labels,
        rates,
        movable,
        movable & doubts,
        new_tally(count),
        totals(labels, count),
        inertia,
    )
    return labels


@inline_kernel
def _for_own(nodes: Strengths, rates: Rates, node: int, own: int, inside: float) -> float:
    if own == NOWHERE:
        return 0.0
    by_chance = nodes.degree[node] / nodes.total * (rates.volume[own] - nodes.degree[node])
    return float(inside * rates.log_ratio[own] - by_chance * rates.excess[own])


@no_alloc_kernel
def _doubt(nodes: Strengths, labels: Nodes, by_node: Floats, rates: Rates, best_ratio: float, doubts: Bools) -> None:
    for node in nodes.active:
        inside = by_node[node]
        elsewhere = (nodes.degree[node] - inside) * best_ratio
        doubts[node] = _for_own(nodes, rates, node + 0, labels[node], inside) <= elsewhere


@inline_kernel
def _weigh(
    nodes: Strengths, rows: Graph, labels: Nodes, rates: Rates, node: int, tally: Tally
) -> tuple[int, float, float]:
    own, degree = labels[node], nodes.degree[node]
    share, unit = degree / nodes.total, rates.dispersion * nodes.squares[node] / degree
    met = add_ties(rows, labels, node, tally)
    for_own = _for_own(nodes, rates, node, own, tally.weight[own])
    best, for_best = NOWHERE, -math.inf
    for label in tally.met[:met]:
        if label != own and label != NOWHERE:
            gain = tally.weight[label] * rates.log_ratio[label] - share * rates.volume[label] * rates.excess[label]
            if gain > for_best:
                best, for_best = label, gain
        tally.weight[label] = 0
    return best, for_best / unit, for_own / unit


@no_alloc_kernel
def _prefer(
    nodes: Strengths, rows: Graph, labels: Nodes, rates: Rates, doubts: Bools, tally: Tally, result: Preferences
) -> None:
    for node in range(labels.size):
        if doubts[node]:
            result.best[node], result.for_best[node], result.for_own[node] = _weigh(
                nodes, rows, labels, rates, node, tally
            )


@no_alloc_kernel
def _relax(
    nodes: Strengths,
    rows: Graph,
    labels: Nodes,
    rates: Rates,
    movable: Bools,
    frontier: Bools,
    tally: Tally,
    size: Floats,
    inertia: Inertia,
) -> None:
    to_join, to_leave, min_size = inertia
    for _ in range(MOST_SWEEPS):
        for place in range(nodes.active.size):
            node = nodes.active[place] + 0
            if not frontier[node]:
                continue
            frontier[node], own = False, labels[node]
            best, for_best, for_own = _weigh(nodes, rows, labels, rates, node, tally)
            if own == NOWHERE:
                target = best if for_best > to_join else own
            elif for_best > max(for_own + to_leave, 0.0):
                target = best
            else:
                target = NOWHERE if for_own < -to_leave else own
            if target != own and (own == NOWHERE or size[own] != min_size):
                labels[node] = target
                if own != NOWHERE:
                    rates.volume[own] -= nodes.degree[node]
                    size[own] -= 1
                if target != NOWHERE:
                    rates.volume[target] += nodes.degree[node]
                    size[target] += 1
                for tie in row(rows.starts, node):
                    other = rows.neighbours[tie]
                    frontier[other] |= movable[other] and labels[other] != target
