"""The seven transitions, and the ids that run through them."""

from datetime import timedelta

import numpy as np
import pytest

from graphtide.stream.model import lineage
from support.scenes import A, B, C, D, E, Run, as_groups, chatter, kind, people, play, rows, window_of

CHANGE = 12


def one_change(before, after, expected):
    """The run, and its only transition after the first births, which must be prompt."""
    run = Run(play((CHANGE, before), (12, after)))
    assert [kind(event) for event in run.transitions(since=2)] == [expected]
    (event,) = run.transitions(since=2)
    assert CHANGE <= window_of(event.window_start) <= CHANGE + 3
    assert event.time - event.window_start == timedelta(hours=1)
    assert (event.graph, event.schema) == ("default", 1)
    assert run.groups() == as_groups(*after)
    return run, event


def test_steady_groups_are_born_once_and_keep_their_ids():
    run = Run(play((40, [A, B, C, D])))
    assert [kind(event) for event in run.events] == ["birth"] * 4
    assert run.groups() == as_groups(A, B, C, D)
    assert all(run.communities(window) == run.communities() for window in range(2, 40))


def test_birth():
    run, birth = one_change([A, B, C], [A, B, C, D], "birth")
    assert birth.community == run.id_of(D)
    assert birth.community not in run.communities(CHANGE - 1)
    assert birth.size == len(D)
    assert set() < set(birth.members) <= set(D)


def test_death():
    run, death = one_change([A, B, C, D], [A, B, C], "death")
    assert death.community == run.id_of(D, CHANGE - 1)
    assert death.size == len(D)
    assert set() < set(death.members) <= set(D)


def test_a_merge_is_no_death_and_the_larger_goes_on():
    small = D[:20]
    run, merge = one_change([A, B, C, small], [A, B, C + small], "merge")
    assert merge.community == run.id_of(C, CHANGE - 1) == run.id_of(C + small)
    assert (merge.absorbed, merge.absorbed_count) == ((run.id_of(small, CHANGE - 1),), 1)
    assert merge.size == 50


def test_a_split_is_no_birth_and_the_larger_part_keeps_the_id():
    small = D[:20]
    run, split = one_change([A, B, C + small], [A, B, C, small], "split")
    assert split.community == run.id_of(C + small, CHANGE - 1) == run.id_of(C)
    assert split.parts == (run.id_of(C), run.id_of(small))
    assert split.size == len(C)


def test_a_split_in_three_is_one_event():
    run, split = one_change([A, B, C + D + E], [A, B, C, D, E], "split")
    assert split.part_count == 3
    assert sorted(split.parts) == sorted(map(run.id_of, (C, D, E)))


def test_growth():
    newcomers = D[:10]
    run, growth = one_change([A, B, C], [A, B, C + newcomers], "growth")
    assert growth.community == run.id_of(C, CHANGE - 1) == run.id_of(C + newcomers)
    assert set(growth.joined) <= set(newcomers)
    assert (growth.joined_count, growth.left, growth.left_count) == (len(growth.joined), (), 0)
    assert growth.size == len(C) + growth.joined_count


def test_contraction():
    run, contraction = one_change([A, B, C], [A, B, C[:20]], "contraction")
    assert contraction.community == run.id_of(C, CHANGE - 1) == run.id_of(C[:20])
    assert set(contraction.left) <= set(C[20:])
    assert (contraction.left_count, contraction.joined, contraction.joined_count) == (len(contraction.left), (), 0)
    assert contraction.size == len(C) - contraction.left_count


@pytest.mark.parametrize("away", [10, 60], ids=["within memory", "beyond memory"])
def test_a_resurgent_community_has_its_old_id(away):
    run = Run(play((10, [A, B, C, D]), (away, [A, B, C]), (6, [A, B, C, D])))
    death, resurgence = run.transitions(since=2)
    assert (kind(death), kind(resurgence)) == ("death", "resurgence")
    assert death.community == resurgence.community == run.id_of(D, 9) == run.id_of(D)
    assert resurgence.size == len(D)


def test_no_id_is_given_twice():
    run = Run(play((8, [A, B, C, D]), (8, [A, B, C]), (8, [A, B, C, E]), (8, [A + B, C, E]), (8, [A, B, C, E])))
    assert [kind(event) for event in run.transitions(since=2)] == ["death", "birth", "merge", "split"]
    given = [birth.community for birth in run.told("birth")] + list(run.told("split")[0].parts[1:])
    assert len(set(given)) == len(given) == 6


def test_a_community_keeps_its_id_while_all_its_members_are_replaced():
    queue = people("q", 90)
    run = Run(play(*[(1, [A, B, queue[first : first + 30]]) for first in range(60)]))
    assert not run.told("birth", "death", "merge", "split", since=2)
    (first,), (last,) = (
        [name for name, nodes in run.communities(window).items() if member in nodes]
        for window, member in ((2, "q10"), (59, "q80"))
    )
    assert first == last
    assert run.communities()[last].isdisjoint(queue[:45])


def test_a_silent_member_is_listed_for_a_while_and_then_forgotten():
    run = Run(play((15, [A, B, C]), (50, [A, B, C[1:]]), degree=4))
    assert C[0] in run.communities(15)[run.id_of(C, 14)]
    assert run.groups() == as_groups(A, B, C[1:])
    assert run.outcomes[64].figures.nodes == 89
    assert not run.transitions(since=5)


def test_the_longest_dead_community_makes_room_for_later_ones(monkeypatch):
    monkeypatch.setattr(lineage, "DORMANT_LIMIT", 1)
    run = Run(play((8, [A, B, C, D]), (8, [A, B, C]), (8, [A, B]), (4, [A, B, C, D]), mixing=0))
    assert sorted(kind(event) for event in run.transitions(since=2)) == ["birth", "death", "death", "resurgence"]
    assert run.id_of(C) == run.id_of(C, 7)
    assert run.id_of(D) != run.id_of(D, 7)


def test_the_best_connected_member_leads():
    random = np.random.default_rng(0)
    spokes = [("a17", other) for other in A]
    run = Run([rows(0, chatter([A, B, C], random) + spokes)])
    assert [birth.members[0] for birth in run.told("birth") if birth.members[0] in A] == ["a17"]
