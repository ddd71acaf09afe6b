import json
import warnings
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphtide.core.errors import InputError
from graphtide.stream import tracker as tracker_module
from graphtide.stream.batch import ADD, EXPIRE, REMOVE, SCHEMA
from graphtide.stream.engine import Engine
from graphtide.tracker import Tracker

SECOND = 1_000_000
START = 1_767_225_600  # 2026
YEAR = 365 * 86_400


def batch(seconds, graphs=None, source="a"):
    rows = [(source, f"n{int(second) % 7}", int((START + second) * SECOND), 1.0, 0) for second in seconds]
    edges = pl.DataFrame(rows, SCHEMA, orient="row")
    return edges if graphs is None else edges.with_columns(graph=pl.Series(graphs, dtype=pl.String))


def windows(*steps):
    return [(o.graph, o.start // SECOND - START, o.figures.edge_events) for step in steps for o in step.outcomes]


def run(edges, cuts=(), restore=False, **options):
    tracker, steps = Tracker("10s", **options), []
    for start, stop in zip([0, *cuts], [*cuts, edges.height], strict=True):
        steps.append(tracker.feed(edges[start:stop]))
        if restore:
            tracker = Tracker.restore(tracker.save())
    steps.append(tracker.finish())
    aside = sorted((row.where, row.kind) for step in steps for row in step.late + step.rejects)
    assert sum(step.accepted for step in steps) + len(aside) == edges.height
    waiting = sum(graph.timeline.rows for graph in tracker.graphs.values())  # late rows after the last window
    assert sum(rows for _, _, rows in windows(*steps)) + waiting == sum(step.accepted for step in steps)
    return windows(*steps), aside, [event for step in steps for event in step.events]


def test_a_window_closes_when_a_few_rows_have_passed_the_lateness():
    tracker = Tracker("10s", lateness="3s")
    assert windows(tracker.feed(batch([3, 4, 9, 10, 12.9, 8, 13, 13, 13]))) == []
    assert windows(tracker.feed(batch([13]))) == [("default", 0, 4)]


def test_a_late_row_goes_with_the_next_window_unless_it_is_older_than_all_that_is_remembered():
    tracker = Tracker("10s")
    tracker.feed(batch(range(100)))
    progress = tracker.feed(batch([9, -3600]))
    assert (progress.accepted, [(row.where, row.kind) for row in progress.late]) == (1, [("event 102", "late")])
    assert json.loads(progress.late[0].record)["time"] == "2025-12-31T23:00:00Z"
    assert windows(tracker.finish()) == [("default", 90, 11)]


@pytest.mark.parametrize("place", [3, 4, 6])
def test_one_event_dated_2099_is_set_aside(place):
    seconds = [0, 1, 2, 11, 12, 21]
    seconds.insert(place, 73 * YEAR)
    closed, aside, _ = run(batch(seconds))
    assert closed == [("default", 0, 3), ("default", 10, 2), ("default", 20, 1)]
    assert aside == [(f"event {place + 1}", "future")]


def test_one_event_an_hour_early_waits_for_its_window_and_makes_nothing_late():
    closed, aside, _ = run(batch([0, 1, 2, 3600, 3, 11, 12, 3601]))
    assert (closed, aside) == ([("default", 0, 4), ("default", 10, 2), ("default", 3600, 2)], [])


@pytest.mark.parametrize("gap", [3 * YEAR, 30 * YEAR])
def test_a_gap_of_years_is_followed(gap):
    tracker = Tracker("10s")
    progress = tracker.feed(batch([0, 1, 2, *range(gap, gap + 26)]))
    assert windows(progress) == [("default", 0, 3), ("default", gap, 10), ("default", gap + 10, 10)]
    assert progress.accepted == 29


def test_a_stream_of_one_event_in_four_years_loses_none():
    closed, aside, _ = run(batch([4 * YEAR * step for step in range(5)]))
    assert (len(closed), aside) == (5, [])


def test_graphs_hours_apart_keep_their_own_time():
    seconds = [second + ahead for second in range(30) for ahead in (0, 36_000)]
    closed, aside, _ = run(batch(seconds, ["behind", "ahead"] * 30))
    assert not aside
    assert [rows for _, _, rows in closed] == [10] * 6


def test_a_window_waits_for_the_slowest_lane():
    plan = msgspec.structs.replace(Tracker("10s").plan, lanes=2)
    tracker = Tracker(plan)
    assert windows(tracker.feed(batch(range(100)), lane=0)) == []
    assert windows(tracker.feed(batch(range(25)), lane=1)) == [("default", 0, 20), ("default", 10, 20)]


@pytest.mark.parametrize("seed", range(10))
def test_how_lanes_interleave_changes_nothing(seed):
    random = np.random.default_rng(seed)
    seconds = np.arange(600) / 3 - random.exponential(2, 600)
    seconds[400::25] -= 3600
    lanes = [batch(seconds[lane::3], random.choice(["x", "y"], 200).tolist()) for lane in range(3)]

    def interleaved(order):
        tracker = Tracker(msgspec.structs.replace(Tracker("10s").plan, lanes=3))
        slices = [lane.iter_slices(10) for lane in lanes]
        steps = [tracker.feed(next(slices[lane]), lane=lane) for lane in order]
        return sorted(windows(*steps)), sorted(row.record for step in steps for row in step.late)

    one_after_another = np.repeat(range(3), 20)
    closed, late = interleaved(one_after_another)
    assert closed
    assert late
    assert interleaved(random.permutation(one_after_another)) == (closed, late)


steps_in_time = st.sampled_from([0, 1, 1, 2, 4, 9, -3, -15, 50, -400, 9000, 20 * YEAR])
lengths = st.sampled_from([1, 1, 3, 20, 45])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(steps_in_time, st.booleans(), st.sampled_from("xy"), lengths), min_size=1, max_size=20),
    st.data(),
)
def test_batch_boundaries_and_restores_change_nothing(runs, data):
    now, rows = 0, []
    for step, lasting, graph, length in runs:
        rows += [(now + step + second, graph) for second in range(length)]
        now += (step + length - 1) * lasting
    edges = batch(*zip(*rows, strict=True))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(rows)), max_size=8)))
    whole = run(edges)
    assert run(edges, cuts, restore=True) == whole
    assert run(edges, range(1, len(rows))) == whole


