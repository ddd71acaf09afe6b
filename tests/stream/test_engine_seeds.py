"""The communities around seeds, with and without the whole graph."""

import pytest

from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Plan
from graphtide.stream.model import fitting
from support.scenes import A, B, C, D, E, Run, kind, people, play, rows, window_of
from support.towns import SIX, by_day, day_of, with_clique

GROUPS = [A, B, C, D, E]
either_way = pytest.mark.parametrize("only_seeds", [False, True], ids=["whole graph", "only seeds"])


@either_way
def test_one_node_gets_its_community_and_then_silence(only_seeds):
    run = Run(play((25, GROUPS)), seeds=["a3"], only_seeds=only_seeds)
    first = run.told("seed.change")[0]
    assert (first.seed, first.found, window_of(first.window_start)) == ("a3", True, 0)
    assert set(first.joined) == run.communities(0)["seed:a3"]
    assert (first.size, first.joined_count, first.left_count) == (len(first.joined), len(first.joined), 0)
    assert 0 < first.conductance < 0.12  # 4% of the events leave the group
    assert 0.5 < first.confidence <= 1
    assert run.communities()["seed:a3"] == set(A)
    assert not run.told("seed.change", since=3)


@either_way
def test_a_named_set_is_followed_though_some_of_it_is_unknown_or_elsewhere(only_seeds):
    run = Run(play((8, GROUPS)), seeds={"ring": ["b1", "b2", "b3", "b4", "c1", "nobody"]}, only_seeds=only_seeds)
    assert {change.seed for change in run.told("seed.change")} == {"ring"}
    assert run.communities()["seed:ring"] == {*B, "c1"}


@either_way
def test_an_absent_seed_is_said_to_have_no_community_once_and_found_when_it_comes(only_seeds):
    run = Run(play((10, GROUPS), (6, [[*A, "late"], *GROUPS[1:]])), seeds=["late"], only_seeds=only_seeds)
    absent, found, *_ = run.told("seed.change")
    assert (absent.found, absent.size, absent.conductance, absent.confidence) == (False, 0, None, 0)
    assert (absent.seen, found.seen) == (False, True)
    assert "seed:late" not in run.communities(9)
    assert found.found
    assert window_of(found.window_start) in (10, 11)
    assert run.communities()["seed:late"] == {*A, "late"}


@either_way
def test_a_silent_seed_keeps_its_community_until_it_is_forgotten(only_seeds):
    run = Run(play((10, GROUPS), (40, [A[1:], *GROUPS[1:]])), seeds=["a0"], only_seeds=only_seeds)
    assert run.communities(11)["seed:a0"] >= set(A[1:])
    last = run.told("seed.change")[-1]
    assert (last.found, last.size, set(last.left)) == (False, 0, set(A[1:]))
    assert "seed:a0" not in run.communities()


@either_way
def test_a_seed_that_moves_is_followed(only_seeds):
    run = Run(play((12, GROUPS), (6, [A[1:], [*B, "a0"], C, D, E])), seeds=["a0"], only_seeds=only_seeds)
    assert run.communities(11)["seed:a0"] == set(A)
    assert run.communities(14)["seed:a0"] == run.communities()["seed:a0"] == {*B, "a0"}
    changes = run.told("seed.change", since=12)
    assert {name for change in changes for name in change.left} >= set(A[1:])
    assert {name for change in changes for name in change.joined} >= set(B)


@either_way
def test_a_newcomer_comes_with_the_ties_that_drew_it_in(only_seeds):
    stream, friends = play((14, GROUPS)), A[10:20]
    for window in range(10, 14):
        stream[window].extend(rows(window, [("new", other) for other in [*friends, "a15", "a15", "b0"]]))
    (change,) = Run(stream, seeds=["a0"], only_seeds=only_seeds).told("seed.change", since=3)
    assert (change.joined, change.left, change.size) == (("new",), (), 31)
    assert all(tie.source == "new" and tie.target in friends and tie.weight > 0 for tie in change.ties)
    assert change.ties[0].target == "a15"


@either_way
def test_no_seed_has_a_community_in_a_graph_without_structure(only_seeds):
    seeds = people("n", 10)
    run = Run(batches(Plan(nodes=400, communities=0, windows=20)), seeds=seeds, only_seeds=only_seeds)
    assert sorted((event.seed, event.found) for event in run.events) == [(seed, False) for seed in seeds]


