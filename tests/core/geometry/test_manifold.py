import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyriemann.geometry import distance, geodesic, mean
from scipy.sparse import csr_array, eye_array

from graphtide.core.errors import InputError
from graphtide.core.generators.block_models import merge_and_split
from graphtide.core.geometry import affine_invariant, bounds, graphs, linear, log_euclidean, measures, series, spectral
from graphtide.core.geometry.matrices import exponential, logarithm

seeded = settings(max_examples=15, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32)
CURVED = [affine_invariant, log_euclidean]
ALL = [*CURVED, linear]


def random_graphs(seed, count=2, nodes=8, density=1.0):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.lognormal(size=(count, nodes, nodes)) * (rng.random((count, nodes, nodes)) < density), 1)
    return weights + weights.mT


def random_points(seed, count=2):
    return graphs.to_point(random_graphs(seed, count))


@pytest.mark.parametrize(("ours", "name"), list(zip(ALL, ["riemann", "logeuclid", "euclid"], strict=True)))
@seeded
@given(seeds)
def test_agreement_with_pyriemann(ours, name, seed):
    points, weights = random_points(seed, 5), np.arange(1.0, 6)
    assert ours.distance(*points[:2]) == pytest.approx(getattr(distance, f"distance_{name}")(*points[:2]), rel=1e-8)
    for mine, theirs in [
        (ours.geodesic(*points[:2], np.array([0.3]))[0], getattr(geodesic, f"geodesic_{name}")(*points[:2], 0.3)),
        (ours.mean(points, weights), getattr(mean, f"mean_{name}")(points, sample_weight=weights)),
    ]:
        assert np.linalg.norm(mine - theirs) <= 1e-8 * np.linalg.norm(theirs)


@pytest.mark.parametrize("geometry", ALL)
@seeded
@given(seeds)
def test_laws_of_distance_and_geodesic(geometry, seed):
    a, b, c = random_points(seed, 3)
    length = geometry.distance(a, b)
    assert geometry.distance(b, a) == pytest.approx(length)
    assert length <= geometry.distance(a, c) + geometry.distance(c, b)
    times = np.array([0, 0.25, 0.5, 1, 2])
    path = geometry.geodesic(a, b, times)
    assert [geometry.distance(a, point) for point in path] == pytest.approx(times * length, abs=1e-9)
    assert path[3] == pytest.approx(b)
    assert path[2] == pytest.approx(geometry.mean(np.array([a, b])), abs=1e-7)


@seeded
@given(seeds)
def test_affine_invariance(seed):
    points, change = random_points(seed), np.random.default_rng(seed).normal(size=(7, 7)) + 4 * np.eye(7)
    assert affine_invariant.distance(*change @ points @ change.T) == pytest.approx(affine_invariant.distance(*points))


@seeded
@given(seeds)
def test_the_karcher_mean_converges_for_disconnected_graphs(seed):
    points = graphs.to_point(random_graphs(seed, 5, density=0.15))
    root = exponential(-logarithm(affine_invariant.mean(points)) / 2)
    assert np.linalg.norm(logarithm(root @ points @ root).mean(axis=0)) < 1e-4


@pytest.mark.parametrize("geometry", ALL)
def test_regression_recovers_a_geodesic_and_is_a_minimum(geometry):
    times, (a, b) = np.linspace(0, 1, 6), random_points(0)
    exact = geometry.geodesic(a, b, times)
    later = np.array([1.5])
    assert geometry.regress(exact, times)(later) == pytest.approx(geometry.geodesic(a, b, later), abs=1e-4)

    noisy, weights = exact + 0.3 * random_points(1, 6), np.arange(1.0, 7)
    ends = geometry.regress(noisy, times, weights)(times[[0, -1]])

    def misfit(ends):
        return weights @ np.square(list(map(geometry.distance, geometry.geodesic(*ends, times), noisy)))

    for seed in range(10):
        nudge = 1e-3 * random_graphs(seed, nodes=7)
        assert misfit(ends) < min(misfit(ends + nudge), misfit(ends - nudge))
    with pytest.raises(InputError, match="two different times"):
        geometry.regress(noisy, 0 * times)


@seeded
@given(seeds)
def test_a_point_keeps_its_graph_and_the_bias_is_a_faint_tie_between_all(seed):
    graph = random_graphs(seed, density=0.3)[0]
    assert graphs.to_graph(graphs.to_point(graph)) == pytest.approx(graph, abs=1e-12)
    assert graphs.to_point(csr_array(graph), 0.4) == pytest.approx(graphs.to_point(graph + 0.4 / 8, 0), abs=1e-12)


@pytest.mark.parametrize("geometry", ALL)
def test_log_connectivity_is_linear_on_geodesics_and_concave_on_the_line(geometry):
    path = series.interpolate(random_graphs(0), np.arange(2), np.linspace(0, 1, 9), geometry, bias=0)
    bends = np.diff([measures.log_connectivity(graph) for graph in path], 2)
    assert (bends < -1e-3).all() if geometry is linear else np.abs(bends).max() < 1e-10


