"""Whether each region hangs together, by union and find."""

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.compiled import inner, tight
from graphtide.core.graph import NOWHERE, Graph, row, totals


def disconnected(graph: Graph, labels: Nodes, count: int) -> Bools:
    """The members that no path inside their region joins to its largest piece."""
    roots, astray = np.arange(labels.size, dtype=np.int32), np.zeros(labels.size, np.bool_)
    if not _join_pieces(graph, labels, roots, totals(labels, count)):
        _mark_astray(labels, roots, np.zeros(labels.size, np.int32), np.full(count, NOWHERE), astray)
    return astray


@inner
def _root(roots: Nodes, node: int) -> int:
    while roots[node] != node:
        roots[node] = roots[roots[node]]
        node = roots[node]
    return node


@inner
def _join(graph: Graph, labels: Nodes, roots: Nodes, node: int, is_glance: bool) -> int:
    """Join a node's piece to its fellow members', and return how many pieces fewer there are."""
    own, joined, fellows = _root(roots, node), 0, 0
    for tie in row(graph.starts, node):
        other = graph.neighbours[tie]
        is_fellow = labels[other] == labels[node]
        if is_fellow & (roots[other] != own):
            root = _root(roots, other + 0)  # widened, so that one compiled version serves
            joined += root != own
            roots[other] = roots[root] = roots[own] = min(root, own)  # the lower, so that a root seldom changes
            own = roots[own]
        fellows += is_fellow
        if is_glance and fellows == 2:
            break
    return joined


@tight
def _join_pieces(graph: Graph, labels: Nodes, roots: Nodes, pieces: Floats) -> bool:
    """Returns whether every region is in one piece."""
    for is_glance in (True, False):  # two ties a node join most regions
        for node in range(labels.size):
            if labels[node] != NOWHERE and pieces[labels[node]] > 1:
                pieces[labels[node]] -= _join(graph, labels, roots, node, is_glance)
    most = 0.0
    for count in pieces:
        most = max(most, count)
    return most <= 1


@tight
def _mark_astray(labels: Nodes, roots: Nodes, sizes: Nodes, largest: Ints, astray: Bools) -> None:
    for node in range(labels.size):
        if labels[node] != NOWHERE:
            roots[node] = _root(roots, node)
            sizes[roots[node]] += 1
    for node in range(labels.size):
        if sizes[node] and (largest[labels[node]] == NOWHERE or sizes[node] >= sizes[largest[labels[node]]]):
            largest[labels[node]] = node
    for node in range(labels.size):
        astray[node] = labels[node] != NOWHERE and roots[node] != largest[labels[node]]
