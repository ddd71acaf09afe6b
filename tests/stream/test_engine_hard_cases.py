"""Streams on which community trackers are known to go wrong."""

import msgspec
import numpy as np
import polars as pl
import pytest

from graphtide.stream.batch import ADD
from graphtide.stream.plan import NAME_LIMIT
from support.scenes import A, B, C, D, Run, as_groups, clique, kind, people, play, rows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("seed", range(3))
def test_a_ring_of_cliques_with_a_little_rewiring_never_merges_or_splits(seed):
    random = np.random.default_rng(seed)
    cliques = [people(f"k{number}-", 5) for number in range(30)]
    ring = [(cliques[number - 1][0], cliques[number][1]) for number in range(30)]
    ties = np.array(ring + [pair for members in cliques for pair in clique(members)])
    stream = []
    for window in range(60):
        pairs, rewired = ties.copy(), random.random(len(ties)) < 0.01
        pairs[rewired, 1] = random.choice(np.ravel(cliques), rewired.sum())
        stream.append(rows(window, pairs.tolist()))
    run = Run(stream)
    assert not run.told("merge", "split", "death", "phase.change")
    assert run.groups() == as_groups(*cliques)


@pytest.mark.parametrize(("size", "degree"), [(10, 12), (30, 3), (30, 40)])
def test_a_group_that_stops_while_others_go_on_dies_exactly_once(size, degree):
    run = Run(play((20, [A, B, C, D[:size]]), (50, [A, B, C]), degree=degree))
    assert [(kind(event), event.community) for event in run.transitions(since=10)] == [
        ("death", run.id_of(D[:size], 19))
    ]


IDLE = {
    "empty windows": lambda window: rows(window, []),
    "zero weights": lambda window: rows(window, zip(A, B, strict=True), weight=0.0),
    "self loops": lambda window: rows(window, zip(A + D, A + D, strict=True)),
}


@pytest.mark.parametrize("idle", IDLE.values(), ids=IDLE)
def test_idle_windows_kill_nothing(idle):
    stream = play((70, [A, B, C]))
    stream[10:60] = map(idle, range(10, 60))
    run = Run(stream)
    assert [kind(event) for event in run.events] == ["birth"] * 3
    assert all(run.communities(window) == run.communities(9) for window in run.outcomes if window > 9)


@pytest.mark.parametrize("only_seeds", [False, True])
@pytest.mark.parametrize("idle", IDLE.values(), ids=IDLE)
def test_a_stream_of_idle_windows_alone_has_no_communities(idle, only_seeds):
    run = Run(map(idle, range(20)), seeds=["a0"], only_seeds=only_seeds)
    assert not run.transitions()
    assert not any(run.communities(window) for window in run.outcomes)


@pytest.mark.parametrize("only_seeds", [False, True])
def test_a_seed_on_a_leaf_of_a_huge_star_stays_small(only_seeds):
    star = [("hub", leaf) for leaf in people("leaf", 100_000)]
    run = Run([rows(window, star) for window in range(3)], seeds=["leaf7"], only_seeds=only_seeds)
    assert [(kind(event), event.size) for event in run.events] == [("seed.change", 0)]
    assert run.communities() == {}


@pytest.mark.parametrize("scale", [5e-324, 1e-300, 1e300, 1.7e308])
def test_the_unit_of_weight_does_not_matter(scale):
    stream = play((10, [A, B, C, D]), (6, [A + B, C, D]))
    assert Run([batch.with_columns(weight=pl.lit(scale)) for batch in stream]).events == Run(stream).events


def test_weights_that_span_six_hundred_orders_of_magnitude_hide_nothing():
    random = np.random.default_rng(0)
    stream = play((15, [A, B, C, D]), (15, [A + B, C, D]))
    run = Run([batch.with_columns(weight=10 ** random.uniform(-300, 300, batch.height)) for batch in stream])
    assert [kind(event) for event in run.transitions(since=4)] == ["merge"]
    assert len(run.told("phase.change")) == 1
    assert run.groups() == as_groups(A + B, C, D)


def test_one_enormous_weight_joins_nothing():
    stream = play((20, [A, B, C, D]))
    stream[12].extend(rows(12, [("a0", "b0")], weight=1e300))
    run = Run(stream)
    assert [kind(event) for event in run.events] == ["birth"] * 4
    assert run.groups(12) == run.groups() == as_groups(A, B, C, D)


def test_a_group_that_falls_into_two_pieces_is_no_longer_one_community():
    left, right = A[:6], A[6:12]
    stream = play((10, [left + right, B, C]), (10, [left, right, B, C]), mixing=0)
    assert Run(stream).groups() == as_groups(left, right, B, C)


def test_ties_of_weight_zero_are_not_added():
    run = Run([rows(0, clique(A[:8]) + clique(B[:8]), op=ADD, weight=0.0)])
    assert run.outcomes[0].snapshot().is_empty()
    assert run.events == []


def test_every_event_fits_a_kafka_record_with_the_longest_names():
    def longest(name):
        return name.ljust(NAME_LIMIT, "\x01")  # JSON needs six bytes for each of these

    big = [list(map(longest, people(f"big{number}-", 100))) for number in range(3)]
    small = [list(map(longest, people(f"small{number}-", 10))) for number in range(42)]
    seed, moved = big[0][0], [big[0][1:], [big[0][0], *big[1], *big[2]]]
    stream = play((10, big + small), (4, moved + small))
    run = Run([batch.with_columns(graph=pl.lit(longest("graph"))) for batch in stream], seeds=[seed])
    assert {"birth", "seed.change", "phase.change", "phase.summary"} <= set(map(kind, run.events))
    assert any(len(change.joined) < change.joined_count and change.left for change in run.told("seed.change"))
    assert max(len(msgspec.json.encode(event)) for event in run.events) < 1_000_000


@pytest.mark.parametrize("memory", [32, 6])
def test_a_group_dies_though_another_once_came_back_from_a_long_silence(memory):
    run = Run(play((10, [A, B, C, D]), (25, [A, B, C]), (10, [A, B, C, D]), (12, [B, C, D])), memory=memory)
    assert [kind(event) for event in run.transitions(since=2)] == ["death", "resurgence", "death"]
    assert run.groups() == as_groups(B, C, D)


def test_a_weekend_longer_than_the_memory_kills_nothing():
    week, weekend = play((20, [A, B, C])), play((100, [A, B, C]), seed=1)
    stream = [*week, *(weekend[window].sample(4, seed=window) for window in range(20, 90)), *weekend[90:]]
    run = Run(stream)
    assert not run.transitions(since=5) + run.told("phase.change")
    assert run.groups(85) == run.groups() == as_groups(A, B, C)


def test_a_community_that_has_slept_once_may_sleep_again_even_beyond_its_memory():
    day, night = (12, [A, B, C, D]), (40, [A, B, C])
    run = Run(play(day, night, day, night, day, night, day))
    assert [kind(event) for event in run.transitions(since=5)] == ["death", "resurgence"]
    assert run.groups(150) == run.groups() == as_groups(A, B, C, D)
