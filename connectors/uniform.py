"""The quick way through JSON objects that all have one layout, as those of one producer do.

A kernel checks each object against the first and cuts out its values, so that no Python object is made for an edge.
What the values mean is still decided by `convert`. Anything unusual gives None, and the general decoder takes over.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from graphtide.connectors.reading.objects import ObjectRows
from graphtide.connectors.reading.options import ReadOptions
from graphtide.connectors.reading.paths import find_paths
from graphtide.connectors.reading.rows import Locate, Rows
from graphtide.core.arrays import Bytes, Ints
from graphtide.core.compiled import inline_kernel, no_alloc_kernel
from graphtide.core.errors import InputError
from graphtide.core.memory import word_at

TEXT, INTEGER, DECIMAL, UTC_TIME = range(4)
_TYPES = {TEXT: pl.String, INTEGER: pl.Int64, DECIMAL: pl.Float64}
_PAIR = re.compile(rb'"([^"]*)"\s*:\s*(?:"([^"]*)"|(-?[\d.]+(?:[eE][-+]?\d+)?))')
_UTC_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z")
_MISFIT = -1
_TAB, _NEWLINE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _ZULU, _E, _CAPITAL_E = b"\t\n+-.09ZeE"
_MINUTE_SHAPE = np.frombuffer(b"0000-00-00T00:00:", np.uint8)
_IS_PLAIN = np.array([byte >= 32 and byte not in b'"\\' for byte in range(256)])


class _Layout(NamedTuple):
    """An object is piece 0, value 0, piece 1, value 1 and so on, ending with a piece."""

    pieces: Bytes
    ends: Ints  # of each piece
    kinds: Ints  # of each value


class _Cut(NamedTuple):
    table: Bytes  # the values as tab-separated lines
    records: Ints  # of each line
    times: Ints  # of each line, if they are in UTC


def read_uniform(
    body: bytes, starts: Ints, stops: Ints, options: ReadOptions, locator: Callable[[Ints], Locate]
) -> ObjectRows | None:
    """Each record, from its start to its stop in `body`, holds one object or several, one to a line.

    `locator` is given the record of each row.
    """
    if not len(starts):
        return None
    line_end = body.find(b"\n", starts[0], stops[0])
    if (found := _layout_of(body[starts[0] : stops[0] if line_end < 0 else line_end], options)) is None:
        return None
    layout, places, keys = found
    most = len(body) // len(layout.pieces) + 1
    cut = _Cut(np.empty(len(body), np.uint8), np.empty(most, np.int64), np.empty(most, np.int64))
    size, rows = _cut(np.frombuffer(body, np.uint8), starts, stops, layout, cut)
    if not rows:
        return None
    text = cut.table[:size].tobytes()
    schema = {str(place): _TYPES[kind] for place, kind in enumerate(layout.kinds) if kind != UTC_TIME}
    try:
        values = pl.read_csv(text, separator="\t", quote_char=None, has_header=False, schema={"": pl.String} | schema)
    except pl.exceptions.PolarsError:  # not UTF-8
        return None
    if any(column.has_nulls() for column in values.get_columns()[1:]):
        values = values.fill_null("")
    columns, record = {}, cut.records[:rows]
    for role, place in places.items():
        timed = layout.kinds[place] == UTC_TIME
        column = pl.Series(cut.times[:rows]).cast(pl.Datetime("us", "UTC")) if timed else values.get_column(str(place))
        columns[role] = column.alias(keys[place])
    tidy = text.isascii() and b" " not in text
    return ObjectRows(Rows(columns, locator(record), fields=tuple(keys), tidy=tidy), record)


def _layout_of(line: bytes, options: ReadOptions) -> tuple[_Layout, dict[str, int], list[str]] | None:
    """The layout of a flat object of plain texts and numbers, which value has which role, and the keys."""
    try:
        fields = msgspec.json.decode(line, type=dict[str, str | int | float])
        paths = find_paths(tuple(fields), options.columns, options.stamped)
    except (msgspec.DecodeError, UnicodeDecodeError, InputError):
        return None
    if b"\\" in line or [pair[1].decode() for pair in _PAIR.finditer(line)] != list(fields):
        return None
    if not paths or any(len(path) > 1 for path in paths.values()) or fields.keys() == {"schema", "payload"}:
        return None
    places = {role: list(fields).index(str(path[0])) for role, path in paths.items()}
    pieces, kinds, start = [], [], 0
    for place, pair in enumerate(_PAIR.finditer(line)):
        if pair[2] is None:
            fractional = place == places.get("weight") or not pair[3].removeprefix(b"-").isdigit()
            kinds.append(DECIMAL if fractional else INTEGER)
        else:
            timed = (
                place == places.get("time")
                and "clock" not in places
                and options.time_format is None
                and _UTC_TIME.fullmatch(pair[2])
            )
            kinds.append(UTC_TIME if timed else TEXT)
        begin, end = pair.span(3 if pair[2] is None else 2)
        pieces.append(line[start:begin])
        start = end
    if any(
        kinds[place] == DECIMAL for role, place in places.items() if role not in ("weight", "time", "end", "duration")
    ):
        return None
    pieces.append(line[start:])
    ends = np.cumsum([len(piece) for piece in pieces])
    return _Layout(np.frombuffer(b"".join(pieces), np.uint8), ends, np.array(kinds)), places, list(fields)


@no_alloc_kernel
def _cut(body: Bytes, starts: Ints, stops: Ints, layout: _Layout, cut: _Cut) -> tuple[int, int]:
    """Returns the bytes and the lines that it has filled, or none if an object differs."""
    table, records, times = cut
    size = rows = 0
    misfit, minute, minute_at = (0, 0), 0, _MISFIT
    for record in range(len(starts)):
        at, stop = starts[record], stops[record]
        while at < stop or at == starts[record]:
            piece = 0
            for place in range(len(layout.ends)):
                length = layout.ends[place] - piece
                if at + length > stop or not _are_equal(body, at, layout.pieces, piece, length):
                    return misfit
                at, piece = at + length, piece + length
                if place == len(layout.kinds):
                    break
                kind = layout.kinds[place]
                if kind == UTC_TIME:
                    if at + len(_MINUTE_SHAPE) > stop:
                        return misfit
                    if minute_at == _MISFIT or not _are_equal(body, at, body, minute_at, len(_MINUTE_SHAPE)):
                        minute, minute_at = _utc_minute(body, at), at
                    end, micros = _seconds(body, at + len(_MINUTE_SHAPE), stop)
                    end, times[rows] = _MISFIT if minute == _MISFIT else end, minute * 60_000_000 + micros
                else:
                    end = _text_end(body, at, stop) if kind == TEXT else _number_end(body, at, stop, kind == DECIMAL)
                    table[size] = _TAB
                    for step in range(end - at):
                        table[np.uint64(size + 1 + step)] = _byte(body, at + step)
                    size += 1 + end - at
                if end == _MISFIT:
                    return misfit
                at = end
            if at < stop and body[at] != _NEWLINE:
                return misfit
            table[size], records[rows] = _NEWLINE, record
            at, size, rows = at + 1, size + 1, rows + 1
    return size, rows


@inline_kernel
def _byte(body: Bytes, at: int) -> int:
    return np.int64(body[np.uint64(at)])  # type: ignore[return-value]  # unsigned, which spares a test for negatives


@inline_kernel
def _are_equal(one: Bytes, at: int, other: Bytes, other_at: int, length: int) -> bool:
    """Eight bytes at a time, where there are that many."""
    difference = 0
    if length < 8:
        for step in range(length):
            difference |= _byte(one, at + step) ^ _byte(other, other_at + step)
    else:
        first, second = np.int64(one.ctypes.data) + at, np.int64(other.ctypes.data) + other_at
        step, difference = 0, word_at(first + length - 8) ^ word_at(second + length - 8)
        while step < length - 8 and not difference:
            step, difference = step + 8, word_at(first + step) ^ word_at(second + step)
    return not difference


@inline_kernel
def _text_end(body: Bytes, at: int, stop: int) -> int:
    """Stops at the closing quote, or at an escape or a control character, which the next piece will not match."""
    while at < stop and _IS_PLAIN[_byte(body, at)]:
        at += 1
    return at


@inline_kernel
def _digits_end(body: Bytes, at: int, stop: int) -> int:
    while at < stop and _ZERO <= _byte(body, at) <= _NINE:
        at += 1
    return at


@inline_kernel
def _number_end(body: Bytes, at: int, stop: int, fraction: bool) -> int:
    at += at < stop and body[at] == _MINUS
    end = _digits_end(body, at, stop)
    if not 0 < end - at <= (15 if fraction else 19) or (body[at] == _ZERO and end > at + 1):
        return _MISFIT
    if fraction and end < stop and body[end] == _POINT:
        at, end = end + 1, _digits_end(body, end + 1, stop)
        if end == at:
            return _MISFIT
    if fraction and end < stop and (body[end] == _E or body[end] == _CAPITAL_E):
        at = end + 1 + (end + 1 < stop and (body[end + 1] == _PLUS or body[end + 1] == _MINUS))
        end = _digits_end(body, at, stop)
        if not 0 < end - at <= 2:  # a longer one may be out of range
            return _MISFIT
    return end


@inline_kernel
def _utc_minute(body: Bytes, at: int) -> int:
    """Since 1970, of a time that begins like 2026-01-05T09:00:."""
    packed = 0
    for step in range(len(_MINUTE_SHAPE)):
        if _MINUTE_SHAPE[step] == _ZERO and _ZERO <= body[at + step] <= _NINE:
            packed = 10 * packed + int(body[at + step]) - _ZERO
        elif body[at + step] != _MINUTE_SHAPE[step]:
            return _MISFIT
    year, month, day = packed // 10**8, packed // 10**6 % 100, packed // 10**4 % 100
    hour, minute = packed // 100 % 100, packed % 100
    days = _month_start(year, month) + day - 1
    real = year >= 1970 and 1 <= month <= 12 and day >= 1 and days < _month_start(year, month + 1)
    return (days * 24 + hour) * 60 + minute if real and hour < 24 and minute < 60 else _MISFIT


@inline_kernel
def _seconds(body: Bytes, at: int, stop: int) -> tuple[int, int]:
    """The end and the microseconds of the rest of a time, such as 07.25Z."""
    end = _digits_end(body, at, stop)
    if end != at + 2 or end == stop:
        return _MISFIT, 0
    second, micros = 10 * (_byte(body, at) - _ZERO) + _byte(body, at + 1) - _ZERO, 0
    if _byte(body, end) == _POINT:
        point, end = end, _digits_end(body, end + 1, stop)
        if not 1 < end - point <= 10:
            return _MISFIT, 0
        for digit in range(point + 1, point + 7):
            micros = 10 * micros + (_byte(body, digit) - _ZERO if digit < end else 0)
    is_time = second < 60 and end < stop and _byte(body, end) == _ZULU
    return end + 1 if is_time else _MISFIT, second * 1_000_000 + micros


@inline_kernel
def _month_start(year: int, month: int) -> int:
    """Days since 1970. Years are counted from March, so that the leap day comes last; month 13 is the next January."""
    year, month = (year - 1, month + 9) if month < 3 else (year, month - 3)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 719_468
