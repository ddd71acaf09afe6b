"""How close each node is to a seed, and the first boundary around a seed that no community holds."""

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.communities.model import TINY, Network, fit
from graphtide.core.graph import NOWHERE

HOPS, ONWARD = 6, 0.85  # of a walk from the seed, and its chance of going on at each
FRONT = 400  # nodes that a walk goes on from, so that its cost does not grow with the graph


def closeness(network: Network, seeds: Nodes) -> Floats:
    """Personalised PageRank over degree plus mean degree, so that neither hubs nor leaves come first as such."""
    graph, degree = network.graph, network.degree
    damping = degree + network.total / max(network.population, 1)
    visits, front = np.zeros(degree.size), seeds.astype(np.int64)
    mass: Floats = np.ones(seeds.size)
    for _ in range(HOPS):
        owner, ties = graph.ties_of(front)
        flow = (ONWARD * mass / (degree[front] + TINY))[owner] * graph.weights[ties]
        arrived = np.bincount(graph.neighbours[ties], flow, degree.size)
        visits += arrived
        front = np.flatnonzero(arrived > 0)
        if front.size > FRONT:
            front = front[np.argpartition(-arrived[front] / damping[front], FRONT)[:FRONT]]
        mass = arrived[front].astype(np.float64)
    return visits / damping


def nearest(near: Floats, count: int, without: Nodes) -> Nodes:
    """The `count` closest nodes that a walk reached, closest first."""
    nodes = np.setdiff1d(np.flatnonzero(near > 0), without, assume_unique=True)
    return nodes[np.argsort(-near[nodes], kind="stable")[:count]].astype(np.int32)


def first_boundary(network: Network, seeds: Nodes, near: Floats, smallest: int) -> Nodes:
    """The seeds and as many of their nearest nodes as keep the most weight inside, beyond chance."""
    order = np.concatenate([seeds, nearest(near, FRONT, seeds)])
    rank = np.full(near.size, order.size)
    rank[order] = np.arange(order.size)
    owner, ties = network.graph.ties_of(order)
    backward = network.graph.weights[ties] * (rank[network.graph.neighbours[ties]] < owner)
    volume = network.degree[order].cumsum() + TINY
    excess = 2 * np.bincount(owner, backward, order.size).cumsum() / volume - volume / network.total
    excess[: max(smallest, seeds.size) - 1] = -np.inf
    return np.sort(order[: excess.argmax() + 1])


def confidence(network: Network, members: Nodes) -> float:
    """From 0 to 1 that the members are a community, and one half where they gain just what naming them costs."""
    labels = np.full(network.degree.size, NOWHERE, np.int32)
    labels[members] = 0
    return float(fit(network, labels, 1).confidence[0])
