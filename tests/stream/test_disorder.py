"""Wrong clocks, slow producers and backfills, on one-minute windows. DISORDERS=200 gives the long form."""

import os
from collections import Counter
from functools import cache

import numpy as np
import polars as pl
import pytest

from graphtide.connectors.simulation import START, batches
from graphtide.core.generators.planted import Change, Plan
from graphtide.stream.grid import DAY, HOUR, MINUTE, SECOND
from graphtide.stream.tracker import Tracker

DISORDERS = int(os.environ.get("DISORDERS", "12"))
WINDOWS, COLD_START = 70, 3
TRANSITIONS = {f"community.{kind}" for kind in ("birth", "death", "merge", "split", "resurgence")} | {"phase.change"}


@cache
def healthy(seed=0):
    plan = Plan(
        nodes=150, communities=5, windows=WINDOWS, changes=(Change(25, "merge"), Change(50, "split")), seed=seed
    )
    return pl.concat(batches(plan, window=MINUTE)).with_columns(sent=pl.col("time"))


class Run:
    """Feeds rows in the order in which they were `sent`."""

    def __init__(self, edges, batch_rows=5000):
        tracker = Tracker("1m")
        edges = edges.sort("sent", maintain_order=True)
        steps = [tracker.feed(part) for part in edges.drop("sent").iter_slices(batch_rows)] + [tracker.finish()]
        aside = [row for step in steps for row in step.late + step.rejects]
        assert sum(step.accepted for step in steps) + len(aside) == edges.height
        self.kinds = Counter(row.kind for row in aside)
        self.lost = edges[[int(row.where.split()[1]) - 1 for row in aside if row.where.startswith("event")]]
        self.windows = {
            (outcome.start - START) // MINUTE: outcome.figures.edge_events
            for step in steps
            for outcome in step.outcomes
        }
        self.events = [event for step in steps for event in step.events]

    def transitions(self):
        """Those after the first windows, in which communities are still being found."""
        found = [(event.type, (event.window_start.timestamp() * 1e6 - START) / MINUTE) for event in self.events]
        return sorted((kind, window) for kind, window in found if kind in TRANSITIONS and window >= COLD_START)


@cache
def undisturbed(seed=0):
    return Run(healthy(seed))


def assert_same_story(run, seed=0, within=1):
    found, wanted = run.transitions(), undisturbed(seed).transitions()
    assert {"community.merge", "community.split"} <= {kind for kind, _ in wanted}
    assert [kind for kind, _ in found] == [kind for kind, _ in wanted], (found, wanted)
    assert all(abs(at - due) <= within for (_, at), (_, due) in zip(found, wanted, strict=True)), (found, wanted)


def shifted(edges, by, column="time"):
    return edges.with_columns(pl.col(column) + pl.Series(np.broadcast_to(by, edges.height), dtype=pl.Int64))


def inserted(rows, ahead, minute=10.3):
    """The healthy stream with a copy of its next rows, dated `ahead`, all sent at one moment."""
    moment = START + int(minute * MINUTE)
    extra = healthy().filter(pl.col("time") >= moment).head(rows)
    return pl.concat([healthy(), shifted(extra, ahead).with_columns(sent=pl.lit(moment))])


@pytest.mark.parametrize(("rows", "ahead"), [(3, 8 * HOUR), (3, 300 * DAY), (1, 90 * SECOND), (200, 8 * HOUR)])
def test_a_few_rows_in_a_row_move_no_window(rows, ahead):
    run = Run(inserted(rows, ahead))
    assert run.kinds == ({"future": rows} if ahead > HOUR else {})
    assert all(run.windows[window] >= count for window, count in undisturbed().windows.items())
    assert_same_story(run)


