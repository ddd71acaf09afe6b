"""Every other way in and out, on a small and a large input."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

import graphtide
from benchmarks.speed import formats
from benchmarks.speed.inputs import Inputs, count_events
from benchmarks.speed.measure import GRAPHTIDE, Row, best_of, duration, race, run, seconds_of
from graphtide import Tracker
from graphtide.core.generators.planted import Plan

MOST_CALLS = 5000  # of Tracker.update
FILE_ROWS = (20_000, 1_000_000)

# Rougher than the streams of the other cases, and of other sizes.
_ROUGH = Plan(change_every=9, size_ratio=8, degree_ratio=30, weight_spread=1, hubs=0.03, turnover=0.01, seed=7)
SPARSE = {
    "small": replace(_ROUGH, nodes=300, communities=5, degree=8, windows=24),
    "large": replace(_ROUGH, nodes=30_000, communities=200, degree=8, windows=24),
}
DENSE = {
    "small": Plan(nodes=80, communities=4, degree=60, windows=12, change_every=6, seed=7),
    "large": Plan(nodes=500, communities=8, degree=200, windows=24, change_every=8, seed=7),
}


def _row(figure: str, events: int, seconds: float, baseline: tuple[str, float] | None = None) -> Row:
    row = Row(f"{figure}, {events:,} events", f"{duration(seconds)}, {seconds / events * 1e6:,.2f} µs an event")
    if baseline is None:
        return row
    return row._replace(other=f"{baseline[0]}: {duration(baseline[1])}", ratio=seconds / baseline[1])


def _update(batches: Sequence[object]) -> Tracker:
    tracker = Tracker("1h")
    for batch in batches:
        tracker.update(batch)
    return tracker


def _in_python(path: Path) -> Iterator[Row]:
    table = pl.read_csv(path)
    yield _row("`graphtide.track` of a table", table.height, best_of(partial(graphtide.track, table, "1h")))
    yield _row("`graphtide.track` of a file", table.height, best_of(partial(graphtide.track, path, "1h")))
    for size in (1, 100):
        dicts = [batch.to_dicts() for batch in table.head(size * MOST_CALLS).iter_slices(size)]
        yield _row(f"`Tracker.update`, lists of {size}", sum(map(len, dicts)), best_of(partial(_update, dicts)))
    tables = list(table.iter_slices(100_000))
    yield _row("`Tracker.update`, tables of 100,000", table.height, best_of(partial(_update, tables)))

    tracker = _update(tables)
    saving = seconds_of(tracker.save)  # only the first does all the work
    state = tracker.save()
    yield Row(f"`Tracker.save`, {len(state) / 2**20:,.1f} MiB", duration(saving))
    yield Row("`Tracker.restore`", duration(best_of(partial(Tracker.restore, state))))


def _on_the_command_line(path: Path, lasting: Path, dense: Path) -> Iterator[Row]:
    events, (plain,) = count_events(path), race(run(path))
    baseline = "plain run", plain.seconds
    yield _row("`graphtide run`", events, plain.seconds)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A run that found the last one's state would have nothing to read.
        afresh = ("sh", "-c", 'rm -rf "$0" && exec "$@"', folder / "state")
        commands = {
            "`--state`": (*afresh, *run(path, "--state", folder / "state")),
            "`--memberships` as CSV": run(path, "--memberships", folder / "who.csv"),
            "`--memberships` as Parquet": run(path, "--memberships", folder / "who.parquet"),
            "`--report`": run(path, "--report", folder / "report.html"),
        }
        for figure, cost in zip(commands, race(*commands.values()), strict=True):
            yield _row(figure, events, cost.seconds, baseline)
    ties, analysis = race(run(lasting), (*GRAPHTIDE, "analyze", dense, "--window=1h"))
    yield _row("Lasting ties", count_events(lasting), ties.seconds, baseline)
    yield _row("`graphtide analyze` of a dense series", count_events(dense), analysis.seconds)


def interfaces(inputs: Inputs) -> Iterator[Row]:
    """These have no targets. A ratio is our time over that of the baseline beside it."""
    for size in ("small",) if inputs.quick else SPARSE:
        plan = inputs.sized(SPARSE[size])
        path, lasting = inputs.file(plan), inputs.file(replace(plan, ties="lasting", degree=20, churn=0.1))
        for rows in (_in_python(path), _on_the_command_line(path, lasting, inputs.file(DENSE[size]))):
            yield from (row._replace(figure=f"{size}: {row.figure}") for row in rows)
    for rows_in_file in (2000,) if inputs.quick else FILE_ROWS:
        bare, *figures = formats.from_files(formats.edges(rows_in_file))
        for figure in figures:
            yield _row(f"Reading {figure.case}", figure.rows, figure.seconds, (bare.case, bare.seconds))
