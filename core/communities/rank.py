"""The thresholded rank of each community's own nodes, and the cut that a rank above 1 points to.

The rank is the number of negative eigenvalues of the Bethe Hessian (Saade, Krzakala and Zdeborová 2014), whose
threshold is the edge of the noise. With the degrees' own direction taken out, and for weighted ties, it is

    H = (r² − φ²)·I + φ·D − r·(A − kkᵀ/Σk),    r² = φ·Σk²/Σk − φ²

where φ is the dispersion. For φ = 1 that is the usual one, and for a dense graph it thresholds at Wigner's edge.
"""

import math
from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Ints, Nodes
from graphtide.core.communities.lanczos import Workspace, dot, leading_eigenvector, multiply, new_workspace
from graphtide.core.communities.model import Fit, dispersion_of
from graphtide.core.communities.moves import MOST_SWEEPS
from graphtide.core.communities.network import Network
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.edges import EdgeList, count_rows, fill_rows, later_end
from graphtide.core.graph import NOWHERE, Graph, Groups, empty_graph, group, row
from graphtide.core.memory import CACHED_NODES, prefetch
from graphtide.core.parallel import in_halves


class Cuts(NamedTuple):
    eigenvalue: Floats  # by community: its second, over the threshold
    side: Bools  # by node; all False where the rank is 1


class _Subgraphs(NamedTuple):
    """Community c has the ties from `starts[c]` on, among its members numbered from 0."""

    groups: Groups
    starts: Ints
    edges: EdgeList
    inside_by_node: Floats


def find_cuts(network: Network, labels: Nodes, model: Fit, least_size: int, seed: int) -> Cuts:
    """`model` is the fit of the `labels`."""
    count, starts = model.size.size, np.zeros(model.size.size + 1, np.int64)
    starts[1:] = model.ties.cumsum()
    groups = group(np.where(network.degree > 0, labels, np.int32(NOWHERE)), count)
    subgraphs = _Subgraphs(groups, starts, EdgeList.empty(starts.item(-1)), model.inside_by_node)
    _extract(network.edges, np.full((labels.size, 2), NOWHERE, np.int32), starts.copy(), subgraphs)
    cuts = Cuts(np.zeros(count), np.zeros(labels.size, np.bool_))
    largest, most_ties = int(model.size.max(initial=0)), int(model.ties.max(initial=0))

    def cut(first: int, last: int) -> None:
        rows, everyone = empty_graph(np.empty(largest + 1, np.int64), 2 * most_ties), np.ones(largest, np.bool_)
        _find_cuts(subgraphs, first, last, 2 * least_size, seed, new_workspace(largest), rows, everyone, cuts)

    in_halves(cut, starts, 2 * starts.item(-1))
    return cuts


@no_alloc_kernel
def _extract(edges: EdgeList, located: Nodes, cursors: Ints, subgraphs: _Subgraphs) -> None:
    """`located` becomes each node's label and number. The ties that are inside no community go to one spare place."""
    groups, _, inside, _ = subgraphs
    for label in range(groups.starts.size - 1):
        for place in row(groups.starts, label):
            located[groups.nodes[place], 0], located[groups.nodes[place], 1] = label, place - groups.starts[label]
    spare = cursors[-1]
    for tie in range(edges.weights.size):
        if len(located) > CACHED_NODES:
            prefetch(located, later_end(edges, tie))
        low, high = edges.lows[tie], edges.highs[tie]
        label = located[low, 0]
        is_inside = (label == located[high, 0]) & (label != NOWHERE)
        at = np.uint64(spare + (cursors[label] - spare) * is_inside)
        inside.lows[at], inside.highs[at], inside.weights[at] = located[low, 1], located[high, 1], edges.weights[tie]
        cursors[label] += is_inside


@no_alloc_kernel
def _find_cuts(
    subgraphs: _Subgraphs,
    first: int,
    last: int,
    least_size: int,
    seed: int,
    space: Workspace,
    rows: Graph,
    everyone: Bools,
    cuts: Cuts,
) -> None:
    groups, starts, (lows, highs, weights), inside_by_node = subgraphs
    for label in range(first, last):
        members = groups.nodes[groups.starts[label] : groups.starts[label + 1]]
        start, stop = starts[label], starts[label + 1]
        if members.size < least_size or start == stop:
            continue
        edges, volume = EdgeList(lows[start:stop], highs[start:stop], weights[start:stop]), 0.0
        for index in range(members.size):
            space.degree[index] = inside_by_node[members[index]]
            volume += space.degree[index]
        if _scale_to_threshold(edges, members.size, volume, space):
            cuts.eigenvalue[label] = leading_eigenvector(edges, members.size, volume, seed + label, space)
        if cuts.eigenvalue[label] > 1:
            _polish(edges, members.size, volume, space, rows, everyone)
            for index in range(members.size):
                cuts.side[members[index]] = space.vector[index] > 0


@inline_kernel
def _scale_to_threshold(edges: EdgeList, size: int, volume: float, space: Workspace) -> bool:
    """Set S so that S·(A − kkᵀ/Σk)·S has an eigenvalue above 1 for each negative one of H. False for a forest."""
    degree, fitted = space.degree, 0.0
    for tie in range(edges.weights.size):
        fitted += np.float64(edges.weights[tie]) * degree[edges.lows[tie]] * degree[edges.highs[tie]]
    unit = dispersion_of(2 * dot(edges.weights, edges.weights, edges.weights.size), 2 * fitted / volume, volume)
    radius_squared = unit * (dot(degree, degree, size) / volume - unit)
    if radius_squared <= unit * unit:
        return False
    for node in range(size):
        space.scale[node] = math.sqrt(math.sqrt(radius_squared) / (radius_squared + unit * (degree[node] - unit)))
    return True


@inline_kernel
def _polish(edges: EdgeList, size: int, volume: float, space: Workspace, rows: Graph, everyone: Bools) -> None:
    """Turn the vector into signs, and flip each node that is tied more to the other side than chance would have it."""
    degree, _, signs, pull, _, _ = space
    for node in range(size):
        signs[node], rows.starts[node + 1] = 1 if signs[node] > 0 else -1, 0
    multiply(edges, size, signs, degree, volume, pull)
    rows.starts[0], shift = 0, 0.0
    mirrored = size > 0  # always; for a literal True, numba would compile the next two kernels a second time
    count_rows(edges, everyone, mirrored, rows.starts[: size + 1])
    fill_rows(edges, everyone, mirrored, rows)
    for _ in range(MOST_SWEEPS):
        flips = 0
        for node in range(size):
            if signs[node] * pull[node] + degree[node] * (degree[node] - signs[node] * shift) / volume < 0:
                signs[node], flips = -signs[node], flips + 1
                shift += 2 * signs[node] * degree[node]
                for tie in row(rows.starts, node):
                    pull[rows.neighbours[tie]] += 2 * signs[node] * rows.weights[tie]
        if not flips:
            break
