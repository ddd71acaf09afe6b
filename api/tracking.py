"""A whole data set through the tracker, in one call."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from graphtide.connectors.answers.attributes import Attributes
from graphtide.connectors.files import open_files, read_ahead
from graphtide.connectors.reading.intervals import Overlaps
from graphtide.connectors.reading.options import DECIMALS, NEGATIVE_WEIGHTS, NONE, TIME_FORMATS, ReadOptions
from graphtide.connectors.reading.rows import by_time, convert
from graphtide.connectors.reading.settling import notes_on, refuse_if_misread, settle
from graphtide.connectors.reading.tables import to_rows
from graphtide.connectors.reading.window import Sample, choose_grid
from graphtide.core.errors import InputError
from graphtide.result import Result
from graphtide.snapshots import as_series, edge_table
from graphtide.stream.batch import EXPIRE, Reject
from graphtide.stream.grid import Grid
from graphtide.stream.plan import Seeds
from graphtide.stream.settings import Settings
from graphtide.stream.tracker import Tracker

_DEFAULTS = Settings()
_BATCH_ROWS = 1 << 20


def _as_arguments(message: str) -> str:
    """`add --time-format excel` as `add time_format="excel"`."""

    def argument(option: re.Match[str]) -> str:
        name = option[1].replace("-", "_")
        return f'{name}="{option[2].strip(chr(39))}"' if option[2] else f"`{name}`"

    values = "|".join((*TIME_FORMATS, *NEGATIVE_WEIGHTS, *DECIMALS, NONE))
    names = "|".join(field.replace("_", "-") for field in ReadOptions.__struct_fields__)
    return re.sub(rf"--({names})(?: ((?:{values})\b|\w+[=,][\w=,.@-]*[\w-]|'.'))?", argument, message)


@contextmanager
def naming_arguments() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(_as_arguments(str(error))) from None


@naming_arguments()
def track(
    data: Any,
    window: str | timedelta | None = None,
    *,
    seeds: Seeds = (),
    only_seeds: bool = False,
    sensitivity: float = _DEFAULTS.sensitivity,
    min_size: int = _DEFAULTS.min_size,
    resolution: float = _DEFAULTS.resolution,
    memory: int | None = _DEFAULTS.memory,
    timezone: str = "UTC",
    origin: str | date | None = None,
    columns: str | Sequence[str] | Mapping[str, str] | None = None,
    nodes: Sequence[Any] | None = None,
    attributes: Any = None,
    time_format: str | None = None,
    negative_weights: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    list_separator: str | None = None,
    kinds: str | Sequence[str] | None = None,
    duration_unit: str | None = None,
) -> Result:
    """Follow the communities of `data` from its first event to its last.

    `data` is a pandas, polars or Arrow table, a dict of columns, a list of dicts, one path or several, or a series
    of NetworkX graphs or adjacency matrices: a list, or a dict from times to snapshots. Rows may come in any order.
    Without a `window`, one is chosen from the data. `nodes` names the rows of matrices.
    `attributes` is a table of what is known about the nodes, by which communities are described. The other arguments
    are the options of `graphtide run`.
    Rows that cannot be read raise a warning and are listed in the result's `rejects`.

    >>> import networkx as nx
    >>> result = track([nx.ring_of_cliques(3, 8)] * 6)
    >>> result.events["type"].to_list()
    ['community.birth', 'community.birth', 'community.birth']
    """
    options = ReadOptions(
        columns=spelled(columns),
        time_format=time_format,
        timezone=timezone,
        negative_weights=negative_weights,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        list_separator=list_separator,
        kinds=spelled(kinds),
        duration_unit=duration_unit,
    )
    described = Attributes.read(attributes)
    with opened(data, window, origin, nodes, options) as source:
        tracker = Tracker(
            source.grid,
            seeds=seeds,
            only_seeds=only_seeds,
            sensitivity=sensitivity,
            min_size=min_size,
            resolution=resolution,
            memory=memory,
        )
        steps, rejects = [], []
        for batch, unreadable in source.batches:
            steps.append(tracker.feed(batch))
            rejects += unreadable
        steps.append(tracker.finish())

    rejects += [reject for step in steps for reject in step.rejects + step.late]
    warn_of(rejects, " (see `rejects`)")
    return Result(
        [outcome for step in steps for outcome in step.outcomes],
        source.grid,
        rejects,
        source.notes,
        first_window=0 if source.is_numbered else None,
        as_pandas=hasattr(data, "iloc"),
        attributes=described,
    )


class Source(NamedTuple):
    grid: Grid
    notes: list[str]
    batches: Iterator[tuple[pl.DataFrame, list[Reject]]]
    is_numbered: bool  # a list of snapshots, which has no times


@contextmanager
def opened(
    data: Any,
    window: str | timedelta | None,
    origin: str | date | None,
    nodes: Sequence[Any] | None,
    options: ReadOptions,
) -> Iterator[Source]:
    data, is_series = as_series(data)
    numbered = is_series and not isinstance(data, Mapping)
    if numbered:
        window = window or "1s"
    given = None if window is None else Grid.parse(window, options.timezone, origin)
    if is_series:
        data = edge_table(data, given, nodes, options)
        options = replace(options, list_separator=NONE)

    with ExitStack() as cleanup:
        batches: Iterator[tuple[pl.DataFrame, list[Reject]]]
        if paths := _paths(data):
            source = cleanup.enter_context(open_files(paths, options))
            grid, reason = source.choose_grid(window, origin)
            notes = source.notes
            batches = ((chunk.edges, chunk.rejects) for chunk in source.chunks())
        else:
            edges, unread, notes = _read_table(data, options)
            grid, reason = choose_grid(Sample.of(edges, is_series), window, options.timezone, origin)
            batches = ((part, [] if at else unread) for at, part in enumerate(edges.iter_slices(_BATCH_ROWS)))
        notes = [_as_arguments(note) for note in notes] + [f"The window is {grid}: {reason}."] * bool(reason)
        yield Source(grid, notes, cleanup.enter_context(read_ahead(batches)), numbered)


def warn_of(rejects: list[Reject], hint: str = "") -> None:
    if rejects:
        first = f"{rejects[0].where}: {_as_arguments(rejects[0].reason)}"
        warnings.warn(f"rows set aside: {len(rejects)}{hint}. {first}", stacklevel=4)


def spelled(columns: str | Sequence[str] | Mapping[str, str] | None) -> str | None:
    if isinstance(columns, Mapping):
        return ",".join(f"{role}={name}" for role, name in columns.items())
    return columns if columns is None or isinstance(columns, str) else ",".join(columns)


def _paths(data: Any) -> list[str | os.PathLike[str]]:
    items = data if isinstance(data, list | tuple) else [data]
    return list(items) if all(isinstance(item, str | os.PathLike) for item in items) else []


def _read_table(data: Any, options: ReadOptions) -> tuple[pl.DataFrame, list[Reject], list[str]]:
    rows = to_rows(data, options)
    settled, timed = settle(rows, options), rows.has("time")
    edges, _, rejects = convert(rows, settled, None if timed else np.zeros(len(rows.columns["time"]), np.int64))
    refuse_if_misread(edges.height, rejects, options)
    if edges.is_empty():
        raise InputError("there are no edge events")
    edges, notes = by_time(edges), notes_on(rows, options, settled)
    notes += ["there is no time, so the graph is one snapshot"] * (not timed)
    return Overlaps().resolve(edges) if (edges["op"] == EXPIRE).any() else edges, rejects, notes
