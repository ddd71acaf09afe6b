"""Structure that the communities do not yet have, small graphs, and streams whose pace or weights mislead."""

from itertools import pairwise

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import graphtide
from graphtide import Tracker
from graphtide.connectors.simulation import HOUR, START, batches
from graphtide.core.changes.history import Segment
from graphtide.core.communities import survey
from graphtide.core.communities.rank import Cuts
from graphtide.core.generators.planted import Change, Plan
from graphtide.core.pairs import Pairs
from graphtide.stream.batch import ADD, to_datetime
from graphtide.stream.model.selection import AMOUNT_POWER, LOOK_BACK, Selection, Setting, select
from support.scenes import A, B, C, D, E, Run, as_groups, chatter, clique, examples, kind, people, play, rows, window_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def run_of(graphs, **options):
    return Run([rows(at, [(str(u), str(v)) for u, v in graph.edges]) for at, graph in enumerate(graphs)], **options)


def partitions(before, after, change):
    return [nx.random_partition_graph(*(before if at < change else after), seed=at) for at in range(change + 6)]


def numbered(*sizes):
    ends = np.cumsum([0, *sizes])
    return as_groups(*(map(str, range(first, last)) for first, last in pairwise(ends)))


@pytest.mark.parametrize("change", [10, 15, 22])
@pytest.mark.parametrize(
    ("before", "after"),
    [(([40], 0.5, 0.02), ([20, 20], 0.5, 0.02)), (([30] * 3, 0.105, 0.105), ([30] * 3, 0.3, 0.01))],
    ids=["one parts in two", "three form in noise"],
)
def test_groups_that_appear_in_a_uniform_graph_are_a_phase_change_and_come_at_once(before, after, change):
    run = run_of(partitions(before, after, change))
    (phase,) = run.told("phase.change")
    assert window_of(phase.window_start) == window_of(phase.changed_at) == change
    assert (phase.rank_before, phase.rank_after) == (1, len(after[0]))
    assert (run.groups(change - 1), len(run.groups(change))) == ([], len(after[0]))
    assert run.groups() == numbered(*after[0])


def test_without_the_rank_a_community_that_parts_is_not_seen_to(monkeypatch):
    stream = play((12, [A + B, C, D]), (3, [A, B, C, D]))
    assert Run(stream).groups() == as_groups(A, B, C, D)
    monkeypatch.setattr(
        survey,
        "find_cuts",
        lambda _, labels, model, *rest: Cuts(np.zeros_like(model.size), np.zeros(labels.size, np.bool_)),
    )
    assert Run(stream).groups() == as_groups(A + B, C, D)


@pytest.mark.parametrize("times", [1, 20])
def test_the_karate_club_has_its_two_leaders_in_different_communities(times):
    run = run_of([nx.karate_club_graph()] * times)
    assert [{"0", "33"} & set(members) for members in run.groups() if {"0", "33"} & set(members)] == [{"0"}, {"33"}]
    assert {kind(event) for event in run.events} == {"birth"}


@pytest.mark.parametrize("times", [1, 8])
@pytest.mark.parametrize("size", [3, 4])
def test_ten_separate_cliques_of_the_least_size_are_ten_communities(size, times):
    run = run_of([nx.disjoint_union_all([nx.complete_graph(size)] * 10)] * times, min_size=size)
    assert run.groups() == numbered(*[size] * 10)


def test_the_last_two_communities_can_merge():
    a, b = A[:8], B[:8]
    run = Run([rows(at, clique(a + b) if at == 6 else clique(a) + clique(b), op=ADD) for at in range(9)])
    assert [(kind(event), event.size) for event in run.transitions(since=1)] == [("merge", 16)]


def test_a_group_that_stops_ends_also_in_a_stream_that_thins_out():
    random = np.random.default_rng(0)
    thin = [rows(at, chatter([A, B], random)).sample(3, seed=at) for at in range(20, 200)]
    run = Run(play((20, [A, B, C])) + thin)
    assert [(kind(event), event.community) for event in run.transitions(since=2)] == [("death", run.id_of(C, 19))]


def test_a_group_that_dissolves_into_the_crowd_ends():
    random = np.random.default_rng(0)
    later = [
        rows(at, chatter([A, B, C], random) + [(d, random.choice(A + B + C)) for d in D * 6]) for at in range(15, 20)
    ]
    run = Run(play((15, [A, B, C, D])) + later)
    assert [event.community for event in run.told("death")] == [run.id_of(D, 14)]


def test_amounts_hide_nothing_that_counts_would_show():
    random, crowd, stream = np.random.default_rng(0), A + B + C + D, []
    for at in range(20):
        large = rows(at, chatter([crowd], random, degree=4)).with_columns(weight=random.lognormal(12, 1, 240))
        stream.append(pl.concat([large, rows(at, chatter([A, B, C, D], random, degree=4))]))
    run = Run(stream)
    assert run.groups() == as_groups(A, B, C, D)
    assert setting_of(run).value(AMOUNT_POWER) < Setting().value(AMOUNT_POWER)


def setting_of(run):
    return run.tracker.graphs["default"].engine.state.model.selection.setting


