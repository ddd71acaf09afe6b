"""Pairs, segments and the scans over them, held against plain references."""

from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtide.core.changes import recall
from graphtide.core.changes.history import Segment, Weighting, compacted
from graphtide.core.changes.rank import difference
from graphtide.core.changes.scan import find_rises
from graphtide.core.changes.series import block_tables, flows
from graphtide.core.graph import NOWHERE
from graphtide.core.pairs import Pairs
from support.graphs import chances, dense, indicator
from support.scenes import examples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NODES = 12


def draw_events(random, count):
    sources = random.integers(0, NODES, count, np.int32)
    targets = (sources + random.integers(1, NODES, count, np.int32)) % NODES
    return sources, targets, random.lognormal(0, 1, count)


def draw_segments(random, count):
    return [Segment.of(Pairs.of(*draw_events(random, 30)), 0.25, count - age, 0) for age in range(count)]


def matrix_of(pairs, values):
    matrix = np.zeros((NODES, NODES))
    np.add.at(matrix, (pairs.sources, pairs.targets), values)
    return matrix + matrix.T


@examples(40)
@given(chances, st.integers(0, 300))
def test_any_events_sum_by_directed_pair_to_the_same_bits_in_any_order(random, count):
    events, order = draw_events(random, count), random.permutation(count)
    pairs, shuffled = Pairs.of(*events), Pairs.of(*(column[order] for column in events))
    assert all(np.array_equal(one, other) for one, other in zip(pairs, shuffled, strict=True))
    assert Counter(zip(*events[:2], strict=True)) == dict(
        zip(zip(pairs.sources, pairs.targets, strict=True), pairs.counts, strict=True)
    )
    assert pairs.amounts.sum() == pytest.approx(events[2].sum())


@examples(30)
@given(chances, st.integers(1, 5), st.sampled_from([1000, 20, 1]), st.booleans())
def test_any_recalled_tie_is_its_concave_sum_since_the_later_onset(random, count, block, has_onsets):
    segments, onsets = draw_segments(random, count), random.integers(0, 1 + has_onsets * (count + 1), NODES, np.int32)
    later = np.maximum.outer(onsets, onsets)
    counts, amounts, exposure = (
        sum(value(each) * (each.first_window >= later) for each in segments)
        for value in (
            lambda each: matrix_of(each.pairs, each.pairs.counts),
            lambda each: matrix_of(each.pairs, each.pairs.amounts),
            lambda each: each.weight,
        )
    )
    rate = counts * sum(each.weight for each in segments) / np.maximum(exposure, 1e-9)
    expected = rate**0.5 * (amounts / np.maximum(counts, 1) / segments[0].typical_amount) ** 0.25
    with patch.object(recall, "BLOCK", block):
        assert dense(recall.recall(segments, onsets, Weighting(0.5, 0.25)), NODES) == pytest.approx(expected, rel=1e-4)


def test_compacting_loses_nothing_and_keeps_the_log_of_the_steps():
    steps, stored = draw_segments(np.random.default_rng(0), 1000), []
    for segment in reversed(steps):
        stored = compacted([segment, *stored])
    assert len(stored) < 50
    assert stored[:4] == steps[:4]
    for column in ("counts", "amounts"):
        kept, given = (
            sum(matrix_of(each.pairs, getattr(each.pairs, column)) for each in side) for side in (stored, steps)
        )
        assert kept == pytest.approx(given)


def test_a_burst_cut_into_steps_is_as_much_evidence_as_in_one():
    one, hundred = (Pairs.of(np.zeros(n, np.int32), np.ones(n, np.int32), np.ones(n)) for n in (1, 100))
    steps = []
    for window in range(100):
        steps.append(Segment.of(one, 0.25, window, 0, steps))
    assert sum(each.weight for each in steps) == pytest.approx(Segment.of(hundred, 0.25, 0, 0).weight, rel=1e-5)


@examples(30)
@given(chances)
def test_any_series_are_sums_over_blocks(random):
    segments, labels = draw_segments(random, 3), random.integers(NOWHERE, 4, NODES, np.int32)
    members = indicator(labels % 5, 5)
    tables = np.array([members.T @ matrix_of(each.pairs, each.evidence) @ members for each in segments])
    volume, inside, between = flows(segments, labels, 4)
    assert block_tables(segments, labels, 4) == pytest.approx(tables)
    assert volume == pytest.approx(tables.sum(axis=2)[:, :4])
    assert inside == pytest.approx(tables[:, range(4), range(4)])
    assert between == pytest.approx(tables[:, [0, 2], [1, 3]])


def rise(shares):
    hits = np.random.default_rng(0).binomial(200, shares).astype(float)[:, None]
    return find_rises(hits, np.full_like(hits, 200), np.array([len(hits)]), 1.0)


def test_a_rise_is_dated_and_a_fall_or_a_level_is_not_believed():
    found = rise([0.4] * 3 + [0.1] * 17)
    assert (found.span, found.before, found.after) == (3, pytest.approx(0.1, abs=0.02), pytest.approx(0.4, abs=0.04))
    assert found.evidence > 100
    assert rise([0.1] * 3 + [0.4] * 17).evidence < 5
    assert rise([0.2] * 20).evidence < 5


def test_a_bursty_series_needs_a_larger_step():
    assert rise([0.4] * 3 + [0.02, 0.3, 0.02, 0.02] * 4).evidence < rise([0.4] * 3 + [0.09] * 16).evidence / 10


def tables_of(*stretches):
    counts = np.random.default_rng(0).poisson([rates for count, rates in stretches for _ in range(count)])
    return (counts + counts.mT).astype(float)


APART = 10 + 300 * np.eye(6)


@pytest.mark.parametrize("merges", [1, 2, 3])
def test_the_rank_of_a_difference_counts_the_merges(merges):
    after = APART.copy()
    for first in range(0, 2 * merges, 2):
        after[first : first + 2, first : first + 2] = 160
    found = difference(tables_of((2, after), (8, APART)), 2, 1.0, 1.0, np.zeros(6, np.bool_))
    assert np.count_nonzero(found.spectrum > found.spectrum[0] / 2) == merges <= found.rank


def test_a_busier_hour_is_no_difference_but_a_block_that_comes_is():
    assert difference(tables_of((2, 5 * APART), (8, APART)), 2, 1.0, 1.0, np.zeros(6, np.bool_)).rank == 0
    before = APART.copy()
    before[0] = before[:, 0] = 0
    assert difference(tables_of((2, APART), (8, before)), 2, 1.0, 1.0, np.arange(6) == 0).rank > 0
