import numpy as np
import pytest

from graphtide.core.generators import block_models, kuramoto
from graphtide.core.generators.papers import MODELS
from graphtide.core.generators.series import ABSENT, blocks


@pytest.mark.parametrize("name", MODELS)
def test_a_series_is_repeatable_and_true_to_its_labels(name):
    series = MODELS[name](3)
    graph, labels = series[len(series) // 3], series.labels[len(series) // 3]
    assert np.array_equal(graph, series[len(series) // 3])
    assert np.allclose(graph, graph.T)
    assert 0 <= graph.min() <= graph.max() <= 1
    together = (labels[:, None] == labels) & (labels >= 0)
    assert graph[together].mean() > graph[~together].mean() + 0.1
    assert series.changes == tuple(1 + np.flatnonzero(np.diff(series.labels, axis=0).any(axis=1)))
    assert not series[0][series.labels[0] == ABSENT].any()


def test_the_long_example_has_the_papers_communities():
    plan = block_models.long_plan()
    assert [np.unique(plan[step][plan[step] >= 0]).size for step in (0, 31, 65, 135)] == [11, 11, 7, 12]
    assert [(plan[step] != ABSENT).sum() for step in (0, 31, 65, 135)] == [900, 1000, 900, 1000]


@pytest.mark.parametrize("sizes", [[16] * 16, [96, 80, 48, 32], [128, 128]])
def test_oscillators_have_exactly_the_papers_ties(sizes):
    labels = blocks(*sizes)
    ties, together = kuramoto._coupling(labels, np.random.default_rng(0)), labels[:, None] == labels
    assert np.array_equal((ties * together).sum(axis=1), np.array(sizes)[labels] * 14 // 16)
    assert ((ties * ~together).sum(axis=1) == 1).all()
