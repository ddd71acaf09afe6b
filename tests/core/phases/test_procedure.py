import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import eye_array

from benchmarks.papers.results import misplaced
from benchmarks.papers.textbook import asalm
from graphtide.core.errors import InputError
from graphtide.core.generators.block_models import block_model, factor_model, weighted_block_model
from graphtide.core.generators.papers import MODELS
from graphtide.core.generators.series import ABSENT, blocks, relabel, split_off
from graphtide.core.phases.analysis import analyze
from graphtide.core.phases.decomposition import decompose, low_rank_part
from graphtide.core.phases.low_rank import average, eigenpairs, squared_distance
from graphtide.core.phases.polarization import relative_polarization
from graphtide.core.phases.tuning import inconsistency

seeded = settings(max_examples=8, deadline=None, derandomize=True)
MAKERS = [factor_model, block_model, weighted_block_model]
FOUR = blocks(60, 50, 40, 40, outliers=20)


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("alpha", [0.06, 0.3])
def test_the_partial_solver_matches_a_full_svd_from_any_start(make, alpha):
    series = make({0: blocks(50, 40, 30), 1: blocks(20, 100)}, steps=2)
    exact, rank = asalm(series[0], alpha, beta=0.1, tolerance=1e-12)
    for start in (None, low_rank_part(series[1], alpha)):
        part = low_rank_part(series[0], alpha, start=start)
        assert np.linalg.norm(part.dense() - exact) < 0.003 * np.linalg.norm(exact)
        assert part.rank == rank


def test_a_rank_far_above_the_first_guess_is_found():
    assert low_rank_part(np.kron(np.eye(30), np.ones((10, 10))), alpha=1, gamma=1).rank == 30


@seeded
@given(st.integers(0, 2**32))
def test_the_parts_add_up_and_are_optimal(seed):
    graph = weighted_block_model({0: blocks(40, 40)}, 1, seed)[0]
    low, sparse, noise = decompose(graph, alpha=0.1)
    assert low.dense() + sparse + noise == pytest.approx(graph)
    # 2αE has to be a subgradient of the nuclear norm at L.
    assert np.linalg.norm(0.2 * noise, 2) < 1.005
    assert 0.2 * noise @ low.vectors == pytest.approx(low.vectors * np.sign(low.values), abs=0.002)


@seeded
@given(st.integers(0, 2**32), st.sampled_from([2.0, 11.0]))
def test_arithmetic_on_eigenpairs(seed, level):
    draws = np.random.default_rng(seed).normal(size=(2, 30, 30))
    one, two = (eigenpairs(draw + draw.T).above(level) for draw in draws)
    assert average([one, two]).dense() == pytest.approx((one.dense() + two.dense()) / 2, abs=1e-4)
    distance = np.linalg.norm(one.dense() - two.dense())
    assert squared_distance(one, two) == pytest.approx(distance**2)
    assert inconsistency(one, two) == pytest.approx(distance / np.linalg.norm(one.dense() + 1))


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_merge_and_a_split_are_dated_and_the_cores_recovered(make, seed):
    merged = relabel(FOUR, {3: 2})
    series = make({0: FOUR, 9: merged, 17: split_off(merged, 0, 30)}, 26, seed)
    found = analyze(series)
    assert found.changes == [(9, 9), (17, 17)]
    for phase in found.phases:
        truth = series.labels[phase.steps[0]]
        assert misplaced(truth, phase.cores) == 0
        assert (phase.cores[truth < 0] == -1).all()
        assert (phase.second_level == -1).all()


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("seed", [0, 1])
def test_an_unchanging_series_has_no_change(make, seed):
    assert analyze(make({0: FOUR}, 40, seed)).changes == []


def test_a_change_that_keeps_the_rank_is_found_on_the_edge_of_a_window():
    assert analyze(weighted_block_model({0: FOUR, 15: np.roll(FOUR, 20)}, 25)).changes == [(15, 15)]


def test_a_slow_fade_is_one_change():
    before, after = (weighted_block_model({0: labels}, 50) for labels in (FOUR, relabel(FOUR, {1: 0})))
    shares = np.clip((np.arange(50) - 19) / 12, 0, 1)
    (change,) = analyze([(1 - share) * before[t] + share * after[t] for t, share in enumerate(shares)]).changes
    assert 20 <= change.first <= change.last <= 31


def test_one_odd_snapshot_is_no_change():
    assert analyze(weighted_block_model({0: FOUR, 12: np.roll(FOUR, 25), 13: FOUR}, 25)).changes == []


def test_absent_nodes_are_in_no_core_and_leave_polarization_alone():
    series = weighted_block_model({0: blocks(50, 50, absent=40)}, 6)
    (phase,) = analyze(series).phases
    assert phase.cores.tolist() == relabel(series.labels[0], {ABSENT: -1}).tolist()
    assert phase.polarization[0] == pytest.approx(relative_polarization(series[0][:100, :100], blocks(50, 50)))
    assert np.isnan(phase.variation[:, 100:]).all()


def test_both_levels_of_nested_oscillators():
    series = MODELS["kuramoto-nested"](1)
    last = analyze([series[step] for step in range(0, 100, 3)]).phases[-1]
    assert misplaced(series.labels[0] // 4, last.cores) == misplaced(series.labels[0], last.second_level) == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("steps", [1, 2, 9])
@pytest.mark.parametrize("graph", [np.zeros((5, 5)), np.ones((1, 1)), np.ones((2, 2)), np.ones((30, 30)), np.eye(30)])
def test_series_without_structure_have_one_phase_and_no_core(graph, steps):
    (phase,) = analyze([graph] * steps).phases
    assert (phase.cores == -1).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([[eye_array(10**6)]], "limit of 5,000"),
        ([[]], "no snapshots"),
        ([[np.eye(3), np.eye(4)]], "differ in size"),
        ([[np.eye(3)], 0.0], "above 0"),
        ([[np.eye(3)], None, np.nan], "above 0"),
    ],
)
def test_unusable_series_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        analyze(*arguments)
