"""How strongly ties speak for a community, in nats.

The null model spreads each node's ties over the others in proportion to their share of all traffic. A boundary is
believed when the likelihood that it gains exceeds the cost of writing it down, which is what the luckiest boundary
in a graph without structure would gain.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Ints, Nodes
from graphtide.core.compiled import inner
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


@inner
def divergence(observed: float, expected: float) -> float:
    """The Kullback-Leibler divergence between two coins."""
    p, q = min(max(observed, TINY), 1 - TINY), min(max(expected, TINY), 1 - TINY)
    return p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))


@inner
def naming_cost(chosen: float, among: float) -> float:
    """Nats needed to say which `chosen` nodes of `among` are meant."""
    rest = max(among - chosen, 0.0)
    whole = chosen + rest + TINY
    return -chosen * math.log(chosen / whole + TINY) - rest * math.log(rest / whole + TINY)


@inner
def cohesion_gain(observations: float, cohesion: float, share: float) -> float:
    """Likelihood gained by a set that keeps `cohesion` of its ties inside, where chance would keep `share`."""
    return observations * divergence(cohesion, share) / (2 * max(1 - share, 0.5)) if cohesion > share else 0.0


@inner
def separation_gain(first: float, second: float, cut: float) -> float:
    """Likelihood gained by telling two sides apart, from their inner volumes (each with the cut) and the cut."""
    whole = first + second + TINY
    if cut * whole >= first * second:
        return 0.0
    gain = first * divergence(cut / (first + TINY), second / whole)
    return (gain + second * divergence(cut / (second + TINY), first / whole)) / 2


@inner
def lift(cohesion: float, share: float) -> float:
    """How many times likelier a member's tie is to reach a given member than a given outsider."""
    return (cohesion + TINY) * max(1 - share, TINY) / (max(1 - cohesion, TINY) * (share + TINY))


@inner
def closeness(normalised_cut: float, cohesion: float, share: float) -> float:
    """0 if two sides are tied to each other only as they are to outsiders, 1 if as they are within.

    `cohesion` and `share` are those of the two sides together.
    """
    background = min(1 / lift(cohesion, share), 0.99)
    return (normalised_cut - background) / (1 - background) if share < NEARLY_ALL else 0.0
