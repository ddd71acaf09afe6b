"""What the papers' methods are worth in the stream: forecasts, and the decomposition as a filter."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.papers import senate
from benchmarks.papers.results import Result, misplaced
from graphtide.connectors import simulation
from graphtide.core.generators.papers import MODELS
from graphtide.core.generators.planted import Change, Plan
from graphtide.core.generators.series import Series
from graphtide.core.geometry import linear, log_euclidean
from graphtide.core.geometry.series import Geometry
from graphtide.core.phases.decomposition import complete, low_rank_parts
from graphtide.core.phases.tuning import choose_alpha
from graphtide.stream import events
from graphtide.stream.model import forecasts as forecasting
from graphtide.stream.outcome import Outcome
from graphtide.stream.tracker import Tracker

RIVALS: dict[str, Geometry] = {"geodesic": log_euclidean, "straight line": linear}
SEEDS = range(5)
PLAN = Plan(nodes=2000, communities=8)


def _track(batches: Iterable[pl.DataFrame]) -> list[Outcome]:
    tracker = Tracker("1h")
    return [outcome for batch in batches for outcome in tracker.feed(batch).outcomes] + tracker.finish().outcomes


def _told(plan: Plan) -> list[tuple[int, events.AnyEvent]]:
    return [(step, event) for step, outcome in enumerate(_track(simulation.batches(plan))) for event in outcome.events]


def _warnings(fade: int) -> str:
    changes = (Change(20, "merge", fade), Change(40 + fade, "split", fade))
    leads, errors = [], []
    for seed in SEEDS:
        told = _told(replace(PLAN, windows=45 + 2 * fade, changes=changes, seed=seed))
        for change in changes:
            later = [(step, event) for step, event in told if step >= change.window]
            forecast, report = (
                next((pair for pair in later if pair[1].type == f"{group}.{change.kind}"), None)
                for group in ("forecast", "community")
            )
            if forecast and report and report[0] - forecast[0] >= 2 and isinstance(forecast[1], events.Forecast):
                leads.append(report[0] - forecast[0])
                errors.append((forecast[1].expected_at - report[1].time).total_seconds() / 3600)
    if not leads:
        return f"0 of {2 * len(SEEDS)}"
    return f"{len(leads)} of {2 * len(SEEDS)}; {np.mean(leads):.1f}; {np.abs(errors).mean():.1f}"


def forecasts(plots: Path) -> Iterator[Result]:
    trials: dict[str, Callable[[], str]] = {
        "Fade of 12 windows: warned; windows of notice; error of `expected_at`": lambda: _warnings(12),
        "Fade of 24 windows: the same": lambda: _warnings(24),
    }
    for subject, trial in trials.items():
        for name, geometry in RIVALS.items():
            with patch.object(forecasting, "GEOMETRY", geometry):
                yield Result(f"{subject}, {name}", "", trial())
    still = {
        "daily swing, spam and turnover": replace(PLAN, daily_swing=0.7, spam=0.04, turnover=0.005),
        "repeated ties": replace(PLAN, ties="repeated"),
        "communities that wake in turn": replace(PLAN, daily_swing=0.9, staggered=True, outages=0.02),
    }
    for name, plan in still.items():
        count = sum(isinstance(event, events.Forecast) for _, event in _told(replace(plan, windows=240)))
        yield Result(f"Forecasts in 240 unchanging windows with {name}", "at most 1", str(count), count <= 1)
    count = sum(isinstance(event, events.Forecast) for _, event in _told(replace(PLAN, windows=240, change_every=12)))
    yield Result("Forecasts in 240 windows with an abrupt change every 12", "0", str(count), count == 0)


def _score(series: Series) -> tuple[float, float]:
    """The share of nodes that the tracker misplaces, over all windows, and its CPU seconds."""
    batches, began = [simulation.edges(step) for step in simulation.series_steps(series)], time.process_time()
    outcomes = _track(batches)
    seconds, wrong = time.process_time() - began, 0
    for truth, outcome in zip(series.labels, outcomes, strict=True):
        members, found = outcome.memberships(), np.full(truth.size, -1)
        found[members["node"].str.slice(1).cast(pl.Int64)] = members["community"].rank("dense").to_numpy()
        wrong += misplaced(truth, found)
    return wrong / (series.labels >= 0).sum(), seconds


def filtering(plots: Path) -> Iterator[Result]:
    cases = {"`weighted-split`": MODELS["weighted-split"](0)}
    if senate.FOLDER.is_dir():
        snapshots, parties = senate.load()
        cases["Senate"] = Series(snapshots.__getitem__, parties, ())
    else:
        yield Result("Senate", "", senate.ABSENT)
    _score(MODELS["merge-split"](0))  # loads the kernels
    for name, series in cases.items():
        graphs = list(series)
        alpha, began = choose_alpha(graphs[:1]).alpha, time.process_time()
        pieces = [complete(*pair, alpha) for pair in zip(graphs, low_rank_parts(graphs, alpha), strict=True)]
        extra = time.process_time() - began
        feeds = {
            "L": [np.maximum(piece.low_rank.dense(), 0) for piece in pieces],
            "L + E": [np.maximum(piece.low_rank.dense() + piece.noise, 0) for piece in pieces],
        }
        wrong, plain = _score(series)
        yield Result(f"{name}, tracked from A: misplaced", "", f"{wrong:.2%}")
        for feed, matrices in feeds.items():
            wrong, seconds = _score(replace(series, snapshot=matrices.__getitem__))
            subject = f"{name}, tracked from {feed}: misplaced; CPU time next to A's"
            yield Result(subject, "", f"{wrong:.2%}; {(seconds + extra) / plain:.1f}×")
