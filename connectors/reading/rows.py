"""Rows as they were written, and the one step that makes a batch of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.times import EARLIEST, LATEST, UNREADABLE, read_times, settle_time_format
from graphtide.connectors.reading.weights import read_weights, settle_decimal
from graphtide.core.arrays import Bools, Ints
from graphtide.core.errors import InputError
from graphtide.stream.batch import ADD, DEFAULT_GRAPH, INTERACTION, REMOVE, SCHEMA, Reject

_OPS = {"": INTERACTION, "add": ADD, "remove": REMOVE}
_BAD_OP = 2
_REASONS = {
    "node": "the source or the target is missing, or is neither text nor a number (--columns can name another field)",
    "time": "the time is missing, ambiguous or unreadable (see --time-format)",
    "weight": "the weight is not a finite number, or is ambiguous (see --decimal)",
    "negative_weight": "the weight is negative: add --negative-weights drop or --negative-weights absolute",
    "op": "op is neither add nor remove (--columns op=- ignores it)",
}


@dataclass(frozen=True, slots=True)
class Rows:
    columns: dict[str, pl.Series]  # by role
    locate: Callable[[int], tuple[str, str]]  # a row's place and its text, which is empty for an empty row
    rejects: list[Reject] = field(default_factory=list)  # records that never became rows
    separator: str | None = None

    def written_times(self) -> pl.Series:
        day, clock = self.columns["time"], self.columns.get("clock")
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
    """Each row becomes an edge or a reject, whatever the other rows hold."""
    source, target = _names(rows.columns["source"]), _names(rows.columns["target"])
    count, written = len(source), rows.written_times()
    times = read_times(written, options)
    if fallback_times is not None and written.has_nulls():
        absent = written.is_null().to_numpy() & (fallback_times >= EARLIEST) & (fallback_times <= LATEST)
        times = np.where(absent, fallback_times, times)
    weights = read_weights(rows.columns["weight"], options.decimal) if "weight" in rows.columns else np.ones(count)
    if options.negative_weights == "absolute":
        weights = np.abs(weights)
    ops = _ops(rows.columns["op"]) if "op" in rows.columns else np.zeros(count, np.int8)

    edges = source.to_frame("source").hstack(
        [target.alias("target"), pl.Series("time", times), pl.Series("weight", weights), pl.Series("op", ops)],
        in_place=True,
    )
    if "graph" in rows.columns and (graph := rows.columns["graph"]).null_count() < count:
        graph = _names(graph)
        edges = edges.hstack(
            [(graph.set(pl.Series(blank), DEFAULT_GRAPH) if (blank := _blank(graph)).any() else graph).alias("graph")]
        )

    faults = {
        "node": _blank(source) | _blank(target),
        "time": times == UNREADABLE,
        "weight": ~np.isfinite(weights),
        "negative_weight": weights < 0,
        "op": ops == _BAD_OP,
    }
    bad = np.logical_or.reduce(list(faults.values()))
    if not bad.any():
        return Converted(edges, np.arange(count), rows.rejects)
    reasons = _REASONS | ({"negative_weight": "the weight is negative"} if options.negative_weights else {})
    rejects = list(rows.rejects)
    for row in np.flatnonzero(bad).tolist():
        where, record = rows.locate(row)
        if record:
            kind = next(kind for kind, fault in faults.items() if fault[row])
            rejects.append(Reject(where, kind, reasons[kind], record))
    return Converted(edges.filter(pl.Series(~bad)), np.flatnonzero(~bad), rejects)


def _names(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column
    if column.dtype.is_float():  # pandas turns whole numbers into floats wherever one is missing
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with((whole == column).fill_null(False), column.cast(pl.String))
    if column.dtype.is_nested() or column.dtype in (pl.Boolean, pl.Object):
        return pl.Series(dtype=pl.String).extend_constant(None, len(column))
    return column.cast(pl.String, strict=False)


def _blank(names: pl.Series) -> Bools:
    blank = names == ""
    if blank.has_nulls() or blank.any():
        return blank.fill_null(True).to_numpy()
    return np.zeros(len(names), np.bool_)


def _ops(column: pl.Series) -> np.typing.NDArray[np.int8]:
    if column.dtype == SCHEMA["op"]:
        codes = column.fill_null(INTERACTION).to_numpy()
        return np.where(np.isin(codes, list(_OPS.values())), codes, _BAD_OP).astype(np.int8)
    words = _names(column).fill_null("")
    ops = np.full(len(words), _BAD_OP, np.int8)
    for word, op in _OPS.items():
        ops[(words == word).to_numpy()] = op
    if len(rest := np.flatnonzero(ops == _BAD_OP)):
        tidied = words.gather(rest).str.strip_chars().str.to_lowercase()
        ops[rest] = tidied.replace_strict(_OPS, default=_BAD_OP, return_dtype=pl.Int8).to_numpy()
    return ops


def thin(column: pl.Series, size: int = 4096) -> pl.Series:
    """A few thousand values, evenly spread, copied so that they keep no block of the file alive."""
    sample = column.gather_every(max(1, len(column) // size))
    return pl.Series(column.name, sample.to_list(), pl.String) if column.dtype == pl.String else sample


def settle(rows: Rows, options: ReadOptions, times: pl.Series | None = None) -> ReadOptions:
    """Fill in what a whole table shows about its own spelling, or say which option it leaves open."""
    times, weights = rows.written_times() if times is None else times, rows.columns.get("weight")
    return msgspec.structs.replace(
        options,
        time_format=options.time_format or settle_time_format(thin(times, 20_000), times.name),
        decimal=options.decimal or (None if weights is None else settle_decimal(thin(weights), rows.separator)),
    )


def refuse_if_misread(read: int, rejects: Sequence[Reject], options: ReadOptions) -> None:
    """A stray bad row is set aside. When a fault runs through a table, the table needs an option instead."""
    habits = ("encoding",) if options.negative_weights else ("encoding", "negative_weight")
    groups = [[reject for reject in rejects if reject.kind == kind] for kind in habits]
    widespread = [group for group in groups if len(group) > max(1, read / 100)]
    if widespread or (rejects and not read):
        first = widespread[0][0] if widespread else rejects[0]
        raise InputError(f"{first.where}: {first.reason}; the row is {first.record[:100]!r}")


def note_on_weights(rows: Rows) -> str:
    """Empty cells among weights may be an oversight, or a spreadsheet's errors."""
    weights = rows.columns.get("weight")
    if weights is None or not len(empty := (weights.is_null() & rows.columns["source"].is_not_null()).arg_true()):
        return ""
    return f"rows with no weight, such as {rows.locate(empty[0])[0]}, count as weight 1"


def join(batches: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Batches as one, though only some may name their graph."""
    if len({batch.width for batch in batches}) > 1:
        return pl.concat(batches, how="diagonal").with_columns(pl.col("graph").fill_null(DEFAULT_GRAPH))
    return pl.concat(batches) if batches else pl.DataFrame(schema=SCHEMA)


def by_time(edges: pl.DataFrame) -> pl.DataFrame:
    return edges if edges["time"].is_sorted() else edges.rechunk().sort("time", maintain_order=True)
