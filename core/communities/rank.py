"""The thresholded rank of each community's own nodes, and the cut that a rank above 1 points to.

The rank is the number of negative eigenvalues of the Bethe Hessian (Saade, Krzakala and Zdeborová 2014), whose
threshold is the edge of the noise. With the degrees' own direction taken out, and for weighted ties, it is

    H = (r² − φ²)·I + φ·D − r·(A − kkᵀ/Σk),    r² = φ·Σk²/Σk − φ²

where φ is the dispersion. For φ = 1 that is the usual one, and for a dense graph it thresholds at Wigner's edge.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.communities.lanczos import Workspace, leading_eigenvector, new_workspace
from graphtide.core.communities.model import Network, dispersion_of
from graphtide.core.communities.moves import MOST_SWEEPS
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.graph import NOWHERE, Graph, Groups, empty_graph, group, prefetch_rows, row
from graphtide.core.parallel import in_halves


class Cuts(NamedTuple):
    eigenvalue: Floats  # by community: its second, over the threshold
    side: Bools  # by node; all False where the rank is 1


def find_cuts(network: Network, labels: Nodes, count: int, least_size: int, seed: int) -> Cuts:
    groups, graph = group(np.where(network.degree > 0, labels, np.int32(NOWHERE)), count), network.graph
    sizes, cuts = groups.starts[1:] - groups.starts[:-1], Cuts(np.zeros(count), np.zeros(labels.size, np.bool_))
    place = np.full(labels.size, NOWHERE, np.int32)  # among all members, so that it tells the community too
    place[groups.nodes] = np.arange(groups.nodes.size, dtype=np.int32)

    def cut(first: int, last: int) -> None:
        largest = int(sizes[first:last].max(initial=0))
        inner, space = empty_graph(largest, min(graph.weights.size, largest * largest) + 1), new_workspace(largest)
        _find_cuts(graph, groups, place, first, last, 2 * least_size, seed, inner, space, cuts)

    in_halves(cut, groups.starts, graph.weights.size)
    return cuts


@no_alloc_kernel
def _find_cuts(
    graph: Graph,
    groups: Groups,
    place: Nodes,
    first: int,
    last: int,
    least_size: int,
    seed: int,
    inner: Graph,
    space: Workspace,
    cuts: Cuts,
) -> None:
    for label in range(first, last):
        members = groups.nodes[groups.starts[label] : groups.starts[label + 1]]
        if members.size < least_size:
            continue
        degree, vector = space.degree[: members.size], space.vector[: members.size]
        volume = _extract(graph, members, place, inner, degree)
        if volume and _scale_to_threshold(inner, degree, volume, space.scale):
            cuts.eigenvalue[label] = leading_eigenvector(inner, members.size, volume, seed + label, space)
        if cuts.eigenvalue[label] > 1:
            _polish(inner, degree, volume, vector)
            for index in range(members.size):
                cuts.side[members[index]] = vector[index] > 0


@inline_kernel
def _extract(graph: Graph, members: Nodes, place: Nodes, inner: Graph, degree: Floats) -> float:
    """Copy the ties among the members, numbered from 0, and return their volume."""
    end, volume, offset = 0, 0.0, place[members[0]]
    for index in range(members.size):
        prefetch_rows(graph, members, index, place)
        total = 0.0
        for tie in row(graph.starts, members[index]):
            other = np.uint32(place[graph.neighbours[tie]] - offset)
            inner.neighbours[end], inner.weights[end] = other, graph.weights[tie]
            total += graph.weights[tie] * (other < members.size)
            end += int(other < members.size)
        inner.starts[index + 1], degree[index] = end, total
        volume += total
    return volume


@inline_kernel
def _scale_to_threshold(inner: Graph, degree: Floats, volume: float, scale: Floats) -> bool:
    """Set S so that S·(A − kkᵀ/Σk)·S has an eigenvalue above 1 for each negative one of H. False for a forest."""
    squares = fitted = excess = 0.0
    for node in range(degree.size):
        around = 0.0
        for tie in row(inner.starts, node):
            squares += inner.weights[tie] * inner.weights[tie]
            around += inner.weights[tie] * degree[inner.neighbours[tie]]
        excess, fitted = excess + degree[node] * degree[node], fitted + degree[node] * around
    unit = dispersion_of(squares, fitted / volume, volume)
    radius_squared = unit * (excess / volume - unit)
    if radius_squared <= unit * unit:
        return False
    for node in range(degree.size):
        scale[node] = math.sqrt(math.sqrt(radius_squared) / (radius_squared + unit * (degree[node] - unit)))
    return True


@inline_kernel
def _polish(inner: Graph, degree: Floats, volume: float, vector: Floats) -> None:
    """Turn the vector into signs, and flip each node that is tied more to the other side than chance would have it."""
    balance = 0.0
    for node in range(vector.size):
        vector[node] = 1.0 if vector[node] > 0 else -1.0
        balance += vector[node] * degree[node]
    for _ in range(MOST_SWEEPS):
        flips = 0
        for node in range(vector.size):
            pull = -degree[node] * (balance - vector[node] * degree[node]) / volume
            for tie in row(inner.starts, node):
                pull += inner.weights[tie] * vector[inner.neighbours[tie]]
            if pull * vector[node] < 0:
                vector[node] = -vector[node]
                balance += 2 * vector[node] * degree[node]
                flips += 1
        if not flips:
            break
