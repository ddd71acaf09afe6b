"""Snapshots, their history, steps and ranks, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2_contingency

from graphtide.core.changes import history
from graphtide.core.changes.onsets import find_shifts, find_silence
from graphtide.core.changes.rank import strongest_difference, thresholded_rank
from graphtide.core.changes.snapshot import pair_up, tame, temper
from graphtide.core.graph import NOWHERE
from support.graphs import blocks, chances, dense, densities, indicator, labelled_graphs, random_matrix, sparse
from support.scenes import examples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@examples(100)
@given(st.lists(st.floats(min_value=0, exclude_min=True, allow_infinity=False), min_size=1, max_size=30))
def test_any_weights_are_tamed_in_order_around_a_median_of_one(weights):
    tamed = tame(np.sort(weights))
    assert (np.isfinite(tamed) & (tamed > 0)).all()
    assert (np.diff(tamed) >= 0).all()
    assert tamed[tamed.size // 2] == 1


def test_mild_weights_keep_their_ratios_in_any_unit():
    weights = np.array([1.0, 2, 2, 3, 4])
    for unit in (1e-200, 1, 1e200):
        assert_allclose(tame(weights * unit), weights / 2)


@examples(50)
@given(chances, st.integers(2, 20), st.integers(0, 200))
def test_any_events_pair_up_into_their_sums_whatever_their_order(random, nodes, events):
    sources = random.integers(nodes, size=events, dtype=np.int32)
    targets = (sources + random.integers(1, nodes, events, np.int32)) % nodes
    weights, order = tame(random.lognormal(size=events)), random.permutation(events)
    expected = np.zeros((nodes, nodes))
    np.add.at(expected, (sources, targets), weights)
    graph = pair_up(sources, targets, weights, nodes)
    assert_allclose(dense(graph), expected + expected.T, rtol=1e-6)
    assert_array_equal(graph.neighbours, np.nonzero(expected + expected.T)[1])
    for one, other in zip(graph, pair_up(targets[order], sources[order], weights[order], nodes), strict=True):
        assert_array_equal(one, other)


@examples(50)
@given(labelled_graphs(), chances, st.sampled_from([1, 1000]))
def test_any_tempering_is_symmetric_and_lightens_ties_without_losing_one(case, random, scale):
    matrix = case[0] * scale
    graph, shares = temper(sparse(matrix), random.dirichlet(np.full(len(matrix), 0.3)))
    tempered = dense(graph)
    assert_array_equal(tempered, tempered.T)
    assert_array_equal(tempered > 0, matrix > 0)
    assert (tempered <= matrix).all()
    assert shares.sum() == pytest.approx(float(matrix.any()))


def test_tempering_damps_a_burst_and_leaves_the_rest():
    matrix = blocks([200], 0.03, 0)[0]
    usual = matrix.sum(axis=1) / matrix.sum()
    matrix[0, 1:] = matrix[1:, 0] = 1
    tempered = dense(temper(sparse(matrix), usual)[0])
    assert tempered[0].max() < 0.1
    assert_array_equal(tempered[1:, 1:], matrix[1:, 1:])


@st.composite
def pasts(draw):
    """A history, the same as an array of (age, node, node), labels, their number and a span for each node."""
    random, nodes, length = draw(chances), draw(st.integers(1, 15)), draw(st.integers(1, 6))
    windows = np.array([random_matrix(random, nodes, draw(densities)) for _ in range(length)])
    kept, past = random.integers(1, length + 1, nodes, np.int32), history.empty_history()
    for matrix in windows[::-1]:
        past = history.advance(past, sparse(matrix), kept)
    labels, spans = random.integers(NOWHERE, 4, nodes, np.int32), random.integers(0, length + 1, nodes, np.int32)
    return past, within(windows, kept), labels, 4, spans


def within(windows, spans):
    return windows * (np.arange(len(windows))[:, None] < spans)[:, :, None]


@examples(50)
@given(pasts())
def test_any_history_recalls_the_root_of_each_nodes_recent_sum(case):
    past, windows, _, _, spans = case
    evidence = history.recall(past, spans, np.arange(len(windows) + 1.0), spans.size)
    expected = np.sqrt(within(windows, spans).sum(axis=0))
    assert_allclose(dense(evidence.graph), expected, rtol=1e-6)
    assert_allclose(evidence.strength, expected.sum(axis=1), rtol=1e-6)
    assert (evidence.dispersion > 0).all()


@examples(50)
@given(pasts())
def test_any_survey_and_cross_table_are_block_sums_by_age(case):
    past, windows, labels, count, spans = case
    members, recent, groups = indicator(labels, count), within(windows, spans), np.arange(count)
    tables = members.T @ recent @ members
    series = history.survey(past, labels, count, spans, len(windows))
    assert_array_equal(series.inside.T, tables[:, groups, groups])
    assert_array_equal(series.across.T, tables[:, groups, groups ^ 1])
    assert_array_equal(series.total.T, recent.sum(axis=2) @ members)
    assert_array_equal(series.squares.T, (recent**2).sum(axis=2) @ members)
    cells, everyone = indicator(labels + 1, count + 1), np.arange(labels.size, dtype=np.int32)
    table = history.cross_table(past, labels + 1, count + 1, len(windows), everyone)
    assert_array_equal(table, cells.T @ windows @ cells)


@examples(50)
@given(pasts())
def test_any_history_is_the_same_without_its_idle_nodes(case):
    past, windows, *_ = case
    whole = windows.sum(axis=0)
    wanted = (whole + whole.T).any(axis=0)
    smaller = history.renumber(past, np.where(wanted, wanted.cumsum() - 1, NOWHERE).astype(np.int32))
    assert_array_equal(dense(smaller), whole[np.ix_(wanted, wanted)])


@examples(30)
@given(chances, st.integers(2, 8))
def test_any_step_is_the_one_with_the_largest_likelihood_ratio(random, length):
    hits, misses = random.integers(1, 30, (2, length)).astype(float)
    tables = [[[side[:span].sum(), side[span:].sum()] for side in (hits, misses)] for span in range(1, length)]
    gains = [chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic / 2 for table in tables]
    shifts = find_shifts(hits[None], (hits + misses)[None])
    assert shifts.gain[0] == pytest.approx(max(gains), abs=1e-9)
    if max(gains) > 1e-9:
        span = shifts.span[0]
        assert gains[span - 1] == pytest.approx(max(gains))
        assert shifts.after[0] == pytest.approx(hits[:span].sum() / (hits + misses)[:span].sum())
        assert shifts.before[0] == pytest.approx(hits[span:].sum() / (hits + misses)[span:].sum())


def test_a_silence_is_measured_against_the_traffic_that_went_on():
    traffic = np.array([50.0, 50, 50, 100, 100, 100])
    assert find_silence(np.array([0.0, 0, 0, 10, 10, 10]), traffic) == (3, 0, pytest.approx(15))
    assert find_silence(traffic / 10, traffic)[2] == 0


def rates(labels):
    return np.where(np.equal.outer(labels, labels), 400.0, 20.0)


@pytest.mark.parametrize("labels", [[0], [0, 1, 2, 3, 4, 5], [0, 0, 1, 2, 3, 4], [0, 0, 1, 1, 2, 2], [0, 0, 0, 0]])
def test_the_thresholded_rank_of_a_block_table_is_its_rank_in_any_unit(labels):
    table = rates(labels)
    assert thresholded_rank(table) == thresholded_rank(table * 1e6) == np.linalg.matrix_rank(table)


def difference(expected):
    counts = np.random.default_rng(0).poisson(np.array(expected) / 2).astype(float)
    return strongest_difference(counts + counts.swapaxes(1, 2), range(1, 5), 1.0, 0.8, np.zeros(6, np.bool_))


@pytest.mark.parametrize("span", [1, 2, 4])
def test_a_difference_is_dated_and_laid_at_the_blocks_that_changed(span):
    found = difference([rates([0, 0, 1, 2, 3, 4])] * span + [rates(range(6))] * (10 - span))
    assert found.span == span
    assert found.rank >= 1
    assert np.abs(found.scores).argmax() == 1
    singular = np.linalg.svd(found.scores, compute_uv=False)
    assert_allclose(found.spectrum / found.spectrum[0], singular / singular[0], atol=1e-9)


@pytest.mark.parametrize("activity", [[1] * 6, [5] * 6, [0.2] * 6, [2, 1, 1, 1, 0.5, 1]])
def test_busier_or_quieter_groups_make_no_difference(activity):
    usual = rates(range(6))
    assert difference([usual * np.outer(activity, activity)] * 3 + [usual] * 7).rank == 0
