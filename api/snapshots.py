"""A series of NetworkX graphs or adjacency matrices as a table of edges."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from graphtide.connectors.reading.graphs import graph_edges, matrix_edges, weighted_edges
from graphtide.connectors.reading.objects import to_series
from graphtide.connectors.reading.options import NODES, ReadOptions
from graphtide.connectors.reading.times import UNREADABLE, read_times, settle_time_format
from graphtide.core.errors import InputError
from graphtide.stream.grid import SECOND, Grid


def _is_snapshot(value: Any) -> bool:
    return hasattr(value, "adjacency") or len(getattr(value, "shape", ())) == 2


def as_series(data: Any) -> tuple[Any, bool]:
    """The data, and whether it is a series of snapshots. An iterator is made a list, and one graph a table."""
    if hasattr(data, "adjacency"):
        return graph_edges(data), False
    if hasattr(data, "tocoo"):
        return [data], True
    if isinstance(data, Iterator) and not hasattr(data, "__arrow_c_stream__"):
        data = list(data)
    if isinstance(data, np.ndarray):
        return data, data.ndim == 3
    values = data.values() if isinstance(data, Mapping) else data if isinstance(data, Sequence) else ()
    return data, _is_snapshot(next(iter(values), None))


def edge_table(series: Any, grid: Grid | None, nodes: Sequence[Any] | None, options: ReadOptions) -> pl.DataFrame:
    """A mapping's keys are its snapshots' times. Those of a list fill one window each, from the grid's origin."""
    if isinstance(series, Mapping):
        keys = to_series("time", list(series))
        spelling = options.time_format or settle_time_format(keys, "year")
        times = read_times(keys, ReadOptions(time_format=spelling, timezone=options.timezone)).tolist()
        if UNREADABLE in times:
            raise InputError(f"the key {list(series)[times.index(UNREADABLE)]!r} is not a time")
        series = series.values()
    else:
        times = [grid.start(step) if grid else step * SECOND for step in range(len(series))]
    names = None if nodes is None else to_series("source", list(nodes)).cast(pl.String)
    tables = []
    for time, snapshot in zip(times, series, strict=True):
        if not _is_snapshot(snapshot):
            raise InputError(f"a series holds graphs or square matrices, not a {type(snapshot).__name__}")
        edges = weighted_edges(snapshot) if hasattr(snapshot, "adjacency") else _of_matrix(snapshot, names)
        tables.append(
            edges.with_columns(pl.col("source", "target").cast(pl.String), time=pl.lit(time, pl.Datetime("us", "UTC")))
        )
    return pl.concat(tables, how="vertical_relaxed")


def _of_matrix(matrix: Any, names: pl.Series | None) -> pl.DataFrame:
    if names is None and hasattr(matrix, "iloc"):
        names = to_series("source", list(matrix.columns))
    if matrix.shape[0] != matrix.shape[1] or (names is not None and len(names) != matrix.shape[0]):
        raise InputError(f"a matrix must be square, with one row for each of `nodes`, but one has shape {matrix.shape}")
    edges = matrix_edges(matrix)
    return edges if names is None else edges.with_columns(**{end: names.gather(edges[end]) for end in NODES})
