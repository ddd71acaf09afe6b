"""How close each node is to a seed, and the first boundary around a seed that no community holds."""

import numpy as np

from graphtide.core.arrays import Nodes
from graphtide.core.boundaries.spreading import Local, Sparse
from graphtide.core.communities.model import fit
from graphtide.core.communities.network import TINY
from graphtide.core.graph import NOWHERE, among, united

HOPS, ONWARD = 6, 0.85  # of a walk from the seed, and its chance of going on at each
FRONT = 400  # nodes that a walk goes on from, so that its cost does not grow with the graph


def closeness(local: Local, seeds: Nodes) -> Sparse:
    """Personalised PageRank over degree plus mean degree, so that neither hubs nor leaves come first as such."""
    degree, mean = local.network.degree, local.network.total / max(local.network.population, 1)
    front, mass, hops = seeds, np.ones(seeds.size), []
    for _ in range(HOPS):
        hops.append(local.spread(front, ONWARD * mass / (degree[front] + TINY)))
        front, mass = hops[-1]
        if front.size > FRONT:
            best = np.argpartition(-mass / (degree[front] + mean), FRONT)[:FRONT]
            front, mass = front[best], mass[best]
    for hop in hops:
        local.sums[hop.nodes] += hop.values
    reached = united(*(hop.nodes for hop in hops))
    near = Sparse(reached, local.sums[reached] / (degree[reached] + mean))
    local.sums[reached] = 0
    return near


def nearest(near: Sparse, count: int, without: Nodes) -> Nodes:
    """The `count` closest nodes that a walk reached, closest first. `without` is in rising order."""
    nodes, values = near
    if values.size > count + without.size:
        is_close = values >= np.partition(values, -count - without.size)[-count - without.size]
        nodes, values = nodes[is_close], values[is_close]
    nodes = nodes[np.argsort(-values, kind="stable")]
    closest: Nodes = nodes[~among(nodes, without)][:count]
    return closest


def first_boundary(local: Local, seeds: Nodes, near: Sparse, smallest: int) -> Nodes:
    """The seeds and as many of their nearest nodes as keep the most weight inside, beyond chance."""
    network, order = local.network, np.concatenate([seeds, nearest(near, FRONT, seeds)])
    owner, ties = network.graph.ties_of(order)
    local.labels[order] = np.arange(order.size)
    rank = local.labels[network.graph.neighbours[ties]]
    local.labels[order] = NOWHERE
    backward = network.graph.weights[ties] * ((rank != NOWHERE) & (rank < owner))
    volume = network.degree[order].cumsum() + TINY
    excess = 2 * np.bincount(owner, backward, order.size).cumsum() / volume - volume / network.total
    excess[: max(smallest, seeds.size) - 1] = -np.inf
    return np.sort(order[: excess.argmax() + 1])


def confidence(local: Local, members: Nodes) -> float:
    """From 0 to 1 that the members are a community, and one half where they gain just what naming them costs."""
    return float(fit(local.network.among(members), np.zeros(members.size, np.int32), 1).confidence[0])
