import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from graphtide.connectors import simulation
from graphtide.core.generators.planted import Change, Plan
from graphtide.core.graph import Graph
from graphtide.stream import codec
from graphtide.stream.model.course import Course
from graphtide.stream.tracker import Tracker

IDS = np.array([7, 3, 12, 5])


def flows(rng, merging=0.05, splitting=1.0, volume=1.0, communities=4):
    """Communities 0 and 1 mix by `merging`, and the halves of community 2 by `splitting`."""
    rates = np.kron(25 / communities + 250 * np.eye(communities), np.ones((2, 2)))
    rates[:4, :4] = 128 * np.kron([[2 - merging, merging], [merging, 2 - merging]], np.ones((2, 2)))
    rates[4:6, 4:6] = 256 * np.array([[2 - splitting, splitting], [splitting, 2 - splitting]])
    counts = rng.poisson(volume * rates)
    return csr_array(counts + counts.T)


def told(windows, course=None):
    course = course or Course()
    return [(step, found) for step, window in enumerate(windows) for found in course.observe(IDS, Graph.of(window))[1]]


def fade(seed, kind, length=12):
    rng, shares = np.random.default_rng(seed), np.clip((np.arange(45) - 19) / length, 0, 1)
    return [flows(rng, 0.05 + 0.95 * s) if kind == "merge" else flows(rng, splitting=1 - 0.95 * s) for s in shares]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("kind", "communities", "arrival"), [("merge", (3, 7), 29), ("split", (12,), 29)])
def test_a_fade_is_forecast_once_and_early(seed, kind, communities, arrival):
    ((step, found),) = told(fade(seed, kind))
    assert (found.kind, found.communities) == (kind, communities)
    assert 21 <= step <= 25
    assert abs(step + found.ahead - arrival) <= 8


@pytest.mark.parametrize("volume", [0.003, 0.05, 1, 100])
def test_an_unchanging_stream_has_no_forecast(volume):
    rng = np.random.default_rng(0)
    assert told(flows(rng, volume=volume * 5 ** np.sin(step / 4)) for step in range(500)) == []


def test_a_bursty_stream_is_judged_by_its_own_noise():
    rng = np.random.default_rng(0)
    assert len(told(flows(rng, rng.uniform(0, 0.5), rng.uniform(0.5, 1), volume=20) for _ in range(240))) <= 1


@pytest.mark.parametrize("levels", [[1.0], [0.4], [0.25, 0.5]], ids=["whole", "partial", "mid-window"])
def test_an_abrupt_step_has_no_forecast(levels):
    for rng in map(np.random.default_rng, range(10)):
        assert told(flows(rng, level) for level in [0.05] * 20 + levels + levels[-1:] * 20) == []
        assert told(flows(rng, splitting=level) for level in [1.0] * 20 + [1.05 - levels[-1]] * 20) == []


def test_a_forgotten_community_starts_afresh():
    course, windows = Course(), fade(0, "merge")
    assert told(windows[:21], course) == []
    course.forget([3, 7])
    assert told(windows[21:27], course) == []


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 44), st.permutations(range(4)))
def test_a_restart_and_the_order_of_communities_change_nothing(stop, order):
    plain, other = Course(), Course()
    halves = (2 * np.array(order)[:, None] + [0, 1]).ravel()
    for step, window in enumerate(fade(0, "merge")):
        if step == stop:
            other = codec.decode(codec.encode(other), Course)
        shuffled = (IDS[order], window[halves][:, halves]) if step % 3 else (IDS, window)
        assert other.observe(shuffled[0], Graph.of(shuffled[1])) == plain.observe(IDS, Graph.of(window))
    assert np.array_equal(other.mean_graph()[1], plain.mean_graph()[1])


def test_speed_follows_structure_and_not_volume():
    course, rng = Course(), np.random.default_rng(0)
    window = flows(rng)
    assert course.observe(IDS, Graph.of(window))[0] == 0
    assert course.observe(IDS, Graph.of(9 * window))[0] == pytest.approx(0, abs=1e-9)
    assert (
        course.observe(IDS, Graph.of(flows(rng, merging=1)))[0]
        > 3 * course.observe(IDS, Graph.of(flows(rng, merging=1)))[0]
        > 0
    )


def test_the_mean_graph_covers_its_own_phase():
    course, rng = Course(), np.random.default_rng(0)
    told([flows(rng, 0.05 if step < 20 else 1) for step in range(23)], course)
    communities, before = course.mean_graph(but_last=3)
    course.new_phase(keep_last=3)
    assert communities.tolist() == [3, 5, 7, 12]
    assert before[0, 2] == pytest.approx(8 * 128 * 0.05, rel=0.15)
    assert course.mean_graph()[1][0, 2] == pytest.approx(8 * 128, rel=0.1)


@pytest.mark.filterwarnings("error")
def test_state_is_bounded_while_communities_come_and_go():
    course, rng, sizes = Course(), np.random.default_rng(0), []
    for step in range(300):
        count = [40, 3, 40, 1, 0, 40][step % 6]
        window = flows(rng, communities=40, volume=step % 7)[: 2 * count, : 2 * count]
        assert np.isfinite(course.observe(step + np.arange(count), Graph.of(window))[0])
        sizes.append(len(codec.encode(course)))
        assert np.isfinite(course.mean_graph()[1]).all()
    assert max(sizes) < 400_000


def test_the_tracker_warns_two_windows_ahead():
    plan = Plan(nodes=1500, communities=6, windows=66, changes=(Change(14, "merge", 12), Change(46, "split", 12)))
    tracker = Tracker("1h")
    events = [event for batch in simulation.batches(plan) for event in tracker.update(batch)]
    for kind in ("merge", "split"):
        (forecast,), (report,) = (
            [e for e in events if e.type == f"{group}.{kind}"] for group in ("forecast", "community")
        )
        assert report.community in forecast.communities
        assert report.time - forecast.time >= 2 * (report.time - report.window_start)
        assert forecast.expected_at > forecast.time
