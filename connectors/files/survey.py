"""The look that a file is given before it is read: how it spells its values, and what times it holds."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from graphtide.connectors.files.formats import Table
from graphtide.connectors.files.ordering import Extent
from graphtide.connectors.reading.options import NODES, NONE, USUAL, ReadOptions
from graphtide.connectors.reading.rows import Converted, Rows, convert, thin
from graphtide.connectors.reading.settling import notes_on, refuse_if_misread, settle
from graphtide.connectors.reading.times import UNREADABLE, read_times, settle_time_format
from graphtide.connectors.reading.window import MOST_WINDOWS
from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError
from graphtide.stream.grid import SECOND

_DATE = re.compile(
    r"(?<!\d)(\d{4}[-_./]\d\d[-_./]\d\d(T\d\d:\d\d(:\d\d)?)?|\d\d[-_.]\d\d[-_.]\d{4}|(19|20)\d\d[-_./](0\d|1[0-2]))(?!\d)"
)


class Survey(NamedTuple):
    table: Table
    options: ReadOptions  # with what the file itself has settled
    extents: list[Extent]
    ticks: Ints | None  # the distinct times, if they are few
    notes: list[str]
    time: int | None = None  # of every row, if the file is one snapshot
    has_ends: bool = False

    def convert(self, rows: Rows) -> Converted:
        times = None if self.time is None else np.full(len(rows.columns["time"]), self.time)
        return convert(rows, self.options, times)

    def at(self, time: int) -> "Survey":
        extents = [Extent.of(np.full(extent.rows, time)) for extent in self.extents]
        return self._replace(time=time, extents=extents, ticks=np.array([time]))


def survey(table: Table, given: ReadOptions) -> Survey:
    """Past the first block, only the times are parsed, unless a row can be several edges."""
    given = replace(given, kinds=given.kinds or table.kinds)
    blocks = table.blocks(given, only_times_after=1)
    first = next(blocks, None)
    if first is None:
        return Survey(table, given, [], np.empty(0, np.int64), [])
    samples: list[pl.Series] = []

    def times_of(rows: Rows, options: ReadOptions) -> Ints:
        written = rows.written_times(options)
        samples.append(thin(written, 256) if samples else thin(written))
        return read_times(written, options)

    sample, (extents, ticks) = None, _extents([])
    if first.has("time"):
        extents, ticks = _extents(times_of(rows, given) for rows in chain([first], blocks))
        if not any(part.dtype.is_nested() for part in samples):
            alike = len({part.dtype for part in samples}) == 1
            sample = pl.concat(samples if alike else [part.cast(pl.String) for part in samples])
    options = settle(first, given, sample)
    conventions = options.conventions or USUAL
    has_ends = bool(first.columns.keys() & {"end", "duration"}) or conventions.timeset == "intervals"
    found = Survey(
        table, options, extents, ticks, notes_on(first, given, options), None if first.has("time") else 0, has_ends
    )
    edges, _, rejects = found.convert(first)
    refuse_if_misread(edges.height, rejects, options)
    listed = conventions.timeset or any(column.dtype.is_nested() for column in first.columns.values())
    listed = listed or options.list_separator not in (None, NONE)
    if sample is None or has_ends or listed:
        extents, ticks = _extents(found.convert(rows).edges["time"].to_numpy() for rows in table.blocks(options))
    elif conventions.dated_by_rival or options.time_format != given.time_format or _differ(sample, options, given):
        extents, ticks = _extents(times_of(rows, options) for rows in table.blocks(options, only_times_after=0))
    return found._replace(extents=extents, ticks=ticks)


def _differ(sample: pl.Series, settled: ReadOptions, given: ReadOptions) -> bool:
    """Whether the decimal mark changes these times."""
    return settled.decimal != given.decimal and bool((read_times(sample, settled) != read_times(sample, given)).any())


def _extents(blocks: Iterable[Ints]) -> tuple[list[Extent], Ints | None]:
    extents, ticks = [], np.empty(0, np.int64)
    for times in blocks:
        extents.append(Extent.of(times))
        if len(ticks) <= MOST_WINDOWS:
            ticks = np.union1d(ticks, pl.Series(times[times != UNREADABLE]).unique().head(MOST_WINDOWS + 1))
    return extents, ticks if len(ticks) <= MOST_WINDOWS else None


def agree(surveys: Sequence[Survey]) -> list[Survey]:
    """A convention that shows in one file holds for the others, so that a node has one name in all of them."""
    kinds = next(filter(None, (each.options.kinds for each in surveys)), None)
    listing = next((each.options for each in surveys if each.options.list_separator), None)
    agreed = []
    for each in surveys:
        options = replace(each.options, kinds=each.options.kinds or kinds)
        if listing and not options.list_separator:
            conventions = replace(options.conventions or USUAL, lists=(listing.conventions or USUAL).lists)
            options = replace(options, list_separator=listing.list_separator, conventions=conventions)
        agreed.append(each._replace(options=options))
    return agreed


def are_weights(tables: Sequence[Table], options: ReadOptions) -> bool:
    """Whether the third column of these files is a weight: no pair has two, and no file goes on from another."""
    spans = []
    for table in tables:
        edges = convert(
            rows := next(table.blocks(options)), options, np.zeros(len(rows.columns["time"]), np.int64)
        ).edges
        if edges.is_empty() or edges.select(NODES).n_unique() < edges.height:
            return False
        spans.append((edges["weight"].min(), edges["weight"].max()))
    return any(later[0] < earlier[1] or later == earlier for earlier, later in pairwise(sorted(spans)))  # type: ignore[operator]


def date_snapshots(surveys: Sequence[Survey], options: ReadOptions) -> tuple[list[Survey], str]:
    """Give each file that has no time the date or the number in its name, or else its place among the others."""
    names = [each.table.name for each in surveys if each.time is not None]
    if not names:
        return list(surveys), ""
    labels = _labels(names)
    if labels is None and len(names) < len(surveys):
        raise InputError(
            f"{names[0]}: it has no time, though other files have: add a column, or put a date in its name"
        )
    if labels is None:
        times = [step * SECOND for step in range(len(names))]
        dating = "in the order given" if len(names) > 1 else ""
    else:
        texts = pl.Series(labels)
        spelling = options.time_format or settle_time_format(texts, "name")
        times = read_times(texts, replace(options, time_format=spelling)).tolist()
        if UNREADABLE in times:
            raise InputError(f"{names[times.index(UNREADABLE)]}: it has no time, and the one in its name is unreadable")
        dating = f"at the time in its name, such as {labels[0]}"
    dated = iter(times)
    subject = (
        f"{names[0]} has no time, so it is" if len(names) == 1 else f"{len(names):,} files have no time, so each is"
    )
    note = f"{subject} one snapshot{', ' * bool(dating)}{dating}"
    return [each if each.time is None else each.at(next(dated)) for each in surveys], note


def _labels(names: Sequence[str]) -> list[str] | None:
    """The date in each name, or the one number in which the names differ."""
    paths = [PurePath(name).as_posix() for name in names] if len(names) > 1 else [PurePath(names[0]).name]
    dates = [[date[0] for date in _DATE.finditer(path)] for path in paths]
    numbers = [re.findall(r"\d+", path) for path in paths]
    if all(dates) and len({found[-1] for found in dates}) == len(paths):
        return [found[-1].replace("_", "-") for found in dates]
    if len(set(map(len, numbers))) == 1:
        varying = [list(column) for column in zip(*numbers, strict=True) if len(set(column)) > 1]
        if len(varying) == 1:
            return varying[0]
        if varying and len(set(map(tuple, numbers))) == len(paths):  # such as 2024_q1: in order, with no dates
            order = sorted(range(len(paths)), key=lambda at: list(map(int, numbers[at])))
            return [str(step) for step in np.argsort(order)]
    return None
