"""Planted streams as batches of named nodes and times."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from graphtide.core.arrays import Ints
from graphtide.core.generators.planted import NO_COMMUNITY, Plan, Step, generate
from graphtide.core.generators.series import ABSENT, Series
from graphtide.stream.batch import DEFAULT_GRAPH, EPOCH, SCHEMA, to_datetime

MICROSECOND = timedelta(microseconds=1)
START = (datetime(2024, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND  # a Monday
HOUR = timedelta(hours=1) // MICROSECOND
TICK = 200_000  # microseconds of a paced stream that are sent together


def names(nodes: Ints) -> pl.Series:
    """Node 7 is called n7."""
    return "n" + pl.Series(nodes).cast(pl.String)


def edges(step: Step, start: int = START, window: int = HOUR) -> pl.DataFrame:
    """One step's events in SCHEMA, for a stream that begins at `start`. Times are in microseconds."""
    times = start + step.window * window + (step.moment * window).astype(np.int64)
    columns = [names(step.source), names(step.target), times, step.weight, step.op]
    return pl.DataFrame(dict(zip(SCHEMA, columns, strict=True)), SCHEMA)


def memberships(step: Step) -> pl.DataFrame:
    """The planted communities: node, community."""
    placed = step.communities != NO_COMMUNITY
    return pl.DataFrame({"node": names(step.nodes[placed]), "community": step.communities[placed]})


def truth(graph: str, step: Step, start: int = START, window: int = HOUR) -> dict[str, object]:
    """What was planted in one window, ready to be written as JSON."""
    groups = memberships(step).group_by("community").agg("node").sort("community")
    transition = step.transition
    return {
        "graph": graph,
        "window_start": to_datetime(start + step.window * window),
        "phase_change": step.phase_change,
        "transition": transition and {"type": transition.kind, "communities": transition.communities},
        "communities": dict(groups.iter_rows()),
        "rings": [{"shape": ring.shape, "members": names(members).to_list()} for ring, members in step.rings],
    }


def series_steps(series: Series) -> Iterator[Step]:
    """A series of matrices as a stream, with one event for each pair that has weight."""
    for window, matrix in enumerate(series):
        source, target = np.nonzero(np.triu(matrix, 1))
        present = np.flatnonzero(series.labels[window] != ABSENT)
        yield Step(
            window=window,
            source=source,
            target=target,
            moment=np.linspace(0, 1, len(source), endpoint=False),
            weight=matrix[source, target],
            op=np.zeros_like(source),
            nodes=present,
            communities=np.maximum(series.labels[window][present], NO_COMMUNITY),
            transition=None,
            phase_change=window in series.changes,
        )


def steps(model: Plan | Callable[[int], Series], graphs: int = 1, seed: int = 0) -> Iterator[dict[str, Step]]:
    """Each window's step for every graph. The graphs follow one model, each with its own luck."""
    titles = [DEFAULT_GRAPH] if graphs == 1 else [f"g{number}" for number in range(graphs)]
    seed += model.seed if isinstance(model, Plan) else 0
    streams = [
        generate(replace(model, seed=luck)) if isinstance(model, Plan) else series_steps(model(luck))
        for luck in range(seed * graphs, (seed + 1) * graphs)
    ]
    return (dict(zip(titles, together, strict=True)) for together in zip(*streams, strict=True))


def batch(together: dict[str, Step], start: int = START, window: int = HOUR) -> pl.DataFrame:
    """One window of every graph, in time order, with a `graph` column if there are several."""
    if DEFAULT_GRAPH in together:
        return edges(together[DEFAULT_GRAPH], start, window)
    parts = [edges(step, start, window).with_columns(graph=pl.lit(graph)) for graph, step in together.items()]
    return pl.concat(parts).sort("time", maintain_order=True)


def batches(plan: Plan, *, graphs: int = 1, start: int = START, window: int = HOUR) -> Iterator[pl.DataFrame]:
    """One batch for each window, which an outage may leave empty.

    >>> [batch.columns for batch in batches(Plan(windows=1))]
    [['source', 'target', 'time', 'weight', 'op']]
    """
    return (batch(together, start, window) for together in steps(plan, graphs))


def paced(stream: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Hold events back until the clock reaches their time."""
    for whole in stream:
        sent = 0
        while sent < whole.height:
            wait = whole["time"][sent] - time.time_ns() // 1000
            time.sleep(max(wait + TICK, 0) / 1e6)
            due = max(int(whole["time"].search_sorted(time.time_ns() // 1000, "right")), sent + 1)
            yield whole[sent:due]
            sent = due