def test_row_order_inside_a_window_changes_nothing():
    random = np.random.default_rng(0)
    ends = random.integers(0, 12, (2, 6000)) + random.integers(0, 3, 6000) * 12
    edges = batch(np.arange(6000) / 100).with_columns(
        source=pl.Series(ends[0]).cast(pl.String), target=pl.Series(ends[1]).cast(pl.String)
    )
    shuffled = edges[np.concatenate([random.permutation(1000) + start for start in range(0, 6000, 1000)])]
    in_order = run(edges, seeds=["3"])
    assert in_order[2]
    assert run(shuffled, [1500], seeds=["3"]) == in_order


def test_repacking_open_windows_keeps_their_rows(monkeypatch):
    edges = batch(range(60), ["x", "y", "z"] * 20, source="a name longer than twelve bytes")
    expected = run(edges)
    monkeypatch.setattr(tracker_module, "_REPACK_ROWS", 5)
    assert run(edges, range(4, 60, 4)) == expected


def test_a_long_name_is_refused():
    for rows in (0, 200):
        progress = Tracker("10s").feed(pl.concat([batch([0] * rows), batch([0], source="x" * 1025)]))
        assert [(reject.where, reject.kind) for reject in progress.rejects] == [(f"event {rows + 1}", "name_too_long")]
        assert progress.accepted == rows


def test_a_batch_with_a_null_name_is_read_like_any_table():
    progress = Tracker("10s").feed(pl.concat([batch([0, 1]), batch([2], source=None)]))
    assert (progress.accepted, [reject.kind for reject in progress.rejects]) == (2, ["node"])


def test_at_the_limit_only_a_long_dormant_graph_makes_room():
    tracker = Tracker("10s", max_graphs=2)
    assert [reject.kind for reject in tracker.feed(batch([0, 20, 30], list("abc"))).rejects] == ["too_many_graphs"]
    progress = tracker.feed(batch([10_015, 10_015], list("de")))
    assert (progress.forgotten, windows(progress), len(progress.rejects)) == (["a"], [("a", 0, 1)], 1)
    assert set(tracker.graphs) == {"b", "d"}


def test_stray_rows_open_a_bounded_number_of_windows():
    seconds = [1, 1, 1] + [second for stray in range(1200) for second in (1 + 10 * (stray + 1), 1)]
    tracker = Tracker("10s")
    tracker.feed(batch(seconds))
    assert len(tracker.graphs["default"].timeline.open) == 1001
    closed, aside, _ = run(batch(seconds))
    assert (closed, [kind for _, kind in aside]) == ([("default", 0, 1203), ("default", 10, 1)], ["future"] * 1199)


