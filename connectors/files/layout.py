"""How a text table is laid out, going by its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace

from graphtide.connectors.files.headerless import CLOCK, NUMBER, counts_rows, guess_header, question
from graphtide.connectors.reading.options import ReadOptions, listed_columns, named_columns
from graphtide.connectors.reading.roles import describe_roles, recognised
from graphtide.connectors.reading.tables import table_roles
from graphtide.core.errors import InputError

HEAD_LINES = 1000

_SEPARATORS = "\t;|, "
_COMMENT = re.compile(r"\s*([#%]+|//)")
_FIELDS = re.compile(r"#fields:?\s", re.IGNORECASE)  # the header of Zeek's logs and of the W3C's
_KONECT = re.compile(
    r"%\s*(sym|asym|bip)\s+(unweighted|positive|posweighted|(?:multi)?(?:signed|weighted)|dynamic|multiposweighted)\s*"
)
_LIKE_A_TIME = re.compile(rf"{NUMBER.pattern}|.*\d[-/.: ]\w+[-/.:, ]+\d.*")

Cells = dict[int, list[str]]  # by line, counted from 0


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    roles: dict[str, int]
    skip: int  # lines before the first row
    note: str
    kinds: str | None = None  # of node, if the file says that there are two
    directives: bool = False  # no line that starts with # is a row
    open_ended: bool = False  # the last name stands for any number of fields, which are not used


def is_comment(line: str, fields: int, width: int) -> bool:
    """`#python,#rust,60` is a row, as it has all its fields and no space after the mark."""
    mark = _COMMENT.match(line)
    return mark is not None and (fields != width or not line[mark.end() : mark.end() + 1].strip())


def split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])]


def find_layout(lines: list[str], options: ReadOptions) -> Layout | None:
    """None if the lines hold nothing but comments."""
    if konect := _konect(lines, options):
        return konect
    tables = {separator: _table(lines, separator) for separator in _SEPARATORS}
    if not any(line.strip() and not _COMMENT.match(line) for line in lines) and not any(tables.values()):
        return None
    most = max(map(len, tables.values()))
    likely = [separator for separator, table in tables.items() if 2 * len(table) >= most]
    for separator in likely + [separator for separator in _SEPARATORS if separator not in likely]:
        if (at := _familiar_header(lines, separator, tables[separator], options)) is not None:
            return _with_header(lines, at, separator, tables[separator], options)
    separator, table = likely[0], tables[likely[0]]
    if _is_matrix(list(table.values())):
        raise InputError(
            "this is a matrix, not a list of edges: read it in Python, and give graphtide.track a list of them"
        )
    if not any(map(_holds_time, table.values())) or (separator == " " and not _is_regular(table, lines)):
        for mark in _SEPARATORS:
            if _is_regular(pairs := _table(lines, mark, 2), lines) and len(next(iter(pairs.values()))) == 2:
                if _is_header(list(pairs.values()), options):
                    return _with_header(lines, min(pairs), mark, pairs, options)
                return _without_header(lines, mark, pairs, options)
    if not most:
        first = next(line for line in lines if line.strip() and not _COMMENT.match(line))
        raise InputError(f"a row needs a source and a target, but the first is {first[:80]!r}")
    if separator == "\t" and all(re.fullmatch(r"\d+ +\d+", cells[0]) for cells in table.values()):
        separator, table = " ", tables[" "]  # a space between the nodes, and tabs after them
    first_row = next((at for at, cells in table.items() if _holds_time(cells)), len(lines))
    above = [at for at, cells in table.items() if at < first_row and sum(map(bool, cells)) >= 3]
    if above:
        return _with_header(lines, above[-1] if first_row < len(lines) else above[0], separator, table, options)
    return _without_header(lines, separator, table, options)


def _is_matrix(rows: list[list[str]]) -> bool:
    """Whether the table is square and its first row is its first column, as with labels or with symmetry."""
    if len(rows) < 3 or len(rows) != min(len(rows[0]), HEAD_LINES):
        return False
    return rows[0][1 : len(rows)] == [cells[0] for cells in rows[1:]]


def _is_header(pairs: list[list[str]], options: ReadOptions) -> bool:
    """Whether the first of these rows of two fields names them."""
    if not named_columns(options.columns).get("source", "1").isdecimal():
        return True
    numeric = [all(map(NUMBER.fullmatch, cells)) for cells in pairs]
    familiar = recognised([cell for cell in pairs[0] if len(cell) > 1], None)
    return bool(familiar) or (len(pairs) > 1 and not numeric[0] and all(numeric[1:]))


def _is_regular(table: Cells, lines: list[str]) -> bool:
    return len(table) > 0.9 * sum(1 for line in lines if line.strip() and not _COMMENT.match(line))


def _table(lines: list[str], separator: str, fewest: int = 3) -> Cells:
    """The lines that split into the commonest number of fields, if that is at least `fewest`."""
    rows = {at: split(line, separator) for at, line in enumerate(lines) if separator in line or separator == " "}
    rows = {
        at: cells
        for at, cells in rows.items()
        if len(cells) >= fewest and any(cells) and not is_comment(lines[at], 0, 0)
    }
    widths = Counter(len(cells) for cells in reversed(rows.values()) if _holds_time(cells)) or Counter(
        map(len, rows.values())
    )
    width = max(widths, key=widths.__getitem__, default=0)
    return {at: cells for at, cells in rows.items() if len(cells) == width}


def _holds_time(cells: list[str]) -> bool:
    return any(_LIKE_A_TIME.fullmatch(cell[:60]) for cell in cells)


def _header_cells(line: str, separator: str) -> list[str]:
    if fields := _FIELDS.match(line):
        return split(line[fields.end() :], separator)
    mark = _COMMENT.match(line)
    return split(
        line[mark.end() :] if mark and line[mark.end() : mark.end() + 1] != separator.strip() else line, separator
    )


def _familiar_header(lines: list[str], separator: str, table: Cells, options: ReadOptions) -> int | None:
    width, fallback = len(next(iter(table.values()), ())), None
    for at, line in enumerate(lines[:100]):
        cells = _header_cells(line, separator)
        is_prose = (separator == " " or _COMMENT.match(line)) and table and len(cells) not in (width, width - 1)
        if _FIELDS.match(line) and len(cells) == width:
            return at
        known = 0 if is_prose or len(cells) < 2 else recognised(cells, options.columns)
        if known == 3 and not (at in table and _holds_time(cells) and max(map(len, cells[:3])) == 1):
            return at
        if known == 2 and fallback is None and not _holds_time(cells) and not _COMMENT.match(line):
            fallback = at
    return fallback


def _with_header(lines: list[str], at: int, separator: str, table: Cells, options: ReadOptions) -> Layout:
    names = _header_cells(lines[at], separator)
    rows = [cells for line, cells in table.items() if line > at]
    if rows and len(rows[0]) == len(names) + 1 and counts_rows([cells[0] for cells in rows]) and rows[0][-1]:
        names.insert(0, "")  # R numbers the rows, and leaves that column out of the header
    roles = table_roles(names, options)
    after = roles.get("time", -1) + 1
    if (
        separator == " "
        and rows
        and after
        and len(rows[0]) > max(len(names), after)
        and CLOCK.fullmatch(rows[0][after])
    ):
        names.insert(after, "")  # the space in "2026-01-05 09:00" split the field
        roles = {role: column + (column >= after) for role, column in roles.items()} | {"clock": after}
    note = describe_roles(names, roles)
    names += [""] * (len(rows[0]) - len(names) if rows and not any(cells[-1] for cells in rows) else 0)
    open_ended = bool(rows) and len(rows[0]) > len(names) and len(names) - 1 not in roles.values()
    return Layout(separator, tuple(names), roles, at + 1, note, None, bool(_FIELDS.match(lines[at])), open_ended)


def _without_header(lines: list[str], separator: str, table: Cells, options: ReadOptions) -> Layout:
    first, cells = next(iter(table.items()))
    names, skip = [f"column {at + 1}" for at in range(len(cells))], 0
    short_header = _short_header(lines, first, separator)
    numbered = named_columns(options.columns).keys() >= {"source", "target", "time"}
    if listed_columns(options.columns) or numbered or (len(cells) == 2 and options.columns):
        if short_header is not None:
            return _with_header(lines, short_header, separator, table, options)
        return Layout(separator, tuple(names), table_roles(names, options), 0, "")
    if cells == [str(at) for at in range(len(cells))] and len(cells) > 2 and len(table) > 1:  # pandas' unnamed columns
        skip = first + 1
    rows = [cells for at, cells in table.items() if at >= skip]
    if (guess := guess_header(rows)) is not None:
        return _as_listed(separator, guess, skip, options)
    if short_header is not None:
        return _with_header(lines, short_header, separator, table, options)
    raise question(rows, separator)


def _as_listed(separator: str, header: list[str], skip: int, options: ReadOptions) -> Layout:
    roles = table_roles(header, options)
    reading = ",".join(next((role for role in roles if roles[role] == at), "-") for at in range(len(header)))
    names = tuple(f"column {at + 1}" for at in range(len(header)))
    return Layout(separator, names, roles, skip, f"no header, so reading the columns as {reading}")


def _short_header(lines: list[str], first_row: int, separator: str) -> int | None:
    """The line above the rows, if it could name their first columns."""
    cells = split(lines[first_row - 1], separator) if first_row and not _COMMENT.match(lines[first_row - 1]) else []
    is_prose = separator == " " and not any("_" in cell for cell in cells)
    return first_row - 1 if len(cells) > 2 and all(cells) and not _holds_time(cells) and not is_prose else None


def _konect(lines: list[str], options: ReadOptions) -> Layout | None:
    """KONECT's first line says what the network is, and its columns have one order."""
    kind = _KONECT.fullmatch(next(filter(str.strip, lines), ""))
    width = max((len(line.split()) for line in lines if not line.startswith("%")), default=0) if kind else 0
    if kind is None or not 2 <= width <= 4:
        return None
    header = ["source", "target", "op" if kind[2] == "dynamic" else "weight", "time"][:width]
    return replace(_as_listed(" ", header, 0, options), kinds="left,right" if kind[1] == "bip" else None)
