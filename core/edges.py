"""A graph as a flat list of its ties.

A pass over the list meets each tie once and no node without one. So sums over the whole graph use it, and rows are made
only for the nodes that need them.
"""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Ends, Ints, Nodes, Weights
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.graph import NOWHERE, Graph, Tally, add_ties, empty_graph, new_tally, reserve
from graphtide.core.memory import AHEAD, CACHED_NODES, prefetch


class EdgeList(NamedTuple):
    """There are no loops, and a tie's lower end is in `lows`."""

    lows: Ends
    highs: Ends
    weights: Weights

    @classmethod
    def empty(cls, room: int) -> "EdgeList":
        """Space for a kernel to fill, with one more place for it to write what it then leaves out."""
        return cls(np.empty(room + 1, np.uint32), np.empty(room + 1, np.uint32), np.empty(room + 1, np.float32))

    def head(self, count: int) -> "EdgeList":
        return EdgeList(self.lows[:count], self.highs[:count], self.weights[:count])


@inline_kernel
def is_in_run(edges: EdgeList, tie: int, low: int) -> bool:
    """A node's ties to higher ones mostly come in a run, whose sums can stay in the processor's registers."""
    return bool(tie < edges.lows.size and edges.lows[np.uint64(tie)] == low)


@inline_kernel
def later_end(edges: EdgeList, tie: int) -> int:
    """The higher end of a tie that a loop is soon to reach, for prefetching."""
    return int(edges.highs[np.uint64(min(tie + 2 * AHEAD, edges.highs.size - 1))])


def rows_of(edges: EdgeList, wanted: Bools, mirrored: bool = True) -> Graph:
    """The rows of all but the `wanted` nodes are empty. Unless `mirrored`, a tie is only in its lower end's."""
    starts = np.zeros(wanted.size + 1, np.int64)
    graph = empty_graph(starts, count_rows(edges, wanted, mirrored, starts))
    fill_rows(edges, wanted, mirrored, graph)
    return graph


@no_alloc_kernel
def count_rows(edges: EdgeList, wanted: Bools, mirrored: bool, starts: Ints) -> int:
    for tie in range(edges.lows.size):
        low, high = edges.lows[tie], edges.highs[tie]
        if wanted[low]:
            starts[low + 1] += 1
        if mirrored and wanted[high]:
            starts[high + 1] += 1
    return reserve(starts)


@no_alloc_kernel
def fill_rows(edges: EdgeList, wanted: Bools, mirrored: bool, graph: Graph) -> None:
    (lows, highs, weights), cursors, is_large = edges, graph.starts[1:], graph.weights.size > CACHED_NODES
    for tie in range(lows.size):
        low, high = lows[tie], highs[tie]
        if is_large:
            prefetch(cursors, later_end(edges, tie))
            later = cursors[highs[min(tie + AHEAD, lows.size - 1)]]
            prefetch(graph.neighbours, later)
            prefetch(graph.weights, later)
        if wanted[low]:
            at = np.uint64(cursors[low])
            graph.neighbours[at], graph.weights[at] = high, weights[tie]
            cursors[low] += 1
        if mirrored and wanted[high]:
            at = np.uint64(cursors[high])
            graph.neighbours[at], graph.weights[at] = low, weights[tie]
            cursors[high] += 1


def between(edges: EdgeList, labels: Nodes) -> EdgeList:
    """The ties between two groups, with their labels for ends."""
    crossing = EdgeList.empty(edges.lows.size)
    return crossing.head(_pick_between(edges, labels, crossing))


@no_alloc_kernel
def _pick_between(edges: EdgeList, labels: Nodes, crossing: EdgeList) -> int:
    count = np.uint64(0)
    for tie in range(edges.lows.size):
        if labels.size > CACHED_NODES:
            prefetch(labels, later_end(edges, tie))
        one, other = labels[edges.lows[tie]], labels[edges.highs[tie]]
        low, high = min(one, other), max(one, other)
        crossing.lows[count], crossing.highs[count], crossing.weights[count] = low, high, edges.weights[tie]
        count += np.uint64((low != NOWHERE) & (low != high))
    return int(count)


def contract(edges: EdgeList, labels: Nodes, count: int) -> EdgeList:
    """The graph of the groups, without the ties inside one and those of unlabelled nodes."""
    crossing = between(edges, labels)
    rows = rows_of(crossing, np.ones(count, np.bool_), mirrored=False)
    return crossing.head(_sum_repeats(rows, np.arange(count, dtype=np.int32), new_tally(count), crossing))


@no_alloc_kernel
def _sum_repeats(rows: Graph, itself: Nodes, tally: Tally, sums: EdgeList) -> int:
    count = 0
    for low in range(itself.size):
        for high in tally.met[: add_ties(rows, itself, low, tally)]:
            sums.lows[count], sums.highs[count], sums.weights[count] = low, high, tally.weight[high]
            tally.weight[high], count = 0, count + 1
    return count
