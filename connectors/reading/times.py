"""A column of times, however written, as microseconds since the Unix epoch."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphtide.connectors.reading.dates import from_datetimes, from_iso, from_pattern, from_spellings, settle_order
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.weights import without_thousands
from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError
from graphtide.stream.grid import DAY, SECOND

UNREADABLE = np.iinfo(np.int64).min
EARLIEST, LATEST = -682_000 * DAY, 2_895_000 * DAY  # the years 102 to 9896, so that any window around them has dates

_UNITS = ("s", "ms", "us", "ns")
_UNIT_LIMITS = np.array([1e10, 1e13, 1e16])  # a number is read in the first unit that puts it between 1653 and 2286
_EXCEL_EPOCH = 25569  # 1 January 1970, in days as spreadsheets count them
_DIGIT_DATES = {"%Y%m": r"^(19|20)\d{4}$", "%Y%m%d": r"^(19|20)\d{6}$", "%Y%m%d%H%M%S": r"^(19|20)\d{12}$"}
_DIGITS = (*_DIGIT_DATES, "%Y")


def read_times(column: pl.Series, options: ReadOptions) -> Ints:
    """UNREADABLE marks a value that is no time. No value's reading depends on another's."""
    spelling, times = options.time_format, np.full(len(column), UNREADABLE)
    if column.dtype in (pl.Date, pl.Datetime):
        times = _filled(from_datetimes(column, options.timezone))
    elif column.dtype == pl.Duration:
        times = _filled(column.dt.total_microseconds())
    elif column.dtype.is_nested() or column.dtype in (pl.Boolean, pl.Object, pl.Binary, pl.Null):
        pass
    elif spelling and "%" in spelling:
        times = _filled(
            from_pattern(_whole(column) if spelling in _DIGITS else _text(column), spelling, options.timezone)
        )
    elif column.dtype.is_numeric():
        times = _from_numbers(column, options)
    else:
        times = _from_text(column.cast(pl.String), options)
    if len(times) and not EARLIEST <= times.min() <= times.max() <= LATEST:
        times = np.where((times < EARLIEST) | (times > LATEST), UNREADABLE, times)
    return times


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).str.strip_chars()


def _whole(column: pl.Series) -> pl.Series:
    """pandas writes the year 1990 as 1990.0 if another is missing."""
    return _text(column).str.replace(r"^(\d+)[.,]0+$", "$1")


def _filled(times: pl.Series) -> Ints:
    return (times.fill_null(UNREADABLE) if times.has_nulls() else times).to_numpy()


def _integers(texts: pl.Series) -> pl.Series:
    return texts.cast(pl.Int64, strict=False)


def _fractions(texts: pl.Series) -> pl.Series:
    # Spreadsheets shorten 1767225600 to 1.76723E+09, which has lost the time.
    return (
        texts.str.replace(",", ".", literal=True)
        .str.replace(r"\.\d{1,5}E\+(0[89]|1\d)", "?")
        .cast(pl.Float64, strict=False)
    )


def _from_text(texts: pl.Series, options: ReadOptions) -> Ints:
    if (quick := from_iso(texts, options.timezone)) is None:
        return _from_other_text(_text(texts), options)
    if not quick.has_nulls():
        return quick.to_numpy()
    times, rest = _filled(quick).copy(), quick.is_null()
    times[rest.to_numpy()] = _from_other_text(_text(texts.filter(rest)), options)
    return times


def _from_other_text(texts: pl.Series, options: ReadOptions) -> Ints:
    times = np.full(len(texts), UNREADABLE)
    rows, texts = np.arange(len(texts)), without_thousands(texts, options.decimal)
    for as_number in (_integers, _fractions):
        numbers = as_number(texts)
        if numbers.null_count() < len(numbers):
            other = numbers.is_null().to_numpy()
            times[rows[~other]] = _from_numbers(numbers.drop_nulls(), options)
            rows, texts = rows[other], texts.filter(other)
        if texts.null_count() == len(texts):
            return times
    times[rows] = _filled(from_spellings(texts, options.time_format, options.timezone))
    return times


def _from_numbers(column: pl.Series, options: ReadOptions) -> Ints:
    column = column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64, strict=False)
    if column.has_nulls():
        times = np.full(len(column), UNREADABLE)
        times[column.is_not_null().to_numpy()] = _from_numbers(column.drop_nulls(), options)
        return times
    values = column.to_numpy()
    if not len(values):
        return values.astype(np.int64)
    if options.time_format == "excel":
        wall = _scaled(np.round((values - _EXCEL_EPOCH) * (DAY / 1000)), 1)
        return _filled(
            from_datetimes(
                pl.Series(wall).set(pl.Series(wall == UNREADABLE), None).cast(pl.Datetime("us")), options.timezone
            )
        )
    if options.time_format in _UNITS:
        return _scaled(values, _UNITS.index(options.time_format))
    low, high = values.min(), values.max()
    if low >= 0 and (unit := _unit(low)) == _unit(high):
        return _scaled(values, int(unit))
    return np.asarray(np.choose(_unit(values), [_scaled(values, unit) for unit in range(len(_UNITS))]))


def _unit(values: Any) -> Any:
    return _UNIT_LIMITS.searchsorted(np.abs(values), side="right")


def _scaled(values: NDArray[Any], unit: int) -> Ints:
    factor = SECOND / 1000**unit
    if not -LATEST / factor <= values.min() <= values.max() <= LATEST / factor:  # NaN fails too
        fits = np.abs(values) <= LATEST / factor
        return np.where(fits, _scaled(np.where(fits, values, 0), unit), UNREADABLE)
    if values.dtype.kind == "f":
        return np.asarray(np.round(values * factor), dtype=np.int64)
    return np.asarray(values * int(factor) if factor >= 1 else values // 1000)


def are_serial_dates(numbers: pl.Series) -> bool:
    """Whether these could be a spreadsheet's dates."""
    return len(numbers) > 0 and numbers.is_between(_EXCEL_EPOCH, _EXCEL_EPOCH + 100 * 365).all()


