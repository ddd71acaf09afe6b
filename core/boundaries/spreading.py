"""Sums over the neighbours of a few nodes, at a cost that does not grow with the graph."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Floats, Nodes
from graphtide.core.communities.network import Network
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.graph import NOWHERE, Graph, row


class Sparse(NamedTuple):
    """A value for each node, which is 0 for all but these."""

    nodes: Nodes  # in rising order
    values: Floats

    def at(self, nodes: Nodes) -> Floats:
        places = self.nodes.searchsorted(nodes)
        return np.where(np.append(self.nodes, NOWHERE)[places] == nodes, np.append(self.values, 0.0)[places], 0.0)


class Local(NamedTuple):
    """A network, with arrays by node that are allocated once for all seeds and left as they were found."""

    network: Network
    sums: Floats
    marks: Floats
    labels: Nodes
    met: Nodes

    @classmethod
    def of(cls, network: Network) -> "Local":
        size = network.degree.size
        return cls(
            network, np.zeros(size), np.zeros(size), np.full(size, NOWHERE, np.int32), np.empty(size + 1, np.int32)
        )

    def spread(self, nodes: Nodes, mass: Floats) -> Sparse:
        """What arrives when each of the nodes sends its mass times the weight along every tie."""
        reached = np.sort(self.met[: _spread(self.network.graph, nodes, mass, self.sums, self.met)])
        arrived = Sparse(reached, self.sums[reached])
        self.sums[reached] = 0
        return arrived


@no_alloc_kernel
def _spread(graph: Graph, nodes: Nodes, mass: Floats, sums: Floats, met: Nodes) -> int:
    count = 0
    for place in range(nodes.size):
        for tie in row(graph.starts, nodes[place]):
            other, flow = graph.neighbours[tie], mass[place] * graph.weights[tie]
            met[count] = other
            count += sums[other] == 0 and flow > 0
            sums[other] += flow
    return count