def test_update_warns_of_rows_set_aside():
    tracker = Tracker("10s")
    with warnings.catch_warnings(action="error"):
        tracker.update(batch(range(60)))
    with pytest.warns(UserWarning, match="event 61: it is older than anything"):
        tracker.update(batch([-3600]))


def test_a_removal_known_in_advance_waits_in_its_window_and_moves_no_clock():
    ties = pl.concat([batch([0, 1, 2]).with_columns(op=pl.lit(ADD, pl.Int8)), batch([YEAR] * 40)])
    ties = ties.with_columns(op=pl.col("op").replace(0, EXPIRE))
    tracker = tracker_module.Tracker("10s")
    assert tracker.feed(ties).accepted == 43
    assert windows(tracker.feed(batch(range(3, 16)))) == [("default", 0, 10)]
    assert set(tracker.graphs["default"].timeline.take((START + YEAR) // 10)[0]["op"]) == {REMOVE}


def test_a_graph_is_suspended_resumed_dropped_and_reset_alone():
    edges = batch(np.arange(180) // 2, ["x", "y"] * 90)
    tracker = Tracker("10s")
    steps = [tracker.feed(edges[:90])]
    suspension = tracker.suspend("x", "too large")
    tracker = Tracker.restore(tracker.save())
    assert [(row.graph, row.kind) for row in tracker.feed(edges[:1]).rejects] == [("x", "suspended")]
    tracker.resume(suspension.state)
    assert windows(*steps, tracker.feed(edges[90:]), tracker.finish()) == run(edges)[0]
    tracker.drop("x")
    assert [row.kind for row in tracker.feed(edges[:1]).rejects] == ["dropped"]
    tracker.reset("x")
    assert (tracker.feed(edges[:1]).accepted, tracker.graphs["y"].engine is None) == (1, False)


def test_a_failing_engine_stops_only_its_own_graph_and_loses_no_open_window(monkeypatch):
    edges, close = batch(np.arange(180) // 2, ["x", "y"] * 90), Engine.close
    tracker = Tracker("10s")
    tracker.isolate_failures = True
    first = tracker.feed(edges[:90])
    tracker.save()
    with monkeypatch.context() as patch:
        broken = tracker.graphs["x"].engine
        patch.setattr(Engine, "close", lambda self, window: [][0] if self is broken else close(self, window))
        second = tracker.feed(edges[90:])
    assert {graph for graph, _, _ in windows(second)} == {"y"}
    ((graph, reason, state),) = second.suspensions
    assert (graph, "IndexError" in reason) == ("x", True)
    tracker.resume(state)
    assert sorted(windows(first, second, tracker.finish())) == sorted(run(edges)[0])


@pytest.mark.parametrize(
    ("change", "name"),
    [({"timezone": "Asia/Tokyo"}, "timezone"), ({"origin": "2026-01-01"}, "origin")],
)
def test_a_setting_that_does_not_fit_is_refused_by_name(change, name):
    with pytest.raises(InputError, match=name):
        Tracker("10s").retune(Tracker("10s", **change).plan)


def test_foreign_bytes_and_later_versions_are_refused():
    with pytest.raises(InputError, match="not a saved tracker"):
        Tracker.restore(b"hello")
    with pytest.raises(InputError, match="later release"):
        Tracker.restore(msgspec.msgpack.encode({"version": 99}))


def test_version_1_keeps_its_lanes_open_windows_and_undecided_rows():
    """Saved by 0.1.1 after x's seconds 0 to 34 and a row of 2099 in lane 0, and x's 0 to 4 and y's 0 to 14 in 1."""
    tracker = Tracker.restore((Path(__file__).with_name("timelines") / "format-1.tracker").read_bytes())
    steps = [tracker.feed(batch(range(5, 26), ["x"] * 21), lane=1)]
    assert windows(*steps) == [("x", 0, 20), ("x", 10, 20)]
    steps = [tracker.feed(batch(range(35, 46), ["x"] * 11)), tracker.finish()]
    assert windows(*steps) == [("y", 0, 10), ("y", 10, 5), ("x", 20, 16), ("x", 30, 10), ("x", 40, 6)]
    assert [(row.where, row.kind) for step in steps for row in step.rejects] == [("event 36", "future")]