def test_only_seeds_agrees_with_the_whole_graph_and_tells_of_nothing_else():
    stream = play((10, GROUPS), (10, [A + B, C, D, E]), (10, GROUPS), (10, [A, B, D, E]))
    whole, local = (Run(stream, seeds=["a0", "c0"], only_seeds=only_seeds) for only_seeds in (False, True))
    expected = {9: (A, C), 19: (A + B, C), 29: (A, C), 39: (A, [])}
    for window, groups in expected.items():
        circles = {seed: set(members) for seed, members in zip(("seed:a0", "seed:c0"), groups, strict=True) if members}
        assert local.communities(window) == circles
        assert {name: nodes for name, nodes in whole.communities(window).items() if "seed:" in name} == circles
    assert {kind(event) for event in local.events} <= {"seed.change", "phase.change", "phase.summary"}


def test_seeds_do_not_alter_the_whole_graphs_communities():
    stream = play((10, GROUPS), (8, [A + B, C, D, E]), mixing=0.3)
    plain, seeded = Run(stream), Run(stream, seeds=["a0", "c0", "nobody"])
    assert all(plain.groups(window) == seeded.groups(window) for window in plain.outcomes)


@either_way
def test_on_a_clean_stream_the_events_add_up_to_the_memberships(only_seeds):
    run = Run(play((10, GROUPS), (10, [A + B[:10], B[10:], C]), (10, GROUPS)), seeds=["a0"], only_seeds=only_seeds)
    members = set()
    for window, outcome in run.outcomes.items():
        for change in (event for event in outcome.events if kind(event) == "seed.change"):
            members = members.difference(change.left).union(change.joined)
        if window % 10 == 9:
            assert members == run.communities(window)["seed:a0"] == set(A + B[:10] if window == 19 else A)


def test_six_accounts_of_six_towns_are_a_ring_within_three_days_and_their_seed_names_it():
    events, listed = by_day(with_clique(SIX, range(20, 30)), seeds=SIX[:1])
    (found,) = [event for event in events if event.type == "ring.found"]
    assert (set(found.members), found.shape, day_of(found.started_at)) == (set(SIX), "clique", 20)
    assert day_of(found.time) <= 23
    named = next(event for event in events if event.type == "seed.change" and event.rings)
    assert (named.rings, named.time) == ((found.ring,), found.time)
    assert listed[f"ring:{found.ring}"] == set(SIX)


@either_way
@pytest.mark.parametrize("six", [SIX, [*SIX[:5], "t008"]], ids=["six towns", "two from one town"])
def test_a_ring_as_a_seed_set_is_its_own_community(six, only_seeds):
    events, listed = by_day(with_clique(six, range(20, 30)), seeds={"six": six}, only_seeds=only_seeds)
    assert listed["seed:six"] == set(six)
    assert all(event.size == 6 for event in events if event.type == "seed.change")


def test_a_set_that_has_just_begun_to_deal_does_not_get_its_members_towns(monkeypatch):
    monkeypatch.setattr(fitting, "RENEWED", (0, 0))  # so that the boundary moves on the day before the ring is found
    monkeypatch.setattr(fitting, "TIES_PER_STEP", 10**6)
    events, _ = by_day(with_clique(SIX, range(20, 30), length=23), seeds={"six": SIX})
    assert {event.size for event in events if event.type == "seed.change"} == {6}


def test_part_of_a_ring_as_a_seed_set_finds_the_rest_and_ranks_it_first():
    events, listed = by_day(with_clique(SIX, range(20, 30)), seeds={"some": SIX[:3]})
    assert listed["seed:some"] == set(SIX)
    assert set([event for event in events if event.type == "seed.change"][-1].closest[:3]) == set(SIX[3:])


@pytest.mark.parametrize("seed", range(4))
def test_a_clique_in_random_traffic_makes_no_community_of_the_crowd_around_it(seed):
    events, _ = by_day(with_clique(SIX, range(10), length=15, inside=0, seed=seed))
    assert [event.size for event in events if event.type == "community.birth" and event.size > 10] == []


@either_way
def test_a_seed_in_random_traffic_has_no_community_once_its_clique_has_died(only_seeds):
    stream = with_clique(SIX, range(10), length=60, inside=0)
    events, listed = by_day(stream, seeds=SIX[:1], only_seeds=only_seeds)
    changes = [event for event in events if event.type == "seed.change"]
    assert any(change.found for change in changes)
    assert all(change.size <= 10 for change in changes if day_of(change.time) > 5)
    assert not any(change.found for change in changes if day_of(change.time) > 30)
    assert f"seed:{SIX[0]}" not in listed


def test_a_mistyped_seed_says_that_it_was_never_seen():
    changes = Run(play((5, GROUPS)), seeds=["a3", "aa3"]).told("seed.change")
    assert [(change.seen, change.found) for change in changes if change.seed == "aa3"] == [(False, False)]
    assert all(change.seen for change in changes if change.seed == "a3")
