"""A sparse graph that kernels can read, and groups of its nodes."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from graphtide.core.arrays import Bools, Ends, Floats, Ints, Nodes, Weights
from graphtide.core.compiled import inline_kernel, no_alloc_kernel

NOWHERE = -1  # the label of a node in no group


_NO_VALUES = np.empty(0)

Value = TypeVar("Value", bound=np.generic)


class Graph(NamedTuple):
    """Compressed sparse rows: node v's ties are at `starts[v]:starts[v + 1]`."""

    starts: Ints
    neighbours: Ends
    weights: Weights

    def ties_of(self, nodes: Nodes | Ints) -> tuple[Ints, Ints]:
        """For every tie of the `nodes`, its owner's place among them and its own place in the graph."""
        degrees = self.starts[nodes + 1] - self.starts[nodes]
        owner = np.repeat(np.arange(nodes.size), degrees)
        return owner, np.arange(owner.size) + (self.starts[nodes] - degrees.cumsum() + degrees)[owner]


class Groups(NamedTuple):
    """Nodes by label: group g's members are `nodes[starts[g]:starts[g + 1]]`, in rising order."""

    starts: Ints
    nodes: Nodes

    def members(self, label: int) -> Nodes:
        return self.nodes[self.starts[label] : self.starts[label + 1]]

    def union(self, labels: list[int]) -> Nodes:
        parts = [self.members(label) for label in labels]
        return parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))


@inline_kernel
def row(starts: Ints, node: int) -> range:
    """The places of a node's ties. Unsigned, like the neighbours, which spares every look-up a test for negatives."""
    return range(np.uint32(starts[node]), np.uint32(starts[node + 1]))


def empty_graph(starts: Ints, room: int) -> Graph:
    """Space for a kernel to fill. NumPy allocates it, because it asks for huge pages and numba does not."""
    return Graph(starts, np.empty(room, np.uint32), np.empty(room, np.float32))


def totals(labels: Nodes, count: int, values: Floats | None = None) -> Floats:
    """Sum `values`, or count the nodes, under each label."""
    sums = np.zeros(count)
    _add_up(labels, _NO_VALUES if values is None else values, sums)
    return sums


@no_alloc_kernel
def _add_up(labels: Nodes, values: Floats, sums: Floats) -> None:
    for node in range(labels.size):
        if labels[node] != NOWHERE:
            sums[labels[node]] += values[node] if values.size else 1.0


def per_node(values: NDArray[Value], labels: Nodes, elsewhere: float) -> NDArray[Value]:
    """Each node's entry of an array that has one for each label."""
    padded = np.empty(values.size + 1, values.dtype)
    padded[:-1], padded[-1] = values, elsewhere
    return padded.take(labels)


def numbered(wanted: Bools) -> Nodes:
    """From 0 in their order, and NOWHERE for the others."""
    numbers, (places,) = np.empty(wanted.size, np.int32), wanted.nonzero()
    numbers.fill(NOWHERE)
    numbers[places] = np.arange(places.size)
    return numbers


def only(labels: Nodes, wanted: Bools) -> Nodes:
    """The `wanted` labels numbered from 0 in their order, and NOWHERE for the others."""
    return per_node(numbered(wanted), labels, NOWHERE)


def compact(labels: Nodes) -> tuple[Nodes, int]:
    """The labels without gaps, and how many there are."""
    used = totals(labels, int(labels.max(initial=NOWHERE)) + 1) > 0
    return only(labels, used), int(np.count_nonzero(used))


def among(nodes: Nodes | Ends, members: Nodes) -> Bools:
    """Which of the nodes are among the members, which are in rising order."""
    found: Bools = np.append(members, NOWHERE)[members.searchsorted(nodes)] == nodes
    return found


def united(*sets: Nodes) -> Nodes:
    """Of any number of sets, in rising order."""
    nodes = np.sort(np.concatenate(sets))
    distinct: Nodes = nodes[np.append(True, nodes[1:] != nodes[:-1])] if nodes.size else nodes
    return distinct


def overlaps(first: Nodes, second: Nodes) -> tuple[Ints, Ints, Ints]:
    """Each pair of a label in `first` and one in `second` that share nodes, and how many."""
    both = (first != NOWHERE) & (second != NOWHERE)
    pairs, counts = np.unique(first[both].astype(np.int64) << 32 | second[both], return_counts=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, counts


def group(labels: Nodes, count: int) -> Groups:
    starts, nodes = np.zeros(count + 1, np.int64), np.empty(labels.size, np.int32)
    return Groups(starts, nodes[: _fill_groups(labels, starts, nodes)])


@no_alloc_kernel
def _fill_groups(labels: Nodes, starts: Ints, nodes: Nodes) -> int:
    for label in labels:
        if label != NOWHERE:
            starts[label + 1] += 1
    members = reserve(starts)
    for node in range(labels.size):
        if labels[node] != NOWHERE:
            nodes[starts[labels[node] + 1]] = node
            starts[labels[node] + 1] += 1
    return members


@inline_kernel
def reserve(starts: Ints) -> int:
    """Turn the size of row r, at `starts[r + 1]`, into a cursor that filling the row takes to its end."""
    total = 0
    for place in range(1, starts.size):
        starts[place], total = total, total + starts[place]
    return total


class Tally(NamedTuple):
    """Weight by label, NOWHERE's in the last place, and the labels met so far. Its user sets the weights back to 0."""

    weight: Floats
    met: Nodes


def new_tally(count: int) -> Tally:
    return Tally(np.zeros(count + 1), np.empty(count + 2, np.int32))


@inline_kernel
def add_ties(graph: Graph, labels: Nodes, node: int, tally: Tally) -> int:
    """Add a node's ties to an empty tally, and return how many labels it has met."""
    met = 0
    for tie in row(graph.starts, node):
        label = labels[graph.neighbours[tie]]
        tally.met[met] = label
        met += tally.weight[label] == 0
        tally.weight[label] += graph.weights[tie]
    return met
