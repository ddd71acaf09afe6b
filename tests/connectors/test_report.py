import gc
import weakref
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphtide.connectors import report as module
from graphtide.connectors import simulation
from graphtide.connectors.report import Report, history, lanes, moves
from graphtide.core.errors import InputError
from graphtide.core.generators.planted import Change, Plan
from graphtide.stream.batch import to_datetime
from graphtide.stream.tracker import Tracker
from support import oracle

MERGE = Plan(nodes=120, communities=4, windows=12, changes=(Change(6, "merge"),))


def report_of(outcomes, **options):
    report = Report(**options)
    for outcome in outcomes:
        report.add(outcome)
    return report


def named(figure, name):
    (trace,) = figure.select_traces({"name": name})
    return trace


def captions(figure, panel):
    return sorted(note.text for note in figure.layout.annotations if note.xref == panel)


def test_a_merge_is_marked_when_it_happened_and_pictured_before_and_after():
    outcomes = list(oracle.outcomes(MERGE))
    report = report_of(outcomes, timezone="Asia/Tokyo")
    assert named(report.alluvial(), "merge").x == ("2024-01-01 15:00:00.000",)
    assert named(report.strength(), "rank").y[5:7] == (4, 3)
    picture = report.change(0)
    merge = outcomes[6].events[0]
    sizes = dict(outcomes[5].memberships()["community"].value_counts().rows())
    assert captions(picture, "x") == sorted(f"<b>{c}</b> ({sizes[c]})" for c in (merge.community, *merge.absorbed))
    assert captions(picture, "x2") == [f"<b>{merge.community}</b> ({merge.size})"]


def test_communities_are_separate_peaks_of_the_density():
    figure = report_of(oracle.outcomes(Plan(nodes=150, communities=3, degree=20, windows=4))).density()
    spots = [[complex(x, y) for x, y in zip(dots.x, dots.y, strict=True)] for dots in figure.data[1:]]
    centres = [sum(spot) / len(spot) for spot in spots]
    assert len(centres) == 3
    for spot, own in zip(spots, centres, strict=True):
        assert all(min(centres, key=lambda centre: abs(centre - dot)) == own for dot in spot)


def test_a_group_that_forms_again_keeps_its_row():
    def renamed(outcome):
        members = outcome.memberships()
        return replace(outcome, memberships=members.with_columns(members["community"].replace(absorbed, "c9")).clone)

    outcomes = list(oracle.outcomes(replace(MERGE, changes=(Change(4, "merge"), Change(8, "return")))))
    (absorbed,) = outcomes[4].events[0].absorbed
    titles = report_of([*outcomes[:8], *map(renamed, outcomes[8:])]).alluvial().layout.yaxis.ticktext
    assert len(titles) == 4
    assert f"{absorbed}, c9" in titles


def test_changes_stay_in_order_when_a_phase_is_dated_far_back():
    outcomes = list(oracle.outcomes(replace(MERGE, windows=24, changes=(Change(6, "merge"), Change(20, "death")))))
    death, phase = outcomes[20].events
    backdated = msgspec.structs.replace(phase, changed_at=to_datetime(outcomes[3].start))
    outcomes[20] = replace(outcomes[20], events=(death, backdated))
    (numbers,) = report_of(outcomes).alluvial().select_traces({"mode": "markers+text"})
    assert [time[11:16] for time in numbers.x] == ["06:00", "20:00"]


def test_drawing_halfway_changes_nothing_later():
    outcomes = list(oracle.outcomes(MERGE))
    report = report_of(outcomes[:7])
    report.html()
    for outcome in outcomes[7:]:
        report.add(outcome)
    assert report.html() == report_of(outcomes).html()


def test_what_is_kept_of_a_long_run_is_bounded(monkeypatch):
    for owner, limit in [(history, "MOST_READINGS"), (history, "MOST_FRAMES"), (history, "MOST_NOTES")]:
        monkeypatch.setattr(owner, limit, 32)
    monkeypatch.setattr(history, "MOST_CHANGES", 5)
    monkeypatch.setattr(moves, "MOST_MOVES", 1000)
    report, tables = Report(), []
    for outcome in oracle.outcomes(Plan(nodes=200, communities=5, windows=400, change_every=5, turnover=0.05)):
        report.add(outcome)
        tables.append(weakref.ref(outcome.snapshot.__self__))
    gc.collect()
    assert sum(table() is not None for table in tables) <= history.RECENT + history.EXPOSURE
    kept = report._charts(None).history
    assert max(len(kept.readings.items()), len(kept.frames.items()), len(kept.notes), len(kept.changes)) <= 32
    assert kept.moves.log().height <= 1000
    assert set(outcome.memberships()["node"]) <= set(kept.moves.log()["node"])
    assert min(named(report.strength(), "change strength").y) > 1  # thinning keeps the peaks
    assert "too many moves" in report.html()


def test_hundreds_of_communities_leave_room_for_those_that_changed():
    plan = Plan(nodes=6000, communities=500, degree=2, size_ratio=4, windows=9, changes=(Change(4, "merge"),))
    outcomes = list(oracle.outcomes(plan))
    titles = report_of(outcomes).alluvial().layout.yaxis.ticktext
    merge = outcomes[4].events[0]
    assert len(titles) <= lanes.MOST_LANES + 1
    assert abs(titles.index(merge.community) - titles.index(merge.absorbed[0])) == 1
    assert titles[-1] == f"{501 - len(titles)} others"


def test_graphs_past_the_limit_are_left_out_and_the_page_says_so(monkeypatch):
    monkeypatch.setattr(module, "MOST_GRAPHS", 2)
    report = report_of(outcome for graph in "abc" for outcome in oracle.outcomes(MERGE, graph))
    assert "Only the first 2 graphs" in report.html()
    with pytest.raises(InputError, match="choose from a, b"):
        report.alluvial("c")
    with pytest.raises(InputError, match="has 1 change"):
        report.change(1)


def test_an_empty_report_says_so():
    assert "No window closed" in Report().html()
    with pytest.raises(InputError, match="nothing to draw"):
        Report().alluvial()


def test_with_only_seeds_their_communities_are_the_bands():
    tracker = Tracker("1h", seeds=["n1"], only_seeds=True)
    report = report_of(outcome for batch in simulation.batches(MERGE) for outcome in tracker.feed(batch).outcomes)
    assert report.alluvial().layout.yaxis.ticktext == ("seed:n1",)
    assert named(report.seeds(), "n1").y[-1] > 10


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    plan=st.builds(
        Plan,
        nodes=st.just(80),
        communities=st.just(4),
        windows=st.integers(1, 25),
        change_every=st.integers(1, 4),
        degree=st.sampled_from([0.3, 4, 25]),
        mixing=st.sampled_from([0, 0.3, 1]),
        ties=st.sampled_from(["fresh", "lasting"]),
        outages=st.sampled_from([0, 0.6]),
    ),
    start=st.sampled_from([0, -(10**15), simulation.START]),
    window=st.sampled_from([("1s", 10**6), ("30d", 30 * 86_400 * 10**6)]),
)
def test_whatever_the_tracker_finds_can_be_drawn(plan, start, window):
    tracker = Tracker(window[0], seeds=["n1", "absent"])
    batches = simulation.batches(plan, start=start, window=window[1])
    outcomes = [outcome for batch in batches for outcome in tracker.feed(batch).outcomes] + tracker.finish().outcomes
    assert (f"in {len(outcomes)} window" if outcomes else "No window closed") in report_of(outcomes).html()
