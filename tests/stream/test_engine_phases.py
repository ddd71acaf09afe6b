"""Phase changes: each reported once, dated and explained, and none where nothing changed."""

import pytest

from graphtide.connectors.simulation import batches
from graphtide.core.generators.planted import Plan
from support.scenes import A, B, C, D, E, F, Run, kind, play, window_of

APART, MERGED = [A, B, C, D, E], [A + B, C, D, E]
SWAPPED = [A[:15] + B[:15], A[15:] + B[15:], C, D, E]


@pytest.mark.parametrize(
    ("before", "after", "moved"),
    [
        (APART, MERGED, A + B),
        (MERGED, APART, A + B),
        (APART, [*APART, F], F),
        (APART, APART[1:], A),
        (APART, SWAPPED, A + B),
    ],
    ids=["merge", "split", "birth", "death", "equal rank"],
)
def test_a_change_is_reported_once_with_its_date_and_cause(before, after, moved):
    run = Run(play((15, before), (25, after)))
    (change,) = run.told("phase.change")
    assert window_of(change.changed_at) == 15
    assert window_of(change.window_start) <= 18
    assert (change.rank_before, change.rank_after) == (len(before), len(after))
    assert (change.phase, change.repeats) == ("p2", None)
    assert change.strength > change.threshold
    assert change.change_rank >= 1
    assert set() < set(change.nodes) <= set(moved)
    assert len(change.nodes) <= change.node_count <= len(moved)
    concerned = {name for window in (14, 39) for name, nodes in run.communities(window).items() if nodes & set(moved)}
    assert set() < set(change.communities) <= concerned
    assert change.community_count == len(change.communities)
    assert [run.outcomes[window].figures.phase for window in (14, 39)] == ["p1", "p2"]


def test_a_structure_that_comes_back_names_the_phase_that_it_repeats():
    run = Run(play((12, APART), (12, MERGED), (12, APART), (12, MERGED), (12, [A + B, C + D, E])))
    told = [(window_of(change.changed_at), change.phase, change.repeats) for change in run.told("phase.change")]
    assert told == [(12, "p2", None), (24, "p3", "p1"), (36, "p4", "p2"), (48, "p5", None)]


def test_each_change_follows_a_summary_of_the_phase_that_ended():
    run = Run(play((15, APART), (12, MERGED), (8, APART)))
    assert [kind(event) for event in run.told("phase.summary", "phase.change")] == ["phase.summary", "phase.change"] * 2
    first, second = run.told("phase.summary")
    for summary, phase, start, end in ((first, "p1", 0, 15), (second, "p2", 15, 27)):
        assert (summary.phase, window_of(summary.started_at), window_of(summary.ended_at)) == (phase, start, end)
        assert summary.windows == end - start
        known = run.communities(end - 1)
        assert summary.core_count == len(known)
        assert {core.community: core.size for core in summary.cores} == {name: len(known[name]) for name in known}
        assert all(set(core.members) <= known[core.community] for core in summary.cores)
        assert set() < {end for tie in summary.mean_graph for end in (tie.source, tie.target)} <= set(known)
    assert second.cores[0].size == len(A + B)


def test_polarization_is_higher_where_groups_keep_to_themselves():
    close, open_ = (Run(play((12, APART), (4, MERGED), mixing=mixing)).told("phase.summary") for mixing in (0.05, 0.3))
    assert close[0].polarization > 2 * open_[0].polarization > 2


@pytest.mark.parametrize(
    "nuisance",
    [
        {"daily_swing": 0.8, "weekend_dip": 0.6, "day": 8},
        {"outages": 0.15},
        {"spam": 0.15},
        {"hubs": 0.15},
        {"turnover": 0.03},
        {"weight_spread": 3},
        {"bipartite": True},
        {"ties": "lasting"},
    ],
    ids=lambda nuisance: next(iter(nuisance)),
)
def test_a_nuisance_is_no_change(nuisance):
    run = Run(batches(Plan(nodes=400, communities=5, windows=60, **nuisance)))
    assert not run.told("phase.change", "birth", "death", "resurgence", "merge", "split", since=5)
    assert len(run.groups()) == 5


def test_a_stream_without_structure_has_no_communities_and_no_events():
    run = Run(batches(Plan(nodes=400, communities=0, windows=60)))
    assert run.events == []
    assert not any(run.groups(window) for window in run.outcomes)