@pytest.mark.parametrize("seconds", [30, 60, 90])
def test_one_row_in_a_hundred_is_seconds_ahead(seconds):
    wrong = np.random.default_rng(0).random(healthy().height) < 0.01
    edges = shifted(healthy(), wrong * seconds * SECOND)
    run = Run(edges)
    assert run.windows == Counter((edges["time"] - START) // MINUTE), "every row is in its own window"
    assert_same_story(run)


@pytest.mark.parametrize("producers", [2, 3])
@pytest.mark.parametrize("ahead", [90 * SECOND, 8 * HOUR, 300 * DAY])
def test_one_producer_among_several_is_ahead(producers, ahead):
    wrong = np.random.default_rng(0).integers(0, producers, healthy().height) == 0
    edges = shifted(healthy(), wrong * ahead)
    run, own = Run(edges), Counter((edges["time"] - START) // MINUTE)
    assert run.lost.filter(pl.col("time") == pl.col("sent")).is_empty()
    assert all(run.windows[window] == own[window] for window in range(3, WINDOWS))


@pytest.mark.parametrize("minute", [0, 10.3])
@pytest.mark.parametrize("ahead", [15 * MINUTE, 8 * HOUR, 300 * DAY])
@pytest.mark.parametrize("windows", [0.7, 2, 5])
def test_time_that_was_carried_away_finds_its_way_back(windows, ahead, minute):
    if minute == 0 and windows > 2:
        windows = 2.5  # the time at which a stream begins is final after a few windows
    run = Run(inserted(int(windows * undisturbed().windows[10]), ahead, minute - 0.01))
    assert run.lost.filter(pl.col("time") == pl.col("sent")).is_empty()
    assert all(run.windows[window] >= undisturbed().windows[window] for window in range(32, WINDOWS))
    assert set(range(13, WINDOWS)) <= run.windows.keys()


def test_the_only_clock_is_wrong_for_ten_minutes_and_then_put_right():
    wrong = healthy()["time"].is_between(START + 10 * MINUTE, START + 20 * MINUTE).to_numpy()
    run = Run(shifted(healthy(), wrong * 8 * HOUR))
    assert not run.kinds
    assert all(run.windows[window] == undisturbed().windows[window] for window in range(21, WINDOWS))


@pytest.mark.parametrize("gap", [10 * MINUTE, 8 * HOUR, 300 * DAY])
def test_a_real_gap_is_followed_at_once(gap):
    edges = shifted(healthy(), (healthy()["time"] >= START + 10 * MINUTE).to_numpy() * gap).drop("sent")
    outcomes = Tracker("1m").feed(edges.filter(pl.col("time") < START + gap + 12 * MINUTE)).outcomes
    assert [outcome.figures.edge_events for outcome in outcomes] == [undisturbed().windows[at] for at in range(11)]


def test_a_stream_that_thins_out_keeps_closing_windows():
    edges = healthy().drop("sent").filter((pl.col("time") < START + 10 * MINUTE) | (pl.int_range(pl.len()) % 100 == 0))
    tracker = Tracker("1m")
    for minute in range(WINDOWS):
        tracker.feed(edges.filter((pl.col("time") - START) // MINUTE == minute))
        assert len(tracker.graphs["default"].timeline.open) <= (7 if 10 <= minute < 20 else 3), minute


@pytest.mark.parametrize(("producers", "start", "seconds"), [(2, 10.5, 130), (2, 10.8, 30), (3, 20.5, 900)])
def test_a_producer_pauses_and_then_sends_what_it_held(producers, start, seconds):
    begin = START + int(start * MINUTE)
    held = (pl.int_range(pl.len()) % producers == 0) & pl.col("time").is_between(begin, begin + seconds * SECOND)
    run = Run(healthy().with_columns(sent=pl.when(held).then(begin + seconds * SECOND).otherwise("sent")))
    assert not run.kinds
    assert sum(run.windows.values()) == healthy().height
    assert_same_story(run)


def test_a_backfill_of_last_month_raises_no_event():
    backfill = shifted(healthy(1), -30 * DAY).with_columns(sent=pl.lit(START + 15 * MINUTE))
    run = Run(pl.concat([healthy(), backfill]))
    assert (run.kinds, run.events) == ({"late": backfill.height}, undisturbed().events)


def disordered(edges, random):
    """Twelve producers, which send at once or in batches. Returns which rows are healthy too."""
    producer = random.integers(0, 12, edges.height)
    kind = random.choice(["ahead", "delayed", "slow clock"])
    lag = (random.uniform(0, 15 * MINUTE, 12).astype(np.int64) * (np.arange(12) < 4))[producer]
    if kind == "ahead":
        ahead = np.exp(random.uniform(np.log(SECOND), np.log(365 * DAY), edges.height)).astype(np.int64)
        edges = shifted(edges, ahead * (random.random(edges.height) < 0.05))
    else:
        edges = shifted(edges, lag, "sent") if kind == "delayed" else shifted(edges, -lag)
    linger = int(random.choice([1, SECOND, 5 * SECOND]))
    phase = pl.Series(random.integers(0, linger, 12)[producer])
    is_healthy = (pl.col("time") <= pl.col("sent")).alias("healthy")
    return edges.with_columns(is_healthy, sent=((pl.col("sent") - phase) // linger + 1) * linger + phase), kind


@pytest.mark.parametrize("seed", range(DISORDERS))
def test_drawn_disorders_lose_no_healthy_row_and_leave_the_story_alone(seed):
    random = np.random.default_rng(seed)
    edges, kind = disordered(healthy(seed % 4), random)
    run = Run(edges.drop("healthy"), batch_rows=int(random.integers(200, 20_000)))
    assert run.lost.filter(pl.col("time") <= pl.col("sent")).height <= 0.001 * edges["healthy"].sum(), kind
    # A slow clock dates its share of a change earlier than the others do, which blurs the change by as much.
    assert_same_story(run, seed % 4, within=15 if kind == "slow clock" else 1)
