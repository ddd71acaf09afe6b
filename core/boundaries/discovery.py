"""First boundaries for nodes that have none: from singletons, level by level, as in Louvain.

Blondel, Guillaume, Lambiotte and Lefebvre (2008). What it proposes is only a candidate: it finds groups in any graph.
"""

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.boundaries.evidence import Evidence
from graphtide.core.compiled import tight
from graphtide.core.graph import Graph, contract, row, totals

SWEEPS = 10
LEVELS = 10


def propose(evidence: Evidence) -> list[tuple[Nodes, int]]:
    """A label for each node and the number of labels, at each level from single nodes to the coarsest."""
    graph, strength, share, count = evidence.graph, evidence.strength, evidence.share, evidence.strength.size
    levels = [(np.arange(count, dtype=np.int32), count)]
    for _ in range(LEVELS):
        joined = np.arange(count, dtype=np.int32)
        work = np.ones(count, np.bool_), np.zeros(count), np.empty(count + 1, np.int32)
        if not _gather(graph, strength, share, joined, share.copy(), *work):
            break
        used = np.bincount(joined, minlength=count) > 0
        joined, count = (used.cumsum() - 1).astype(np.int32)[joined], int(used.sum())
        levels.append((joined[levels[-1][0]], count))
        graph = contract(graph, joined, count)
        strength, share = totals(joined, count, strength), totals(joined, count, share)
    return levels


@tight
def _gather(
    graph: Graph, strength: Floats, share: Floats, labels: Nodes, held: Floats, awake: Bools, tally: Floats, met: Nodes
) -> int:
    """Move each node to the adjacent group with the largest field above that group's share."""
    moves = 0
    for _ in range(SWEEPS):
        for node in range(labels.size):
            if not awake[node]:
                continue
            awake[node] = False
            count, home = 0, labels[node]
            for tie in row(graph.starts, node):
                if graph.neighbours[tie] != node:
                    label = labels[graph.neighbours[tie]]
                    met[count] = label
                    count += tally[label] == 0
                    tally[label] += graph.weights[tie]
            held[home] -= share[node]
            choice, best = home, tally[home] - strength[node] * held[home]
            for label in met[:count]:
                excess = tally[label] - strength[node] * held[label]
                if excess > best + 1e-9:
                    choice, best = label, excess
                tally[label] = 0
            held[choice] += share[node]
            if choice != home:
                labels[node] = choice
                moves += 1
                for other in graph.neighbours[graph.starts[node] : graph.starts[node + 1]]:
                    awake[other] |= labels[other] != choice
    return moves
