"""The sparse graph and its projections, against dense algebra."""

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from graphtide.core.edges import contract, rows_of
from graphtide.core.graph import NOWHERE, group, per_node, totals
from support.graphs import dense, edges_of, indicator, labelled_graphs
from support.scenes import examples


@examples(50)
@given(labelled_graphs())
def test_any_contraction_is_the_product_with_the_indicator(case):
    matrix, labels, count = case
    members = indicator(labels, count)
    small, expected = contract(edges_of(matrix), labels, count), members.T @ matrix @ members
    assert_array_equal(dense(small, count), expected * (1 - np.eye(count)))


@examples(50)
@given(labelled_graphs())
def test_any_labels_are_summed_grouped_and_spread(case):
    matrix, labels, count = case
    strength, members = matrix.sum(axis=1), indicator(labels, count)
    assert_array_equal(totals(labels, count), members.sum(axis=0))
    assert_allclose(totals(labels, count, strength), strength @ members)
    groups = group(labels, count)
    for label in range(count):
        assert_array_equal(groups.members(label), np.flatnonzero(labels == label))
    assert_array_equal(per_node(np.arange(count) * 10, labels, 7), np.where(labels == NOWHERE, 7, labels * 10))


@examples(50)
@given(labelled_graphs())
def test_any_nodes_ties_are_their_rows(case):
    matrix, labels, _ = case
    graph, nodes = rows_of(edges_of(matrix), labels == 0), np.flatnonzero(labels == 0)[::-1]
    owner, ties = graph.ties_of(nodes)
    found = np.zeros((nodes.size, len(matrix)))
    np.add.at(found, (owner, graph.neighbours[ties]), graph.weights[ties])
    assert_array_equal(found, matrix[nodes])
    assert graph.weights.size == ties.size
