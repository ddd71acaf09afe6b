"""How strongly ties speak for a community, in nats.

The null model spreads each node's ties over the others in proportion to their share of all traffic. A boundary is
believed when the likelihood that it gains exceeds the cost of writing it down, which is what the luckiest boundary
in a graph without structure would gain.
"""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.graph import NOWHERE, Graph, contract

TINY = 1e-12
LEAST_DISPERSION = 1e-3  # as a share of the mean tie's weight
NEARLY_ALL = 0.9  # a set with this share of all traffic has no outside to be compared with


class Evidence(NamedTuple):
    """A remembered graph. Rows may cover different spans of time, so it need not be symmetric."""

    graph: Graph
    strength: Floats  # the weight of each node's ties
    dispersion: Floats  # the weight that counts as one independent observation of that node
    share: Floats  # the node's part of all traffic
    population: int  # nodes that have any tie

    def among(self, nodes: Ints | Nodes) -> "Evidence":
        """The ties between some nodes, which are numbered anew. Their ties to others still count in `strength`."""
        place = np.full(self.strength.size, NOWHERE, np.int32)
        place[nodes] = np.arange(nodes.size)
        graph = contract(self.graph, place, nodes.size)
        return Evidence(graph, self.strength[nodes], self.dispersion[nodes], self.share[nodes], self.population)


def divergence(observed: Floats, expected: Floats) -> Floats:
    """The Kullback-Leibler divergence between two coins."""
    p, q = np.minimum(np.maximum(observed, TINY), 1 - TINY), np.minimum(np.maximum(expected, TINY), 1 - TINY)
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))  # type: ignore[no-any-return]


def naming_cost(chosen: Floats, among: Floats | int) -> Floats:
    """Nats needed to say which `chosen` nodes of `among` are meant."""
    rest = np.maximum(among - chosen, 0)
    whole = chosen + rest + TINY
    return -chosen * np.log(chosen / whole + TINY) - rest * np.log(rest / whole + TINY)  # type: ignore[no-any-return]


def cohesion_gain(observations: Floats, cohesion: Floats, share: Floats) -> Floats:
    """Likelihood gained by a set that keeps `cohesion` of its ties inside, where chance would keep `share`."""
    gain = observations * divergence(cohesion, share) / (2 * np.maximum(1 - share, 0.5))
    return np.where(cohesion > share, gain, 0.0)


def separation_gain(first: Floats, second: Floats, cut: Floats) -> Floats:
    """Likelihood gained by telling two sides apart, from their inner volumes (each with the cut) and the cut."""
    whole = first + second + TINY
    gain = first * divergence(cut / (first + TINY), second / whole)
    gain += second * divergence(cut / (second + TINY), first / whole)
    return np.where(cut * whole < first * second, gain / 2, 0.0)


def lift(cohesion: Floats, share: Floats) -> Floats:
    """How many times likelier a member's tie is to reach a given member than a given outsider."""
    return (cohesion + TINY) * np.maximum(1 - share, TINY) / (np.maximum(1 - cohesion, TINY) * (share + TINY))


def closeness(normalised_cut: Floats, cohesion: Floats, share: Floats) -> Floats:
    """0 if two sides are tied to each other only as they are to outsiders, 1 if as they are within.

    `cohesion` and `share` are those of the two sides together.
    """
    background = np.minimum(1 / lift(cohesion, share), 0.99)
    return np.where(share < NEARLY_ALL, (normalised_cut - background) / (1 - background), 0.0)
