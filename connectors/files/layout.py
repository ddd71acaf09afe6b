"""How a text table is laid out, going by its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from graphtide.connectors.reading.dates import from_spellings
from graphtide.connectors.reading.options import ReadOptions, listed_columns, named_columns
from graphtide.connectors.reading.roles import describe_roles, recognised
from graphtide.connectors.reading.tables import table_roles
from graphtide.core.errors import InputError

HEAD_LINES = 1000

_SEPARATORS = "\t;|, "
_COMMENT = re.compile(r"\s*([#%]+|//)")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_CLOCK = re.compile(r"\d\d?:\d\d\S*")
_UNIX_TIME = re.compile(r"-?\d{9,19}([.,]\d*)?|(19|20)\d\d[01]\d[0-3]\d")
_LIKE_A_TIME = re.compile(rf"{_NUMBER.pattern}|.*\d[-/.: ]\w+[-/.:, ]+\d.*")

Cells = dict[int, list[str]]  # by line, counted from 0


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    roles: dict[str, int]
    skip: int  # lines before the first row
    note: str


def is_comment(line: str, fields: int, width: int) -> bool:
    """`#python,#rust,60` is a row, as it has all its fields and no space after the mark."""
    mark = _COMMENT.match(line)
    return mark is not None and (fields != width or not line[mark.end() : mark.end() + 1].strip())


def split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])]


def find_layout(lines: list[str], options: ReadOptions) -> Layout | None:
    """None if the lines hold nothing but comments."""
    tables = {separator: _table(lines, separator) for separator in _SEPARATORS}
    if not any(line.strip() and not _COMMENT.match(line) for line in lines) and not any(tables.values()):
        return None
    most = max(map(len, tables.values()))
    likely = [separator for separator, table in tables.items() if 2 * len(table) >= most]
    for separator in likely + [separator for separator in _SEPARATORS if separator not in likely]:
        if (at := _familiar_header(lines, separator, tables[separator], options)) is not None:
            return _with_header(lines, at, separator, tables[separator], options)
    if not most:
        first = next(line for line in lines if line.strip() and not _COMMENT.match(line))
        raise InputError(f"a row needs a source, a target and a time, but the first is {first[:80]!r}")
    separator, table = likely[0], tables[likely[0]]
    first_row = next((at for at, cells in table.items() if _holds_time(cells)), len(lines))
    above = [at for at, cells in table.items() if at < first_row and sum(map(bool, cells)) >= 3]
    if above:
        return _with_header(lines, above[-1] if first_row < len(lines) else above[0], separator, table, options)
    return _without_header(separator, table, options)


def _table(lines: list[str], separator: str) -> Cells:
    """The lines that split into the commonest number of fields, if that is three or more."""
    rows = {at: split(line, separator) for at, line in enumerate(lines) if separator in line or separator == " "}
    rows = {
        at: cells for at, cells in rows.items() if len(cells) > 2 and any(cells) and not is_comment(lines[at], 0, 0)
    }
    widths = Counter(len(cells) for cells in reversed(rows.values()) if _holds_time(cells)) or Counter(
        map(len, rows.values())
    )
    width = max(widths, key=widths.__getitem__, default=0)
    return {at: cells for at, cells in rows.items() if len(cells) == width}


def _holds_time(cells: list[str]) -> bool:
    return any(_LIKE_A_TIME.fullmatch(cell[:60]) for cell in cells)


def _header_cells(line: str, separator: str) -> list[str]:
    mark = _COMMENT.match(line)
    return split(
        line[mark.end() :] if mark and line[mark.end() : mark.end() + 1] != separator.strip() else line, separator
    )


def _familiar_header(lines: list[str], separator: str, table: Cells, options: ReadOptions) -> int | None:
    width, fallback = len(next(iter(table.values()), ())), None
    for at, line in enumerate(lines[:100]):
        cells = _header_cells(line, separator)
        is_prose = (separator == " " or _COMMENT.match(line)) and table and len(cells) not in (width, width - 1)
        known = 0 if is_prose or len(cells) < 2 else recognised(cells, options.columns)
        if known == 3 and not (at in table and _holds_time(cells) and max(map(len, cells[:3])) == 1):
            return at
        if known == 2 and fallback is None and not _holds_time(cells) and not _COMMENT.match(line):
            fallback = at
    return fallback


def _with_header(lines: list[str], at: int, separator: str, table: Cells, options: ReadOptions) -> Layout:
    names = _header_cells(lines[at], separator)
    rows = [cells for line, cells in table.items() if line > at]
    if rows and len(rows[0]) == len(names) + 1 and _counts_rows([cells[0] for cells in rows]) and rows[0][-1]:
        names.insert(0, "")  # R numbers the rows, and leaves that column out of the header
    roles = table_roles(names, options)
    after = roles["time"] + 1
    if separator == " " and rows and len(rows[0]) > max(len(names), after - 1) and _CLOCK.fullmatch(rows[0][after]):
        names.insert(after, "")  # the space in "2026-01-05 09:00" split the field
        roles = {role: column + (column >= after) for role, column in roles.items()} | {"clock": after}
    note = describe_roles(names, roles)
    names += [""] * (len(rows[0]) - len(names) if rows and not any(cells[-1] for cells in rows) else 0)
    return Layout(separator, tuple(names), roles, at + 1, note)


def _without_header(separator: str, table: Cells, options: ReadOptions) -> Layout:
    first, cells = next(iter(table.items()))
    names, skip = [f"column {at + 1}" for at in range(len(cells))], 0
    if listed_columns(options.columns) or named_columns(options.columns).keys() >= {"source", "target", "time"}:
        return Layout(separator, tuple(names), table_roles(names, options), 0, "")
    if cells == [str(at) for at in range(len(cells))] and len(table) > 1:  # what pandas calls unnamed columns
        skip = first + 1
    guess = _guess([cells for at, cells in table.items() if at >= skip])
    if guess is None:
        raise InputError(
            f"there is no header, and a row such as {separator.join(cells)[:80]!r} could be read in several ways:"
            f" list the columns in order, as in --columns source,target,{'weight,' * (len(cells) > 3)}time"
        )
    roles = table_roles(guess, options)
    reading = ",".join(next((role for role in roles if roles[role] == at), "-") for at in range(len(guess)))
    return Layout(separator, tuple(names), roles, skip, f"no header, so reading the columns as {reading}")


def _guess(rows: list[list[str]]) -> list[str] | None:
    """A header, if exactly one column holds dates or Unix times and at most one other could be the weight."""
    columns = [[cell for cell in column if cell] for column in zip(*rows, strict=True)]

    def mostly(pattern: re.Pattern[str], column: list[str]) -> bool:
        return 2 * sum(bool(pattern.fullmatch(cell)) for cell in column) > len(column)

    def dated(column: list[str]) -> bool:
        orders = ("day-first", "month-first") if column and not mostly(_NUMBER, column) else ()
        return any(2 * from_spellings(pl.Series(column), order, "UTC").count() > len(column) for order in orders)

    times = [at for at, column in enumerate(columns) if dated(column)]
    times = times or [at for at, column in enumerate(columns) if mostly(_UNIX_TIME, column)]
    if len(times) != 1:
        return None
    names = {times[0]: "time"}
    if times[0] + 1 < len(columns) and mostly(_CLOCK, columns[times[0] + 1]):
        names = {times[0]: "date", times[0] + 1: "time"}
    others = [at for at, column in enumerate(columns) if column and at not in names]
    ops = [at for at in others[2:] if {cell.lower() for cell in columns[at]} <= {"add", "remove"}]
    weights = [at for at in others[2:] if mostly(_NUMBER, columns[at])]
    if len(others) < 2 or len(weights) > 1:
        return None
    if len(others) > 2:  # then the first two are the nodes only if they are alike, and no third is as likely
        first, second = columns[others[0]], columns[others[1]]
        rival = others[2] < times[0] and others[2] not in weights + ops
        if rival or _counts_rows(first) or mostly(_NUMBER, first) != mostly(_NUMBER, second):
            return None
    names |= (
        {others[0]: "source", others[1]: "target"} | dict.fromkeys(weights, "weight") | dict.fromkeys(ops[:1], "op")
    )
    return [names.get(at, "") for at in range(len(columns))]


def _counts_rows(column: list[str]) -> bool:
    return (
        len(column) > 2
        and column[0] in ("0", "1")
        and column == [str(int(column[0]) + at) for at in range(len(column))]
    )
