"""First guesses at groups among some of the nodes, by Louvain's method (Blondel et al. 2008)."""

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.communities.model import Network
from graphtide.core.communities.moves import MOST_SWEEPS
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.graph import NOWHERE, Graph, Tally, add_ties, compact, contract, new_tally, per_node, row, totals


def louvain(network: Network, among: Bools, resolution: float) -> Nodes:
    """Labels for the nodes `among`, by modularity in the whole graph, and NOWHERE for the others."""
    labels = np.where(among, among.cumsum() - 1, NOWHERE).astype(np.int32)
    count = int(np.count_nonzero(among))
    graph, volume = contract(network.graph, labels, count), network.degree[among]
    while True:
        level = np.arange(count, dtype=np.int32)
        frontier = np.ones(count, np.bool_)
        _move(graph, volume, volume.copy(), resolution / network.total, level, frontier, new_tally(count))
        level, merged = compact(level)
        if merged == count:
            return labels
        labels, count = per_node(level, labels, NOWHERE), merged
        graph, volume = contract(graph, level, count), totals(level, count, volume)


@no_alloc_kernel
def _move(
    graph: Graph, degree: Floats, volume: Floats, resolution: float, labels: Nodes, frontier: Bools, tally: Tally
) -> None:
    for _ in range(MOST_SWEEPS):
        for node in range(labels.size):
            if not frontier[node]:
                continue
            frontier[node], own = False, labels[node]
            labels[node] = NOWHERE  # so that its loop counts for no group
            volume[own] -= degree[node]
            met = add_ties(graph, labels, node, tally, 0)
            best, most = own, tally.weight[own] - resolution * degree[node] * volume[own]
            for label in tally.met[:met]:
                gain = tally.weight[label] - resolution * degree[node] * volume[label]
                if label != NOWHERE and gain > most:
                    best, most = label, gain
                tally.weight[label] = 0
            labels[node] = best
            volume[best] += degree[node]
            if best != own:
                for tie in row(graph.starts, node):
                    frontier[graph.neighbours[tie]] |= labels[graph.neighbours[tie]] != best