def test_measures():
    graph = nx.petersen_graph()
    assert np.exp(measures.log_connectivity(nx.to_numpy_array(graph))) == pytest.approx(10 * 2000)
    assert measures.energy(nx.to_numpy_array(graph)) == pytest.approx(16)
    assert measures.log_connectivity(np.kron(np.eye(2), np.ones((3, 3)))) == -np.inf
    first, second = np.random.default_rng(0).integers(0, 3, (2, 20))
    agree = (first[:, None] == first) == (second[:, None] == second)
    assert measures.rand_index(first, second) == pytest.approx(agree[np.triu_indices(20, 1)].mean())


@pytest.mark.parametrize(("level", "middle"), [(0.25, np.maximum), (0.75, np.minimum)])
def test_the_thresholded_line_has_three_phases(level, middle):
    ends = graphs.threshold(random_graphs(0, density=0.5), 0)
    path = graphs.threshold(
        series.interpolate(ends, np.arange(2), np.linspace(0.05, 0.95, 10)[[0, 1, 3, 6, 8, 9]], linear), level
    )
    assert np.array_equal(path, np.repeat([ends[0], middle(*ends), ends[1]], 2, axis=0))


@pytest.mark.parametrize("geometry", ALL)
def test_the_mean_of_a_merge_and_split_has_two_communities(geometry):
    made = merge_and_split(size=50, inside=0.3)
    average = series.mean_graph(np.array(list(made)), geometry)
    assert measures.rand_index(measures.louvain(average), made.labels[0]) == 1
    assert measures.rand_index(spectral.peaks(spectral.embedding(average, 1)).labels, made.labels[0]) == 1


def test_the_hessian_turns_singular_where_two_peaks_merge():
    cloud = np.random.default_rng(0).normal(0, 0.01, (20, 2))
    margins = {}
    for apart in (3.0, 1.02, 0.98, 0.3):
        nodes = np.concatenate([cloud + np.array([apart, 0]), -cloud - np.array([apart, 0])])
        found = spectral.peaks(nodes, width=1.0)
        assert len(found.places) == (2 if apart > 1 else 1)
        margins[apart] = spectral.bifurcation_margin(nodes, found.places[0], width=1.0)
    assert 0 < max(margins[1.02], margins[0.98]) < 0.1 < 0.9 < min(margins[3.0], margins[0.3])


def test_the_hessian_is_the_densitys():
    nodes, step = np.random.default_rng(0).normal(size=(9, 2)), 1e-4 * np.array([0.6, 0.8])
    along = spectral.density(nodes, np.array([-step, 0 * step, step]), 0.7)
    assert step @ spectral.hessian(nodes, np.zeros(2), 0.7) @ step == pytest.approx(
        np.diff(along, 2)[0], rel=1e-4, abs=0
    )


def test_the_embedding_of_a_disconnected_graph_tells_its_components():
    nodes = spectral.embedding(np.kron(np.eye(2), np.ones((4, 4))), 1).ravel()
    assert nodes * np.sign(nodes[0]) == pytest.approx(np.repeat([1, -1], 4) / np.sqrt(8))


@pytest.mark.parametrize("geometry", CURVED)
def test_the_error_bounds_hold(geometry):
    (a, b), times = random_points(0), np.linspace(0, 1.5, 61)
    truth = linear.geodesic(a, a + b, times)
    path = geometry.geodesic(truth[0], truth[40], times)
    error, slope, bend = bounds.error_derivatives(truth, path, times[1], geometry)
    assert 0 < error[:41].max() <= bounds.interpolation_bound(np.abs(bend[:41]).max())
    assert (error[41:] <= bounds.extrapolation_bound(slope[40], np.abs(bend[40:]).max(), times[41:] - 1)).all()


def test_projection_keeps_the_laplacian_and_takes_any_sparse_graph():
    graph, labels = random_graphs(0)[0], np.array([0, 0, 1, 1, 1, 2, 2, 2])
    members = np.eye(3)[labels]
    for form in (graph, csr_array(graph)):
        assert graphs.laplacian(graphs.project(form, labels)) == pytest.approx(
            members.T @ graphs.laplacian(graph) @ members
        )
    assert graphs.project(eye_array(10**5), np.arange(10**5) % 3 - 1).tolist() == [[33333, 0], [0, 33333]]


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (eye_array(10**6), r"limit of 5,000.*graphtide run"),
        (np.triu(np.ones((3, 3))), "not symmetric"),
        (np.full((2, 2), np.nan), "NaN"),
        (np.ones((2, 3)), "square"),
        (np.ones((1, 1)), "two nodes"),
    ],
)
def test_unusable_graphs_are_refused(graph, cause):
    with pytest.raises(InputError, match=cause):
        graphs.to_point(graph)


@pytest.mark.parametrize("geometry", CURVED)
def test_a_singular_point_is_refused(geometry):
    for pair in ([np.eye(2), np.diag([1.0, 0])], [np.diag([1.0, 0]), np.eye(2)]):
        with pytest.raises(InputError, match="bias"):
            geometry.distance(*pair)
