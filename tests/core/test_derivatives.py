import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from graphtide.core.boundaries import derivatives as calculus
from graphtide.core.errors import InputError

seeded = settings(max_examples=40, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32)


def neighbourhood(seed):
    """Offsets, weights, and two positive functions with the centre's value first."""
    rng = np.random.default_rng(seed)
    count = rng.integers(3, 12)
    return rng.uniform(0.1, 1, count), rng.uniform(0.5, 2, count), *rng.uniform(1, 3, (2, count + 1))


@seeded
@given(seeds, st.integers(1, 7))
def test_polynomials_are_differentiated_exactly(seed, order):
    truth, offsets = np.random.default_rng(seed).normal(size=order), np.linspace(-1, 1, 10)
    rises = sum(truth[k] * offsets ** (k + 1) / math.factorial(k + 1) for k in range(order))
    assert calculus.derivatives(offsets, rises, order) == pytest.approx(truth, abs=1e-7)


@seeded
@given(seeds, st.integers(1, 3))
def test_truncation_error_bounds_the_real_error(seed, order):
    offsets, weights, _, _ = neighbourhood(seed)
    error = np.abs(calculus.derivatives(offsets, np.expm1(offsets), order, weights) - 1)
    bound = calculus.truncation_error(offsets, order, math.e, weights)
    assert (error <= bound).all()
    assert np.isfinite(bound).all()


@seeded
@given(seeds)
def test_sum_product_and_quotient_rules(seed):
    """Equations 55, 59 and 62: G at the neighbours stays inside the stencil."""
    offsets, weights, f, g = neighbourhood(seed)

    def slope(rises):
        return calculus.derivatives(offsets, rises, 2, weights)[0]

    def rise(function):
        return function[1:] - function[0]

    assert slope(rise(f + g)) == pytest.approx(slope(rise(f)) + slope(rise(g)))
    assert slope(rise(f - g)) == pytest.approx(slope(rise(f)) - slope(rise(g)))
    assert slope(rise(f * g)) == pytest.approx(slope(g[1:] * rise(f)) + f[0] * slope(rise(g)))
    assert slope(rise(f / g)) == pytest.approx(slope(rise(f) / g[1:]) - f[0] / g[0] * slope(rise(g) / g[1:]))


@seeded
@given(seeds)
def test_rules_for_one_neighbour(seed):
    """Equations 66 and 68 hold, and equation 52, with its squared denominator, does not."""
    offsets, _, f, g = neighbourhood(seed)
    length = offsets[0]
    df, dg, product, quotient = (calculus.derivatives(offsets[:1], np.diff(h[:2]), 1)[0] for h in (f, g, f * g, f / g))
    assert product == pytest.approx(df * g[0] + f[0] * dg + length * df * dg)
    assert quotient == pytest.approx((df * g[0] - f[0] * dg) / (g[0] ** 2 + length * g[0] * dg))
    assert quotient != pytest.approx((df * g[0] - f[0] * dg) / (g[0] * g[1]) ** 2)


def test_too_few_offsets_leave_high_orders_undetermined():
    offsets = np.array([0.5, 0.5])
    assert calculus.derivatives(offsets, np.array([1.0, 3.0]), 3) == pytest.approx([4, 0, 0])
    assert np.isinf(calculus.truncation_error(offsets, 3, 1.0)).all()
    assert calculus.derivatives(np.empty(0), np.empty(0)).tolist() == [0, 0]
    with pytest.raises(InputError, match="at least 1"):
        calculus.derivatives(offsets, offsets, 0)


@seeded
@given(seeds)
def test_node_difference_is_the_jaccard_distance(seed):
    ties = np.triu(np.random.default_rng(seed).random((12, 12)) < 0.5, 1)
    ties = ties | ties.T
    neighbours, _, differences = calculus.node_differences(csr_array(ties.astype(float)), 0)
    for other, difference in zip(neighbours, differences, strict=True):
        either = (ties[0] | ties[other]).sum() - 2
        assert difference == pytest.approx(max(0.1, 1 - (ties[0] & ties[other]).sum() / max(either, 1)))


def test_the_field_falls_across_a_boundary():
    ties = np.kron(np.eye(2), np.ones((6, 6))) - np.eye(12)
    ties[5, 6] = ties[6, 5] = 1
    inside = np.arange(12) < 6
    field = ties @ inside / ties.sum(axis=1)
    member, stranger = (calculus.node_derivatives(csr_array(ties), field, node, inside=inside) for node in (5, 6))
    assert member[0] < 0 and stranger[0] < 0


def test_velocity_formulas():
    assert calculus.velocity(-0.5, -1.0) == pytest.approx(1 / 1.25**2.5 - 0.1 * math.atan(0.5))
    assert calculus.unsigned_velocity(-0.5, 1.0, 2) == pytest.approx(1 / 1.25**1.5 / 1.5 - math.atan(0.5))
