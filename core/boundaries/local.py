"""The boundary around a seed, which moves by Rigi, Moser, Farhangi and Lui's gradient and curvature.

The field is the share of each node's weight that goes to members, scaled to average 1 inside and 0 outside. A node
belongs where the field and the paper's velocity together say so. The boundary is tied to an anchor, such as the
community that holds the seed, and differs from it only where the evidence suffices.
"""

from typing import NamedTuple

import numpy as np

from graphtide.core.arrays import Bools, Floats, Nodes
from graphtide.core.boundaries.derivatives import LEAST_DIFFERENCE, velocity
from graphtide.core.boundaries.spreading import Local, Sparse
from graphtide.core.communities.network import TINY
from graphtide.core.compiled import no_alloc_kernel
from graphtide.core.graph import NOWHERE, Graph, among, row, united

LEVEL = 0.4  # of the field, at the boundary. Under a half, as a seed's boundary need not share a node with others
VELOCITY = 0.3  # the weight of the paper's velocity beside the field
ANCHOR = 0.15  # of the field, in favour of the anchor's choice
SWEEPS = 2  # at each call; a boundary that is followed goes on from there
SAMPLE = 64  # ties of a node from which its derivatives and its distances are taken


class Boundary(NamedTuple):
    members: Nodes  # in rising order
    inner: float  # the share of the members' weight that stays among them
    outer: float  # the share of the others' weight that goes to them
    pull: Sparse  # each node's weight to members


def measure(local: Local, members: Nodes) -> Boundary:
    network, pull = local.network, local.spread(members, np.ones(members.size))
    volume, inside = float(network.degree[members].sum()), float(pull.at(members).sum())
    return Boundary(members, inside / (volume + TINY), max(volume - inside, 0) / (network.total - volume + TINY), pull)


def evolve(local: Local, start: Nodes, anchor: Nodes, kept: Nodes, barred: Bools, dispersion: float) -> Boundary:
    """Move the boundary from `start`. The `kept` nodes are in it, and otherwise the `barred` ones are not.

    `dispersion` is the weight that counts as one observation, as a share of a node's typical tie.
    """
    boundary = measure(local, start)
    for _ in range(SWEEPS):
        chosen = _sweep(local, boundary, anchor, dispersion)
        members = united(chosen[~barred[chosen]], kept)
        if np.array_equal(members, boundary.members):
            break
        boundary = measure(local, members)
    return boundary


def _sweep(local: Local, boundary: Boundary, anchor: Nodes, dispersion: float) -> Nodes:
    (members, inner, outer, pulls), network = boundary, local.network
    if inner <= outer:
        return anchor
    nodes = united(pulls.nodes, anchor)
    degree, pull, anchored = network.degree[nodes] + TINY, pulls.at(nodes), among(nodes, anchor)
    speed = (pull / degree - outer) / (inner - outer) - LEVEL + np.where(anchored, ANCHOR, -ANCHOR)
    # Against the rate that the anchor implies, a node's ties must be worth the cost of naming it.
    due, unit = degree * np.where(anchored, inner, outer) + TINY, dispersion * network.squares[nodes] / degree
    surprise = pull * np.log(pull / due + TINY) - pull + due
    is_free = (surprise > unit * np.log1p(network.population / members.size)) & (unit > 0)
    if (in_doubt := is_free & (np.abs(speed) < VELOCITY)).any():
        speed[in_doubt] += VELOCITY * velocities(local, boundary, nodes[in_doubt])
    chosen: Nodes = nodes[np.where(is_free, speed > 0, anchored)]
    return chosen


def velocities(local: Local, boundary: Boundary, nodes: Nodes) -> Floats:
    """The paper's velocity at each of the nodes, from the field's slope and bend across the boundary."""
    (pulled, pull), derivatives = boundary.pull, np.empty((nodes.size, 2))
    local.sums[pulled] = pull / local.network.degree[pulled] / (boundary.inner - boundary.outer)
    local.labels[boundary.members] = 0
    _differentiate(local.network.graph, local.network.degree, local.sums, local.labels, nodes, local.marks, derivatives)
    local.sums[pulled], local.labels[boundary.members] = 0, NOWHERE
    return np.array([velocity(slope, bend) for slope, bend in derivatives.tolist()])


@no_alloc_kernel
def _differentiate(
    graph: Graph, degree: Floats, field: Floats, labels: Nodes, nodes: Nodes, mark: Floats, out: Floats
) -> None:
    """`derivatives.node_derivatives` of order 2, solved in closed form, with members at −d and outsiders at +d."""
    starts, neighbours, weights = graph
    for place, node in enumerate(nodes):
        for tie in row(starts, node):
            mark[neighbours[tie]] = weights[tie]
        x2 = x3 = x4 = rise_x = rise_x2 = 0.0
        for tie in range(starts[node], starts[node + 1], 1 + (starts[node + 1] - starts[node]) // SAMPLE):
            other, weight, shared = neighbours[tie], weights[tie], 0.0
            stride = 1 + (starts[other + 1] - starts[other]) // SAMPLE
            for onward in range(starts[other], starts[other + 1], stride):
                shared += stride * min(mark[neighbours[onward]], weights[onward])
            either = degree[node] + degree[other] - 2 * weight - shared
            offset = max(LEAST_DIFFERENCE, 1 - shared / max(either, TINY)) * (1 if labels[other] == NOWHERE else -1)
            rise = field[other] - field[node]
            x2, x3, x4 = x2 + weight * offset**2, x3 + weight * offset**3 / 2, x4 + weight * offset**4 / 4
            rise_x, rise_x2 = rise_x + weight * rise * offset, rise_x2 + weight * rise * offset**2 / 2
        determinant = x2 * x4 - x3 * x3
        if determinant > 1e-9 * x2 * x4:
            out[place, 0] = (rise_x * x4 - rise_x2 * x3) / determinant
            out[place, 1] = (x2 * rise_x2 - x3 * rise_x) / determinant
        else:  # one offset determines only a slope
            out[place, 0], out[place, 1] = rise_x / x2, 0.0
        for tie in row(starts, node):
            mark[neighbours[tie]] = 0
