"""First guesses at groups among some of the nodes, by Louvain's method (Blondel et al. 2008)."""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.communities.moves import MOST_SWEEPS
from graphtide.core.communities.network import Network
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.edges import EdgeList, between, contract, rows_of
from graphtide.core.graph import NOWHERE, Graph, Tally, add_ties, compact, new_tally, numbered, per_node, row, totals
from graphtide.core.memory import CACHED_NODES, prefetch

FINE = 0.01  # of its ties, that chance may give a group at some resolution for that to have had no say in making it


class Level(NamedTuple):
    labels: Nodes  # of the network's nodes
    edges: EdgeList  # between the groups
    volume: Floats  # by group


class Louvain:
    """By modularity in the whole graph. The lowest levels are most of the work, and serve for any resolution."""

    def __init__(self, network: Network, among: Bools) -> None:
        labels = numbered(among)
        self._levels = [Level(labels, between(network.edges, labels), network.degree[among])]
        self._total = network.total

    def groups(self, resolution: float) -> Nodes:
        """Labels for the nodes `among`, and NOWHERE for the others."""
        levels, per_volume = self._levels, resolution / self._total
        while len(levels) > 1 and per_volume * levels[-1].volume.max() > FINE:
            levels.pop()
        while True:
            labels, edges, volume = levels[-1]
            moved, frontier = np.arange(volume.size, dtype=np.int32), np.ones(volume.size, np.bool_)
            _move(rows_of(edges, frontier), volume, volume.copy(), per_volume, moved, frontier, new_tally(volume.size))
            moved, count = compact(moved)
            if count == volume.size:
                return labels
            merged = per_node(moved, labels, NOWHERE), contract(edges, moved, count), totals(moved, count, volume)
            levels.append(Level(*merged))


@no_alloc_kernel
def _move(
    graph: Graph, degree: Floats, volume: Floats, resolution: float, labels: Nodes, frontier: Bools, tally: Tally
) -> None:
    for _ in range(MOST_SWEEPS):
        for node in range(labels.size):
            if not frontier[node]:
                continue
            if labels.size > CACHED_NODES:
                for tie in row(graph.starts, min(node + 4, labels.size - 1)):
                    prefetch(labels, graph.neighbours[tie])
                for tie in row(graph.starts, min(node + 2, labels.size - 1)):
                    prefetch(tally.weight, labels[graph.neighbours[tie]])
                    prefetch(volume, labels[graph.neighbours[tie]])
            frontier[node], own = False, labels[node]
            volume[own] -= degree[node]
            met = add_ties(graph, labels, node, tally)
            best, most = own, tally.weight[own] - resolution * degree[node] * volume[own]
            for label in tally.met[:met]:
                gain = tally.weight[label] - resolution * degree[node] * volume[label]
                if gain > most:
                    best, most = label, gain
                tally.weight[label] = 0
            labels[node] = best
            volume[best] += degree[node]
            if best != own:
                for tie in row(graph.starts, node):
                    frontier[graph.neighbours[tie]] |= labels[graph.neighbours[tie]] != best
