import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphtide.core.errors import InputError
from graphtide.core.generators.planted import KINDS, NO_COMMUNITY, Change, Plan, generate


def homes(step):
    return dict(zip(step.nodes.tolist(), step.communities.tolist(), strict=True))


def sizes(step):
    return Counter(community for community in step.communities.tolist() if community != NO_COMMUNITY)


def share_inside(step, truth=None):
    home = homes(truth or step)
    return np.mean([home[source] == home[target] for source, target in zip(step.source, step.target, strict=True)])


def degrees(step):
    return np.bincount(np.concatenate([step.source, step.target]))


plans = st.builds(
    Plan,
    nodes=st.integers(100, 300),
    communities=st.integers(4, 6),
    windows=st.just(45),
    degree=st.floats(1, 12),
    change_every=st.integers(3, 4),
    fade=st.integers(0, 2),
    seed=st.integers(0, 1000),
    size_ratio=st.floats(1, 30),
    background=st.floats(0, 0.4),
    bipartite=st.booleans(),
    ties=st.sampled_from(["fresh", "repeated", "lasting"]),
    turnover=st.floats(0, 0.05),
    hubs=st.floats(0, 0.2),
    spam=st.floats(0, 0.2),
    outages=st.floats(0, 0.2),
    daily_swing=st.floats(0, 1),
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(plans)
def test_any_plan_gives_a_well_formed_stream_and_the_same_one_twice(plan):
    ties = set()
    for step, again in zip(generate(plan), generate(plan), strict=True):
        assert np.array_equal([step.source, step.target], [again.source, again.target])
        assert len(set(step.nodes)) == len(step.nodes)
        assert not (step.source == step.target).any()
        assert (np.diff([0, *step.moment, 1]) >= 0).all()
        for source, target, op in zip(step.source, step.target, step.op, strict=True):
            assert (op != 0) == (plan.ties == "lasting")
            if op:
                assert ((source, target) in ties) == (op == -1)
                ties ^= {(source, target)}


@pytest.mark.parametrize("ties", ["fresh", "repeated"])
def test_degree_and_mixing_are_as_asked(ties):
    (step,) = generate(Plan(nodes=20_000, communities=100, degree=10, mixing=0.3, windows=1, ties=ties))
    assert degrees(step).mean() == pytest.approx(10, rel=0.03)
    assert share_inside(step) == pytest.approx(0.7, abs=0.015)


def test_sizes_and_degrees_can_be_heavy_tailed():
    (step,) = generate(Plan(nodes=20_000, communities=50, size_ratio=20, degree_ratio=100, windows=1))
    assert max(sizes(step).values()) / min(sizes(step).values()) == pytest.approx(20, rel=0.1)
    assert degrees(step).max() > 20 * np.median(degrees(step))


@pytest.mark.parametrize(
    ("kind", "communities", "nodes"),
    [("birth", 1, 1), ("death", -1, -1), ("merge", -1, 0), ("split", 1, 0), ("growth", 0, 1), ("contraction", 0, -1)],
)
@pytest.mark.parametrize("ties", ["fresh", "repeated"])
def test_a_change_alters_the_truth_and_the_traffic_follows(kind, communities, nodes, ties):
    before, after = generate(Plan(windows=2, mixing=0, ties=ties, changes=(Change(1, kind),)))
    assert len(sizes(after)) - len(sizes(before)) == communities
    assert np.sign(len(after.nodes) - len(before.nodes)) == nodes
    assert share_inside(after) == 1
    assert {node for node, _ in homes(before).items() ^ homes(after).items()} <= set(after.transition.members)
    assert after.phase_change == (communities != 0)


def test_a_reshuffle_moves_members_and_keeps_sizes():
    before, after = generate(Plan(windows=2, changes=(Change(1, "reshuffle"),)))
    assert sizes(before) == sizes(after)
    assert 200 < len(homes(after).items() - homes(before).items()) <= 250


@pytest.mark.parametrize(
    ("first", "second", "told"), [("death", "resurgence", "resurgence"), ("merge", "return", "split")]
)
def test_a_structure_comes_back_exactly(first, second, told):
    steps = list(generate(Plan(windows=3, changes=(Change(1, first), Change(2, second)))))
    assert homes(steps[0]) == homes(steps[2]) != homes(steps[1])
    assert steps[2].transition.kind == told


def test_a_fade_is_gradual_and_told_at_its_midpoint():
    steps = list(generate(Plan(communities=2, degree=60, mixing=0, windows=8, changes=(Change(1, "merge", 4),))))
    assert [step.window for step in steps if step.transition] == [3]
    inside = [share_inside(step, steps[0]) for step in steps]
    assert np.diff(inside[:6]) == pytest.approx([-0.09] * 5, abs=0.02)


def test_an_endless_stream_goes_through_every_kind_and_keeps_its_size():
    steps = list(itertools.islice(generate(Plan(nodes=400, degree=1, windows=None, change_every=1)), 1500))
    assert {step.transition.kind for step in steps[1:]} == set(KINDS) - {"return"}
    assert all(8 <= len(sizes(step)) <= 11 and 150 < len(step.nodes) <= 800 for step in steps)


def test_distractions_change_the_traffic_but_not_the_communities():
    def stream(**options):
        steps = list(generate(Plan(windows=28, day=4, **options)))
        assert all(sizes(step) == sizes(steps[0]) and not step.phase_change for step in steps)
        return steps

    daily = [len(step.source) for step in stream(daily_swing=0.5, weekend_dip=0.5)]
    assert (daily[1] / daily[3], daily[20] / daily[0]) == pytest.approx((3, 0.5), rel=0.1)
    assert min(len(step.source) for step in stream(outages=0.3)) == 0
    assert degrees(stream(spam=1)[0]).max() > 250 < degrees(stream(hubs=0.3)[0]).max()
    replaced = stream(turnover=0.1)
    assert len(set(replaced[0].nodes) & set(replaced[-1].nodes)) < 100
    assert np.log(stream(weight_spread=2)[0].weight).std() == pytest.approx(2, rel=0.05)
    sided = stream(bipartite=True)[0]
    assert not set(sided.source) & set(sided.target)
    assert sum(sizes(stream(background=0.3)[0]).values()) == 700
    assert not sizes(stream(communities=0)[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mixing": 2}, "mixing must be from"),
        ({"degree": float("nan")}, "degree must be"),
        ({"nodes": 10**9}, "nodes must be"),
        ({"nodes": 50}, "too few"),
        ({"changes": (Change(3, "boom"),)}, "no change called"),
        ({"changes": (Change(3, "merge", 5), Change(6, "split"))}, "must follow window 8"),
        ({"changes": (Change(3, "resurgence"),)}, "nothing to act on"),
        ({"changes": (Change(3, "return"),)}, "no earlier change"),
    ],
)
def test_an_impossible_plan_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        list(generate(Plan(**options)))
