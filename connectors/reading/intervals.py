"""Ties with an end or a duration."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.times import LATEST, UNREADABLE, read_times
from graphtide.connectors.reading.weights import read_weights
from graphtide.core.arrays import Floats, Ints
from graphtide.core.errors import InputError
from graphtide.stream.batch import ADD, DEFAULT_GRAPH, EXPIRE, REMOVE
from graphtide.stream.grid import HOUR, MINUTE, SECOND, parse_duration

OPEN = np.iinfo(np.int64).max  # the end of a tie that still stands

_NO_END = r"(?i)^\s*(|-|na|nat|nan|null|none|\+?inf(inity)?|.*\b9999\b[-/. T].*|.*[/.]9999)\s*$"
_CLOCK = re.compile(r"(?:1899-12-3\d |(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_UNITS = {"millis": "ms", "millisec": "ms", "millisecs": "ms", "millisecond": "ms", "milliseconds": "ms"}


def unit_in(name: str) -> str | None:
    """`min` of `Duration (min)`."""
    unit = re.sub("^.*duration(in)?", "", letters := re.sub("[^a-z]", "", name.lower()))
    with suppress(InputError):
        return unit if unit != letters and _length(unit) else None
    return None


def _length(unit: str) -> float:
    return 0.001 if unit == "ns" else parse_duration("1" + _UNITS.get(unit, unit))


def _spelled_length(text: str) -> float:
    """Microseconds of `0:05:00`, `90 s`, `1h30m` or `PT5M`. NaN for anything else, such as the ambiguous `5:30`."""
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return (24 * days + hours) * HOUR + minutes * MINUTE + seconds * SECOND
    if iso := re.fullmatch(r"P([\dYMWD]*)(?:T([\d.HMS]+))?", text):
        text = (iso[1].replace("M", "mo") + (iso[2] or "")).lower()
    try:
        amount = re.fullmatch(r"([\d.e+-]+) ([a-z]+)", text)
        return float(amount[1]) * _length(amount[2]) if amount else parse_duration(text)
    except ValueError:
        return np.nan


def _lengths(column: pl.Series, options: ReadOptions) -> Floats:
    """Microseconds. NaN marks a value that is unreadable, and an empty one is 0."""
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds().cast(pl.Float64).fill_null(0).to_numpy()
    factor = _length(options.duration_unit or unit_in(column.name) or "s")
    if column.dtype.is_numeric():
        return (column.cast(pl.Float64).fill_null(0) * factor).to_numpy()
    if column.dtype.is_nested():
        return np.full(len(column), np.nan)
    texts = column.cast(pl.String, strict=False).str.strip_chars().fill_null("").replace(["", "-"], "0")
    lengths = pl.Series(read_weights(texts, options.decimal) * factor, nan_to_null=True)
    spelled = {text: float(_spelled_length(text)) for text in texts.filter(lengths.is_null()).unique()}
    if spelled:
        lengths = lengths.fill_null(texts.replace_strict(spelled, default=None, return_dtype=pl.Float64))
    return lengths.to_numpy()


def read_ends(columns: dict[str, pl.Series], starts: Ints, options: ReadOptions) -> Ints:
    """OPEN where a tie has no end yet, and UNREADABLE where it is no time or comes before the start."""
    if (column := columns.get("end")) is not None:
        ends = read_times(column, options)
        if column.dtype.is_temporal() or column.dtype.is_numeric():  # the year 9999 stands for no end
            absent = (ends == UNREADABLE) & (column.to_physical() > 0).fill_null(True).to_numpy()
        else:
            texts = column.cast(pl.String, strict=False) if not column.dtype.is_nested() else column.is_null().cast(str)
            absent = (ends == UNREADABLE) & texts.str.contains(_NO_END).fill_null(True).to_numpy()
        ends = np.where(absent, OPEN, ends)
    else:
        ends = starts
    if (column := columns.get("duration")) is not None:
        lengths = _lengths(column, options)
        fits = (lengths >= 0) & (lengths <= LATEST - starts.clip(-LATEST))
        timed = np.where(fits, starts + np.round(np.where(fits, lengths, 0)).astype(np.int64), UNREADABLE)
        ends = np.where(column.is_null().to_numpy(), ends, timed)
    return np.where(ends < starts, UNREADABLE, ends)


def with_ends(edges: pl.DataFrame, ends: Ints) -> tuple[pl.DataFrame, Ints]:
    """Each tie that lasts as an ADD and, if it has an end, an EXPIRE after it. Also the row that each came from."""
    ops, starts = edges["op"].to_numpy(), edges["time"].to_numpy()
    lasts = (ops != REMOVE) & (ends > starts)
    origin = np.repeat(np.arange(edges.height), 1 + (lasts & (ends != OPEN)))
    second = np.append(False, origin[1:] == origin[:-1])[: len(origin)]
    times = np.where(second, ends[origin], starts[origin])
    ops = np.where(second, EXPIRE, np.where(lasts, ADD, ops)[origin]).astype(np.int8)
    return edges[origin].with_columns(time=times, op=ops), origin


class Overlaps:
    """Turns each EXPIRE into a REMOVE, unless another interval of that pair is still open. Takes rows in time order."""

    def __init__(self) -> None:
        self._open = pl.DataFrame(schema={"pair": pl.UInt64, "change": pl.Int64})

    def resolve(self, edges: pl.DataFrame) -> pl.DataFrame:
        op, ends = pl.col("op"), ("source", "target")
        graph = pl.col("graph") if "graph" in edges else pl.lit(DEFAULT_GRAPH)
        changes = edges.with_columns(
            pair=pl.struct(low=pl.min_horizontal(ends), high=pl.max_horizontal(ends), graph=graph).hash(),
            change=(op == ADD).cast(pl.Int64) - (op == EXPIRE).cast(pl.Int64),
        ).select("pair", "change")
        history = pl.concat([self._open, changes])
        still_open = history.select(pl.col("change").cum_sum().over("pair")).to_series()[self._open.height :] > 0
        self._open = history.group_by("pair").sum().filter(pl.col("change") > 0)
        return edges.filter((op != EXPIRE) | ~still_open).with_columns(op.replace(EXPIRE, REMOVE))
