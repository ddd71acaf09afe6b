"""Boundaries: their figures against NumPy and SciPy, and their moves on graphs with a known answer."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaln, rel_entr

from graphtide.core.boundaries import local
from graphtide.core.boundaries.bisection import bisect
from graphtide.core.boundaries.discovery import propose
from graphtide.core.boundaries.evidence import divergence, naming_cost, separation_gain
from graphtide.core.boundaries.merging import mergeable
from graphtide.core.boundaries.pieces import disconnected
from graphtide.core.boundaries.regions import measure, relax, with_fringe
from graphtide.core.graph import NOWHERE, contract
from support.graphs import blocks, chances, dense, evidence_of, indicator, labelled_graphs, sparse
from support.scenes import examples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def together(labels):
    return labels[:, None] == labels


def test_divergence_is_relative_entropy():
    p, q = np.meshgrid(np.linspace(0, 1, 11), np.linspace(0.05, 0.95, 10))
    assert_allclose(np.vectorize(divergence)(p, q), rel_entr(p, q) + rel_entr(1 - p, 1 - q), atol=1e-9)


@pytest.mark.parametrize("among", [1, 10, 1000])
def test_naming_cost_is_close_above_the_log_of_the_binomial_coefficient(among):
    chosen = np.arange(among + 1.0)
    cost = np.vectorize(naming_cost)(chosen, among)
    excess = cost - (gammaln(among + 1) - gammaln(chosen + 1) - gammaln(among - chosen + 1))
    assert ((excess > -1e-6) & (excess <= np.log(among + 1))).all()


def test_separation_gain_is_symmetric_and_falls_to_nothing_at_the_cut_of_chance():
    first, second, cut = np.full(101, 300.0), np.full(101, 150.0), np.arange(101.0)
    gain = np.vectorize(separation_gain)(first, second, cut)
    assert_allclose(gain, np.vectorize(separation_gain)(second, first, cut))
    assert (np.diff(gain) < 0).all()
    assert gain[-1] == pytest.approx(0, abs=1e-9)


@examples(50)
@given(labelled_graphs())
def test_any_regions_figures_are_sums_over_its_block(case):
    matrix, labels, count = case
    evidence, members = evidence_of(matrix), indicator(labels, count)
    regions = measure(evidence, labels, count)
    assert_array_equal(regions.size, members.sum(axis=0))
    assert_allclose(regions.volume, matrix.sum(axis=1) @ members)
    assert_allclose(regions.share, evidence.share @ members)
    assert_allclose(regions.cohesion * regions.volume, np.diag(members.T @ matrix @ members))
    assert_array_equal(regions.ties, np.diag(members.T @ (matrix > 0) @ members) / 2)
    assert_allclose(regions.inside, (matrix @ members * members).sum(axis=1))
    nodes = np.flatnonzero(labels == 0)
    assert_array_equal(dense(evidence.among(nodes).graph), matrix[np.ix_(nodes, nodes)])


@examples(100)
@given(labelled_graphs())
def test_any_region_keeps_exactly_one_largest_connected_piece(case):
    matrix, labels, count = case
    astray = disconnected(sparse(matrix), labels, count)
    assert not astray[labels == NOWHERE].any()
    for label in set(labels.tolist()) - {NOWHERE}:
        nodes = np.flatnonzero(labels == label)
        _, pieces = connected_components(matrix[np.ix_(nodes, nodes)])
        kept = pieces[~astray[nodes]]
        assert len(set(kept)) == 1
        assert kept.size == np.bincount(pieces).max()


@examples(100)
@given(labelled_graphs(), st.booleans())
def test_any_move_is_to_a_region_that_exists_and_the_fringe_only_adds(case, has_rivals):
    matrix, before, count = case
    evidence, labels = evidence_of(matrix), before.copy()
    moves = relax(evidence, measure(evidence, labels, count), labels, before, has_rivals)
    assert moves >= np.count_nonzero(labels != before)
    assert set(labels.tolist()) <= {NOWHERE, *before.tolist()}
    widened = with_fringe(evidence, measure(evidence, labels, count), labels)
    for node in np.flatnonzero(widened != labels):
        assert labels[node] == NOWHERE
        assert matrix[node, labels == widened[node]].any()


def test_relaxing_repairs_a_damaged_partition_and_then_rests():
    matrix, truth = blocks([40, 30, 50], 0.5, 0.02)
    evidence, labels = evidence_of(matrix), truth.copy()
    labels[::7], labels[3::11] = (truth[::7] + 1) % 3, NOWHERE
    assert relax(evidence, measure(evidence, labels, 3), labels, labels.copy(), True) > 0
    assert_array_equal(labels, truth)
    assert relax(evidence, measure(evidence, labels, 3), labels, labels.copy(), True) == 0


@examples(100)
@given(labelled_graphs(), chances)
def test_any_bisection_reports_the_cut_that_it_made(case, random):
    matrix, labels, count = case
    lean = random.random(labels.size) - 0.5
    cuts = bisect(evidence_of(matrix), labels, count, lean)
    assert np.isfinite(lean).all()
    for label in np.flatnonzero(cuts.size.any(axis=1)):
        nodes = np.flatnonzero(labels == label)
        sides, inner = indicator(lean[nodes] > 0, 2), matrix[np.ix_(nodes, nodes)]
        assert cuts.cut[label] == (sides.T @ inner @ sides)[0, 1]
        assert_array_equal(cuts.volume[label], inner.sum(axis=1) @ sides)
        assert_array_equal(cuts.size[label], inner.any(axis=1) @ sides)


@pytest.mark.parametrize("sizes", [(50, 50), (80, 20)])
def test_bisection_finds_a_planted_cut_and_believes_no_other(sizes):
    matrix, truth = blocks([*sizes, 100], 0.4, 0.02)
    lean = np.random.default_rng(0).random(200) - 0.5
    cuts = bisect(evidence_of(matrix), truth // 2, 2, lean)
    assert_array_equal(together(lean[:100] > 0), together(truth[:100]))
    assert (cuts.gain > cuts.cost).tolist() == [True, False]


@examples(50)
@given(labelled_graphs())
def test_any_proposal_coarsens_and_gains_modularity_at_each_level(case):
    matrix = case[0]
    levels, graph = propose(evidence_of(matrix)), nx.from_numpy_array(matrix)
    for (finer, _), (coarser, count) in pairwise(levels):
        assert set(coarser.tolist()) == set(range(count))
        assert (together(finer) <= together(coarser)).all()
        before, after = (
            nx.community.modularity(graph, nx.utils.groups(dict(enumerate(labels.tolist()))).values())
            for labels in (finer, coarser)
        )
        assert after > before


def test_the_coarsest_proposal_is_the_planted_partition():
    matrix, truth = blocks([40, 30, 50, 20], 0.5, 0.02)
    assert_array_equal(together(propose(evidence_of(matrix))[-1][0]), together(truth))


def test_only_the_halves_of_one_block_are_mergeable():
    matrix, labels = blocks([60, 30, 30], 0.5, 0.02)
    labels[:30], evidence = 3, evidence_of(matrix)
    assert mergeable(contract(evidence.graph, labels, 4), measure(evidence, labels, 4), 6.0) == [(0, 3)]


def grow(evidence, seeds, smallest=5, scratch=None):
    found = local.grow(evidence, np.array(seeds, np.int32), smallest, scratch or local.scratch_for(evidence))
    return sorted(found.tolist())


def test_a_seed_grows_into_its_block():
    matrix, truth = blocks([15, 30, 60, 40, 50], 0.6, 0.01)
    evidence = evidence_of(matrix)
    for seed in range(0, truth.size, 13):
        assert grow(evidence, [seed]) == np.flatnonzero(truth == truth[seed]).tolist()


def test_a_seed_in_a_random_graph_grows_into_nothing():
    evidence = evidence_of(blocks([300], 0.05, 0)[0])
    assert not any(grow(evidence, [seed]) for seed in range(20))


@examples(50)
@given(st.lists(st.integers(2, 15), min_size=1, max_size=5), st.sampled_from([0.3, 0.7, 1]), st.integers(0, 99))
def test_any_search_leaves_its_scratch_fit_for_the_next(sizes, inside, seed):
    evidence = evidence_of(blocks(sizes, inside, 0.04, seed)[0])
    shared = local.scratch_for(evidence)
    for node in np.flatnonzero(evidence.strength)[::3]:
        found = grow(evidence, [node], 2, shared)
        assert found == grow(evidence, [node], 2)
        assert len(set(found)) == len(found)
