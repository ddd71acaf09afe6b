"""Rows as they were written, and the one step that makes a batch of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphtide.connectors.reading import names
from graphtide.connectors.reading.intervals import read_ends, with_ends
from graphtide.connectors.reading.lists import TIE_LIMIT, spread
from graphtide.connectors.reading.ops import BAD_OP, read_actions, read_ops
from graphtide.connectors.reading.options import NODES, NONE, ROLES, USUAL, Conventions, ReadOptions
from graphtide.connectors.reading.times import EARLIEST, LATEST, UNREADABLE, read_times
from graphtide.connectors.reading.weights import read_weights
from graphtide.core.arrays import Bools, Ints
from graphtide.stream.batch import DEFAULT_GRAPH, SCHEMA, Reject, alike

Locate = Callable[[int], tuple[str, str]]  # a row's place and its text, which is empty for an empty row

COUNT_LIMIT = 10**12  # events that one row may sum

# By fault: its kind of Reject, and the reason.
_FAULTS = {
    "too many": ("node", f"the record lists more than {TIE_LIMIT:,} ties, which is the limit"),
    "rounded": ("node", "an id was stored as a float, and has lost digits: store or export the ids as text"),
    "node": (
        "node",
        "the source or the target is missing, or is neither text nor a number (--columns can name another field)",
    ),
    "time": ("time", "the time is missing, ambiguous or unreadable (see --time-format)"),
    "end": ("time", "the end or the duration is unreadable, or before the start (--columns end=-,duration=- skips it)"),
    "weight": ("weight", "the weight is not a finite number, or is ambiguous (see --decimal)"),
    "count": ("weight", f"the count is not a whole number from 1 to {COUNT_LIMIT:,}"),
    "negative": (
        "negative_weight",
        "the weight is negative: add --negative-weights drop or --negative-weights absolute",
    ),
    "dropped": ("negative_weight", "the weight is negative"),
    "op": ("op", "op is no word for add or remove (--columns op=- ignores it)"),
}


@dataclass(frozen=True, slots=True)
class Rows:
    columns: dict[str, pl.Series]  # by role, each named as it was written
    locate: Locate
    rejects: list[Reject] = field(default_factory=list)  # records that never became rows
    separator: str | None = None
    fields: tuple[str, ...] = ()  # the keys, if the rows were objects
    tidy: bool = False  # the names are known to be ASCII, with no spaces around them

    def __post_init__(self) -> None:
        count = len(next(iter(self.columns.values()), ()))
        for role in ROLES[:3]:
            if role not in self.columns:
                self.columns[role] = pl.Series(dtype=pl.Float64).extend_constant(None, count)

    def has(self, role: str) -> bool:
        """Whether any row has this field, even if it is empty."""
        return role in self.columns and (self.columns[role].name != "" or self.columns[role].count() > 0)

    def written_times(self, options: ReadOptions) -> pl.Series:
        day, clock = self.columns["time"], self.columns.get("clock")
        if (options.conventions or USUAL).dated_by_rival:
            return self.columns.get("rival", day)
        if clock is None:
            return day
        if clock.dtype not in (pl.String, pl.Time):
            return clock
        # Beside a date, `time` is either the time of day or a whole timestamp.
        hours = clock.cast(pl.String).str.replace(r"^\s*(1899-12-3\d )?", "")  # the day that spreadsheets add
        joined = day.cast(pl.String).str.replace(r"[T ]00:00:00[.0]*$", "") + " " + hours
        return joined.zip_with(hours.str.contains(r"^\d\d?:").fill_null(False), hours.fill_null(day.cast(pl.String)))


class Converted(NamedTuple):
    edges: pl.DataFrame
    kept: Ints  # the row that each edge came from
    rejects: list[Reject]


def convert(rows: Rows, options: ReadOptions, fallback_times: Ints | None = None) -> Converted:
    """Each row becomes edges or a reject, whatever the other rows hold. An empty list of targets gives neither."""
    conventions = options.conventions or USUAL
    columns, origin, shares, too_many = spread(rows.columns | {"time": rows.written_times(options)}, options)
    count, faults = len(origin), {} if too_many is None else {"too many": too_many}

    ends = []
    for role in NODES:
        column = names.as_text(columns[role])
        column = column if rows.tidy or columns[role].dtype.is_numeric() else names.tidy(column)
        lost = names.rounded(columns[role])
        if role in conventions.float_names:
            column, lost = names.from_floats(column)
        faults["rounded"] = faults.get("rounded", False) | lost
        faults["node"] = faults.get("node", False) | names.blank(column)
        ends.append(column.alias(role))
    if options.kinds not in (None, NONE):
        ends = [(f"{kind}:" + end).alias(end.name) for kind, end in zip(options.kinds.split(","), ends, strict=True)]

    times = read_times(columns["time"], options)
    if fallback_times is not None and columns["time"].has_nulls():
        stamps = fallback_times[origin]
        times = np.where(
            columns["time"].is_null().to_numpy() & (stamps >= EARLIEST) & (stamps <= LATEST), stamps, times
        )
    faults["time"] = times == UNREADABLE
    until = read_ends(columns, times, options) if "end" in columns or "duration" in columns else None
    if until is not None:
        faults["end"] = until == UNREADABLE

    summed = read_weights(columns["count"], options.decimal) if "count" in columns else np.ones(count)
    weights = read_weights(columns["weight"], options.decimal) if "weight" in columns else summed
    weights = np.abs(weights) if options.negative_weights == "absolute" else weights
    weights = weights if shares is None else weights * shares
    ops = _ops(columns, conventions, count)
    if "count" in columns:
        faults["count"] = ~((summed >= 1) & (summed <= COUNT_LIMIT) & (summed == np.floor(summed)))
    faults["weight"] = ~np.isfinite(weights)
    faults["dropped" if options.negative_weights else "negative"] = weights < 0
    faults["op"] = ops == BAD_OP

    rest = [ends[1], pl.Series("time", times), pl.Series("weight", weights), pl.Series("op", ops)]
    if "count" in columns:
        rest.append(pl.Series("count", np.where(faults["count"], 1, summed).astype(np.int64)))
    if "graph" in columns and columns["graph"].null_count() < count:
        graph = names.as_text(columns["graph"]).alias("graph")
        rest.append(graph.set(pl.Series(blank), DEFAULT_GRAPH) if (blank := names.blank(graph)).any() else graph)
    edges, rejects = ends[0].to_frame().hstack(rest, in_place=True), rows.rejects

    if (bad := np.logical_or.reduce(list(faults.values()))).any():
        rejects = rejects + _rejects(rows, edges, origin, np.flatnonzero(bad), faults)
        good = ~np.isin(origin, origin[bad])
        edges, origin, until = edges.filter(pl.Series(good)), origin[good], None if until is None else until[good]
    if until is not None:
        edges, ties = with_ends(edges, until)
        origin = origin[ties]
    return Converted(edges, origin, rejects)


def _ops(columns: dict[str, pl.Series], conventions: Conventions, count: int) -> NDArray[np.int8]:
    ops = np.zeros(count, np.int8)
    if "action" in columns and conventions.actions != "other words":
        ops = read_actions(columns["action"], conventions.actions)
    for role in ("op", "change"):
        if role in columns:
            ops = np.where(columns[role].is_null().to_numpy(), ops, read_ops(columns[role], role))
    return ops


def _rejects(rows: Rows, edges: pl.DataFrame, origin: Ints, bad: Ints, faults: dict[str, Bools]) -> list[Reject]:
    rejects, graphs = [], edges.get_column("graph", default=None)
    for tie in bad[np.unique(origin[bad], return_index=True)[1]].tolist():
        where, record = rows.locate(int(origin[tie]))
        if record:
            kind, reason = next(_FAULTS[name] for name, fault in faults.items() if fault[tie])
            rejects.append(Reject(where, kind, reason, record, DEFAULT_GRAPH if graphs is None else graphs[tie]))
    return rejects


def thin(column: pl.Series, size: int = 4096) -> pl.Series:
    """A few thousand values, evenly spread, copied so that they keep no block of the file alive."""
    sample = column.gather_every(max(1, len(column) // size))
    return pl.Series(column.name, sample.to_list(), pl.String) if column.dtype == pl.String else sample


def join(batches: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(alike(batches)) if batches else pl.DataFrame(schema=SCHEMA)


def by_time(edges: pl.DataFrame) -> pl.DataFrame:
    return edges if edges["time"].is_sorted() else edges.rechunk().sort("time", maintain_order=True)
