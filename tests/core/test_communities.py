"""The block model and its searches, held against dense references and planted partitions."""

import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from scipy.special import rel_entr

from graphtide.core.communities.louvain import Louvain
from graphtide.core.communities.model import dispersion_of, divergence, fit
from graphtide.core.communities.moves import Inertia
from graphtide.core.communities.rank import find_cuts
from graphtide.core.communities.refinement import refine
from graphtide.core.communities.restart import adopt_better, from_nothing
from graphtide.core.communities.survey import Criteria, Survey
from graphtide.core.graph import NOWHERE
from support.graphs import blocks, indicator, labelled_graphs, network_of
from support.scenes import examples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def survey_of(matrix, labels=None, resolution=1.5):
    labels = np.full(len(matrix), NOWHERE) if labels is None else labels
    return Survey(network_of(matrix), labels.astype(np.int32), Criteria(resolution, 5, 3.0), seed=0)


def sets(labels):
    return {frozenset(np.flatnonzero(labels == label)) for label in set(labels) - {NOWHERE}}


def test_divergence_is_relative_entropy():
    assert divergence(0.7, 0.2) == pytest.approx(rel_entr([0.7, 0.3], [0.2, 0.8]).sum())


@examples(60)
@given(labelled_graphs())
def test_any_fit_has_the_sums_of_its_blocks(case):
    matrix, labels, count = case
    found, members, degree = (
        fit(network_of(matrix), labels, count),
        indicator(labels, count),
        matrix.sum(axis=1),
    )
    chance = np.outer(degree, degree) * (1 - np.eye(len(matrix))) / max(degree.sum(), 1)
    assert found.volume == pytest.approx(degree @ members)
    assert found.inside == pytest.approx(np.diag(members.T @ matrix @ members))
    assert found.chance == pytest.approx(np.diag(members.T @ chance @ members))
    assert found.between == pytest.approx(matrix.sum() - found.inside.sum(), abs=1e-6)
    assert found.between_chance == pytest.approx(chance.sum() - found.chance.sum(), abs=1e-6)
    assert (found.gain >= 0).all()
    assert ((found.confidence >= 0) & (found.confidence < 1)).all()


@examples(40)
@given(labelled_graphs())
def test_any_fit_has_the_dispersion_of_its_rows_and_the_same_among_its_members_alone(case):
    matrix, labels, count = case
    network, degree, is_member = network_of(matrix), matrix.sum(axis=1), labels == 0
    whole, alone = fit(network, labels, count), network.among(np.flatnonzero(is_member).astype(np.int32))
    assert np.ravel(fit(alone, labels[is_member], 1)[:8]) == pytest.approx([column[0] for column in whole[:8]])
    assert whole.ties[0] == np.count_nonzero(matrix[is_member][:, is_member]) / 2
    if whole.volume[0]:
        chance = (np.outer(degree, degree) * (1 - np.eye(len(matrix))))[is_member]
        rows, loopless = matrix[is_member], 1 - degree @ degree / degree.sum() ** 2
        inside, fitted = chance[:, is_member].sum(), 0.0
        for side, due in ((is_member, inside), (~is_member, rows.sum() * degree.sum() * loopless - inside)):
            fitted += (rows * chance)[:, side].sum() * rows[:, side].sum() / max(due, 1e-9)
        assert whole.dispersion[0] == pytest.approx(dispersion_of((rows**2).sum(), fitted, rows.sum()))


def test_dispersion_is_one_for_counts_and_follows_their_unit():
    upper = np.triu(np.random.default_rng(0).poisson(2.0, (200, 200)), 1).astype(float)
    plain, tenfold = (survey_of(unit * (upper + upper.T), np.arange(200) % 2).model for unit in (1, 10))
    assert plain.dispersion == pytest.approx(1, abs=0.05)
    assert tenfold.dispersion == pytest.approx(10 * plain.dispersion)


@pytest.mark.parametrize("few", [1, 1000], ids=["rows for those in doubt", "all rows"])
def test_relaxing_repairs_a_damaged_partition(few, monkeypatch):
    monkeypatch.setattr("graphtide.core.communities.survey.MANY_TIES", 0)
    monkeypatch.setattr("graphtide.core.communities.survey.FEW", few)
    matrix, truth = blocks([40] * 4, 0.4, 0.02)
    damaged = np.where(np.arange(160) % 5 == 0, (truth + 1) % 4, truth)
    survey = survey_of(matrix, damaged)
    assert np.array_equal(survey.relaxed(np.ones(160, np.bool_), Inertia()), truth)


