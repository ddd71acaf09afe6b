"""What the columns of a table with no header hold, going by their values."""

import re
from itertools import pairwise

import polars as pl

from graphtide.connectors.reading.dates import are_spelled_dates
from graphtide.connectors.reading.ops import BAD_OP, read_ops
from graphtide.core.errors import InputError

NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
CLOCK = re.compile(r"\d\d?:\d\d\S*")

_UNIX_TIME = re.compile(r"-?\d{9,19}([.,]\d*)?|(19|20)\d\d[01]\d[0-3]\d")


class WeightOrTimeError(InputError):
    """The third of three columns holds small numbers. Only a set of such files can show what they are."""


def _mostly(pattern: re.Pattern[str], column: list[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in column) > len(column)


def guess_header(rows: list[list[str]]) -> list[str] | None:
    """A header, if exactly one column holds dates or Unix times and at most one other could be the weight."""
    columns = [[cell for cell in column if cell] for column in zip(*rows, strict=True)]

    if len(columns) == 2:
        return ["source", "target"]

    def dated(column: list[str]) -> bool:
        return bool(column) and not _mostly(NUMBER, column) and are_spelled_dates(pl.Series(column))

    times = [at for at, column in enumerate(columns) if dated(column)]
    times = times or [at for at, column in enumerate(columns) if _mostly(_UNIX_TIME, column)]
    if len(times) != 1:
        return None
    names = {times[0]: "time"}
    if times[0] + 1 < len(columns) and _mostly(CLOCK, columns[times[0] + 1]):
        names = {times[0]: "date", times[0] + 1: "time"}
    others = [at for at, column in enumerate(columns) if column and at not in names]
    ops = [at for at in others[2:] if BAD_OP not in read_ops(pl.Series(columns[at]), "action")]
    weights = [at for at in others[2:] if _mostly(NUMBER, columns[at])]
    if len(others) < 2 or len(weights) > 1:
        return None
    if len(others) > 2:  # then the first two are the nodes only if they are alike, and no third is as likely
        first, second = columns[others[0]], columns[others[1]]
        rival = others[2] < times[0] and others[2] not in weights + ops
        if rival or counts_rows(first) or _mostly(NUMBER, first) != _mostly(NUMBER, second):
            return None
    names |= (
        {others[0]: "source", others[1]: "target"} | dict.fromkeys(weights, "weight") | dict.fromkeys(ops[:1], "op")
    )
    return [names.get(at, "") for at in range(len(columns))]


def counts_rows(column: list[str]) -> bool:
    return (
        len(column) > 2
        and column[0] in ("0", "1")
        and column == [str(int(column[0]) + at) for at in range(len(column))]
    )


def question(rows: list[list[str]], separator: str) -> InputError:
    """Asks for --columns, and suggests the likeliest: nodes recur in two columns, and times rise."""
    columns = [list(column) for column in zip(*rows, strict=True)]
    numeric = [at for at, column in enumerate(columns) if _mostly(NUMBER, column)]

    def overlap(pair: tuple[int, int]) -> float:
        first, second = (set(columns[at]) for at in pair)
        return len(first & second) / len(first | second)

    def rises(at: int) -> bool:
        values = pl.Series(columns[at]).str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
        return values.is_sorted() or values.is_sorted(descending=True)

    names = ["-"] * len(columns)
    later = max(pairwise(range(1, len(columns))), key=overlap)
    texts = [at for at in range(len(columns)) if at not in numeric]
    if (len(texts) >= 2 and (0 in numeric) != (1 in numeric)) or (texts[:2] == [2, 3] and overlap((0, 1)) == 0):
        nodes = (texts[0], texts[1])
    else:  # a first column that rises may also be the source, by which the file is sorted
        nodes = later if 0 in numeric and rises(0) and overlap(later) > max(0.3, 2 * overlap((0, 1))) else (0, 1)
    names[nodes[0]], names[nodes[1]] = "source", "target"
    rest = [at for at in numeric if at not in nodes and not counts_rows(columns[at])] or [
        at for at in numeric if at not in nodes
    ]
    asking = (
        f"there is no header, and a row such as {separator.join(rows[0])[:80]!r} could be read in several ways:"
        " list the columns in order, as in --columns "
    )
    if rest:
        time = max(rest, key=lambda at: (_mostly(_UNIX_TIME, columns[at]), rises(at), len(set(columns[at])), at))
        names[time] = "time"
        if len(rest) == 2:
            names[sum(rest) - time] = "weight"
    suggestion = ",".join(names)
    if suggestion.startswith("-"):  # or it would be taken for an option
        suggestion = ",".join(f"{name}={at + 1}" for at, name in enumerate(names) if name != "-")
        suggestion += "" if rest else ",time=-"
    if suggestion != "source,target,time":
        return InputError(asking + suggestion)
    untimed = "source,target,weight for a graph with no time"
    if rises(2) and len(set(columns[2])) > 1:
        return WeightOrTimeError(f"{asking}{suggestion}, or --columns {untimed}")
    return WeightOrTimeError(f"{asking}{untimed}, or --columns {suggestion} if the third is a step or a time")