def test_a_rival_that_keeps_predicting_better_takes_over():
    truth = np.arange(40, dtype=np.int32) // 10
    held_out = [Segment.of(Pairs.of(*np.nonzero(np.triu(truth[:, None] == truth, 1)), np.ones(180)), 0.25, 1, 0)]
    selection = Selection()
    for _ in range(8):
        selection = select(
            selection,
            held_out,
            360,
            lambda rival: truth if rival.value(LOOK_BACK) == 64 else truth // 2,
            lambda *_: True,
            finds_nothing=True,
        )
    assert selection.setting == Setting().rival(2 * LOOK_BACK)


def test_the_resolution_chooses_among_the_levels_of_a_hierarchy():
    groups = [people(f"g{number}-", 20) for number in range(8)]
    pairs = [groups[first] + groups[first + 1] for first in range(0, 8, 2)]
    random = np.random.default_rng(0)
    stream = [rows(at, chatter(groups, random, degree=6) + chatter(pairs, random, degree=4)) for at in range(12)]
    assert Run(stream, resolution=0.5).groups() == as_groups(*pairs)
    assert Run(stream, resolution=3).groups() == as_groups(*groups)


def test_a_cold_start_has_one_birth_for_each_community_and_no_split():
    run = Run(batches(Plan(nodes=3000, communities=40, size_ratio=20, degree=6, windows=10)))
    assert not run.told("split", "phase.change")
    assert len(run.groups()) == 40
    assert len(run.told("birth")) <= 44


def test_a_transition_says_when_and_how_surely_and_a_first_finding_claims_no_change():
    run = Run(play((12, [A, B, C, D]), (6, [A + B, C, D]), degree=3))
    (merge,), first = run.told("merge", since=5), run.told("birth")[0]
    assert window_of(merge.changed_at) == 12
    assert merge.evidence > 14 > first.evidence == 0
    assert merge.score > first.score > 0
    assert all(0.5 < event.confidence <= 1 for event in (merge, first))


def test_confidence_is_lower_for_fainter_structure():
    clear, faint = (Run(play((4, [A, B, C]), mixing=mixing)).outcomes[3].communities() for mixing in (0.1, 0.65))
    assert clear["confidence"].min() > faint["confidence"].max()
    assert faint.height == 3


def spread_out(stream):
    random = np.random.default_rng(0)
    table = pl.concat(stream)
    return table.with_columns(pl.col("time") + random.integers(0, HOUR, table.height)).sort("time")


@settings(examples(4), phases=[Phase.generate])
@given(st.sampled_from([5, 1, 2, 15, 60]), st.integers(0, 59), st.integers(0, 9))
def test_any_finer_windows_from_any_origin_tell_the_same_story(minutes, shift, seed):
    scenes = (12, [A, B, C, D]), (12, [A + B, C, D]), (12, [A + B, C, D, E]), (12, [A, B, C, D, E]), (8, [A, B, D, E])
    tracker = Tracker(f"{minutes}m", origin=to_datetime(START + shift * HOUR // 60).isoformat()[:19])
    outcomes = tracker.feed(spread_out(play(*scenes, seed=seed))).outcomes + tracker.finish().outcomes
    events = [event for outcome in outcomes for event in outcome.events if window_of(event.time) > 4]
    for kinds, expected in (
        (("birth", "death", "resurgence", "merge", "split"), ["merge", "birth", "split", "death"]),
        (("phase.change",), ["phase.change"] * 4),
    ):
        told = [event for event in events if kind(event) in kinds]
        assert [kind(event) for event in told] == expected
        hours = [(event.changed_at - to_datetime(START)).total_seconds() / 3600 for event in told]
        assert hours == pytest.approx([12, 24, 36, 48], abs=1)
    assert sorted(
        map(sorted, outcomes[-1].memberships().group_by("community").agg("node")["node"].to_list())
    ) == as_groups(A, B, D, E)


def test_a_short_window_reports_a_change_sooner():
    edges = spread_out(play((12, [A, B, C, D]), (3, [A + B, C, D])))
    quick, slow = (graphtide.track(edges, window=window).event_objects for window in ("1m", "1h"))
    quick, slow = (next(event.time for event in reversed(events) if kind(event) == "merge") for events in (quick, slow))
    assert to_datetime(START + 12 * HOUR) < quick < slow


@pytest.mark.parametrize("change", ["merge", "split"])
def test_a_change_that_fades_in_is_forecast_once_and_an_abrupt_one_is_not(change):
    gradual, abrupt = (
        Run(batches(Plan(nodes=1200, communities=6, windows=36, changes=(Change(18, change, fade),))))
        for fade in (14, 0)
    )
    (forecast,), (report,) = gradual.told("forecast.merge", "forecast.split"), gradual.told(change, since=5)
    assert (kind(forecast), report.community in forecast.communities) == (f"forecast.{change}", True)
    assert window_of(forecast.time) + 2 <= window_of(report.time)
    assert forecast.time < forecast.expected_at <= to_datetime(START + (18 + 14) * HOUR)
    assert not abrupt.told("forecast.merge", "forecast.split")


def test_a_community_whose_rows_all_come_late_is_found_and_lives():
    stream = play((30, [A, B, C, D]), mixing=0)
    is_late = pl.col("source").is_in(D)
    run = Run([pl.concat([stream[at].filter(~is_late), stream[max(at - 3, 0)].filter(is_late)]) for at in range(30)])
    assert run.groups() == as_groups(A, B, C, D)
    assert not run.transitions(since=5) + run.told("phase.change")
