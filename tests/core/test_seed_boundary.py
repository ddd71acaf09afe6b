"""The boundary around a seed, and its velocity."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from graphtide.core.boundaries import diffusion, local
from graphtide.core.boundaries.derivatives import node_derivatives
from graphtide.core.boundaries.spreading import Local
from support.graphs import network_of

FIRST = np.arange(20, dtype=np.int32)


def local_of(matrix):
    return Local.of(network_of(matrix))


def two_groups(seed, inside=0.6, between=0.1):
    random, side = np.random.default_rng(seed), np.arange(60) < 20
    upper = np.triu(random.random((60, 60)) < np.where(side[:, None] == side, inside, between), 1)
    return (upper + upper.T).astype(float)


def evolved(network, start, anchor):
    return local.evolve(network, start, anchor, FIRST[:1], np.zeros(60, np.bool_), dispersion=0.1).members.tolist()


def test_the_velocity_is_the_curvature_less_the_gradient_of_the_papers_derivatives():
    matrix = two_groups(0)
    network = local_of(matrix)
    boundary = local.measure(network, FIRST)
    field = matrix[:, :20].mean(axis=1) * 20 / matrix.sum(axis=1) / (boundary.inner - boundary.outer)
    slope, bend = np.array(
        [node_derivatives(csr_array(matrix), field, node, 2, np.arange(60) < 20) for node in range(60)]
    ).T
    wanted = -bend / (1 + slope**2) ** 2.5 - 0.1 * np.arctan(np.abs(slope))
    assert local.velocities(network, boundary, np.arange(60, dtype=np.int32)) == pytest.approx(wanted, abs=1e-6)


def test_the_velocity_settles_the_nodes_that_the_field_leaves_in_doubt(monkeypatch):
    networks = [local_of(two_groups(seed, 0.4, 0.15)) for seed in range(20)]
    sizes = []
    for velocity in (-1.0, 1.0):
        monkeypatch.setattr(local, "velocity", lambda slope, bend, value=velocity: value)
        sizes.append(sum(len(evolved(network, FIRST, FIRST)) for network in networks))
    assert sizes[0] < sizes[1]


def test_a_boundary_leaves_its_anchor_where_the_ties_say_so():
    anchor = np.array([*range(17), 40, 50], np.int32)
    assert evolved(local_of(two_groups(1, 0.8, 0.03)), anchor, anchor) == FIRST.tolist()


def test_a_cold_start_finds_the_seeds_group():
    network = local_of(two_groups(2, 0.7, 0.02))
    members = diffusion.first_boundary(network, FIRST[:1], diffusion.closeness(network, FIRST[:1]), 5)
    assert members.tolist() == FIRST.tolist()
    assert diffusion.confidence(network, members) > 0.9 > 0.1 > diffusion.confidence(network, 3 * FIRST)


def test_every_use_leaves_the_shared_arrays_as_it_found_them():
    shared = local_of(two_groups(3, 0.4, 0.15))
    diffusion.first_boundary(shared, FIRST[:1], diffusion.closeness(shared, FIRST[:1]), 5)
    diffusion.confidence(shared, FIRST)
    local.velocities(shared, local.measure(shared, FIRST), FIRST)
    assert not (shared.sums.any() or shared.marks.any() or (shared.labels + 1).any())