def test_louvain_finds_planted_blocks_among_the_nodes_that_it_is_given():
    matrix, truth = blocks([30] * 4, 0.5, 0.01)
    found = Louvain(network_of(matrix), truth > 0).groups(1.0)
    assert sets(found) == sets(np.where(truth > 0, truth, NOWHERE))


def test_louvain_keeps_only_the_levels_that_a_new_resolution_would_make_too():
    ring = nx.to_numpy_array(nx.ring_of_cliques(300, 5))
    louvain, cliques = Louvain(network_of(ring), np.ones(1500, np.bool_)), sets(np.arange(1500) // 5)
    assert len(sets(louvain.groups(1.0))) < 150
    assert sets(louvain.groups(20.0)) == cliques


def test_a_survey_stands_for_another_only_while_every_community_is_nearly_the_same():
    matrix, truth = blocks([100, 100, 20], 0.4, 0.02)
    survey, nodes = survey_of(matrix, truth), np.arange(220)
    assert survey.stands_for(survey.of(np.where(nodes < 3, np.int32(1), truth)))
    assert not survey.stands_for(survey.of(np.where(nodes < 3, np.int32(2), truth)))


def test_a_polished_cut_has_no_node_that_would_rather_change_sides():
    matrix, _ = blocks([80, 80], 0.1, 0.03)
    signs, degree = 2.0 * survey_of(matrix, np.zeros(160)).halves.labels - 1, matrix.sum(axis=1)
    surplus = (matrix - np.outer(degree, degree) / degree.sum()) * (1 - np.eye(160))
    assert abs(signs.sum()) < 40 and (signs * (surplus @ signs) > -1e-4).all()


@pytest.mark.parametrize("sizes", [[20, 20], [12, 40], [150, 150]])
def test_the_eigenvalue_is_that_of_the_bethe_hessian_and_its_cut_the_planted_one(sizes):
    matrix, truth = blocks(sizes, 8 / min(sizes), 0.3 / max(sizes))
    whole = survey_of(matrix, np.zeros(len(matrix)))
    cuts = find_cuts(whole.network, whole.labels, whole.model, 5, seed=0)
    degree = matrix.sum(axis=1)
    expected = np.outer(degree, degree) / degree.sum()
    unit = (matrix * (matrix - expected)).sum() / matrix.sum()
    radius = math.sqrt(unit * (degree @ degree / degree.sum() - unit))
    scale = np.sqrt(radius / (radius**2 - unit**2 + unit * degree))
    assert cuts.eigenvalue[0] == pytest.approx(
        np.linalg.eigvalsh(scale[:, None] * (matrix - expected) * scale)[-1], 1e-3
    )
    assert cuts.eigenvalue[0] > 1
    assert sets(cuts.side.astype(int)) == sets(truth)


@pytest.mark.parametrize("density", [0.03, 0.1, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_a_random_graph_has_no_cut_and_no_community(density, seed):
    matrix, one = blocks([120], density, 0, seed)
    assert not survey_of(matrix, one).halves.is_real.any()
    assert sets(from_nothing(survey_of(matrix))) == set()


def test_closeness_is_near_one_for_the_halves_of_a_block_and_near_nothing_for_two_blocks():
    matrix, truth = blocks([60, 30, 30], 0.5, 0.05)
    pairs = survey_of(matrix, np.where(np.arange(120) < 30, 3, truth)).neighbours
    closeness = dict(zip(zip(pairs.first, pairs.second, strict=True), pairs.closeness, strict=True))
    assert closeness.pop((0, 3)) == pytest.approx(1, abs=0.1)
    assert all(abs(value) < 0.1 for value in closeness.values())


@pytest.mark.parametrize("start", ["nothing", "lumped", "shattered"])
def test_refining_reaches_the_planted_partition(start):
    matrix, truth = blocks([20, 40, 60, 80], 0.4, 0.01)
    labels = {"nothing": None, "lumped": truth // 2, "shattered": 2 * truth + np.arange(200) % 2}[start]
    assert sets(refine(survey_of(matrix, labels), np.zeros(200, np.bool_)).labels) == sets(truth)


def test_a_star_is_no_community():
    matrix = nx.to_numpy_array(nx.disjoint_union_all([nx.star_graph(30)] * 6))
    assert sets(from_nothing(survey_of(matrix))) == set()


def test_a_rival_is_adopted_only_where_it_is_better():
    matrix, truth = blocks([30] * 4, 0.5, 0.01)
    mixed_up = np.where(truth < 2, np.arange(120) % 2, truth)
    rival = np.where(truth < 2, truth, 2 + np.arange(120) % 2).astype(np.int32)
    labels, adopted = adopt_better(survey_of(matrix, mixed_up), rival, np.ones(120, np.bool_))
    assert sets(labels) == sets(truth)
    assert np.array_equal(adopted, truth < 2)