def settle_time_format(sample: pl.Series, name: str, decimal: str | None = None) -> str | None:
    """What only a whole table can show: the order of day and month, or what its numbers count."""
    if not (sample.dtype == pl.String or sample.dtype.is_numeric()):
        return None
    texts = without_thousands(_whole(sample).drop_nulls().unique(maintain_order=True), decimal)
    numbers = _fractions(texts).drop_nulls()
    if 2 * len(numbers) <= len(texts):
        return settle_order(texts)
    if unit := re.search(r"[\W_](ms|us|ns)\W*$", name.lower()):
        return unit[1]
    shapes = dict(_DIGIT_DATES)
    if re.search("year|date|season", name.lower()):
        shapes["%Y"] = r"^[12]\d{3}$"
    elif "step" not in name.lower() and numbers.is_between(1500, 2100).all():
        shapes["%Y"] = r"^\d{4}$"
    for pattern, shape in shapes.items():
        if from_pattern(texts.filter(texts.str.contains(shape)), pattern, "UTC").count() >= 0.99 * len(numbers):
            return pattern
    if are_serial_dates(numbers):
        raise InputError(
            f"times such as {numbers[0]:g} could be a spreadsheet's dates or seconds:"
            " add --time-format excel or --time-format s"
        )
    # Times that run smoothly across a unit's limit, as milliseconds do around 1970, share the larger unit.
    sizes = np.sort(np.abs(numbers.filter(numbers.is_finite()).to_numpy()))
    units = _unit(sizes)
    crossings = units[1:][(units[1:] > units[:-1]) & (sizes[1:] < 10 * sizes[:-1])]
    return _UNITS[crossings[-1]] if len(crossings) else None
