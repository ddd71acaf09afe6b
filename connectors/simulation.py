"""Planted streams as batches of named nodes and times."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from graphtide.core.arrays import Ints
from graphtide.core.generators.planted import NO_COMMUNITY, Plan, Step, generate
from graphtide.stream.batch import DEFAULT_GRAPH, EPOCH, SCHEMA

MICROSECOND = timedelta(microseconds=1)
START = (datetime(2024, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND  # a Monday
HOUR = timedelta(hours=1) // MICROSECOND


def names(nodes: Ints) -> pl.Series:
    """Node 7 is called n7."""
    return "n" + pl.Series(nodes).cast(pl.String)


def edges(step: Step, start: int = START, window: int = HOUR) -> pl.DataFrame:
    """One step's events in SCHEMA, for a stream that begins at `start`. Times are in microseconds."""
    time = start + step.window * window + (step.moment * window).astype(np.int64)
    columns = [names(step.source), names(step.target), time, step.weight, step.op]
    return pl.DataFrame(dict(zip(SCHEMA, columns, strict=True)), SCHEMA)


def memberships(step: Step) -> pl.DataFrame:
    """The planted communities: node, community."""
    placed = step.communities != NO_COMMUNITY
    return pl.DataFrame({"node": names(step.nodes[placed]), "community": step.communities[placed]})


def steps(plan: Plan, graphs: int = 1) -> Iterator[dict[str, Step]]:
    """Each window's step for every graph. The graphs follow one plan, each with its own luck."""
    titles = [DEFAULT_GRAPH] if graphs == 1 else [f"g{number}" for number in range(graphs)]
    streams = [generate(replace(plan, seed=plan.seed * graphs + number)) for number in range(graphs)]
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
