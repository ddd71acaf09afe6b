"""Cells that hold several names or several times."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from graphtide.connectors.reading.names import as_text
from graphtide.connectors.reading.options import NODES, NONE, USUAL, ReadOptions
from graphtide.core.arrays import Bools, Floats, Ints
from graphtide.core.errors import InputError

TIE_LIMIT = 100_000  # from one record

_SEPARATORS = ";|, "
_BRACKETED = r"(?s)^\s*[\[{(](.*)[\]})]\s*$"  # as Python, JSON and PostgreSQL write a list
_TIMESET = r"^\s*<?[\[(].*[\])]>?\s*$"


class Ties(NamedTuple):
    """Rows with their lists spread out, one tie to a row."""

    columns: dict[str, pl.Series]
    origin: Ints
    shares: Floats | None = None  # of its row's weight
    too_many: Bools | None = None


def spread(columns: dict[str, pl.Series], options: ReadOptions) -> Ties:
    conventions, count = options.conventions or USUAL, len(columns["source"])
    lists = {}
    for role in NODES:
        column = columns[role]
        if options.list_separator not in (None, NONE) and role in conventions.lists and column.dtype == pl.String:
            column = split_names(column, options.list_separator)
        if isinstance(column.dtype, pl.List | pl.Array):
            distinct = _distinct_names(column.cast(pl.List(column.dtype.inner)))
            lists[role] = _at_least_one(distinct) if role == "source" else distinct
    times = split_times(columns["time"].cast(pl.String)) if conventions.timeset else columns["time"]
    if not lists and times.dtype != pl.List:
        return Ties(columns, np.arange(count))

    sizes = {role: column.list.len().fill_null(1).to_numpy().astype(np.int64) for role, column in lists.items()}
    ties = sharers = np.prod([np.ones(count, np.int64), *sizes.values()], axis=0)
    groups = [[role] for role in lists]
    if times.dtype == pl.List:
        times = _at_least_one(times)
        if conventions.timeset == "intervals":
            times = times.zip_with(times.list.len() % 2 == 0, pl.Series([[None, None]], dtype=times.dtype))
            lists["time"], lists["end"] = times.list.gather_every(2), times.list.gather_every(2, 1)
        else:
            lists["time"] = times
        groups.append([role for role in ("time", "end") if role in lists])
        ties = ties * lists["time"].list.len().to_numpy()
        sharers = ties if conventions.summed else sharers
    too_many = ties > TIE_LIMIT
    table = pl.DataFrame(lists).with_row_index("origin").filter(pl.Series(ties > 0))
    if too_many.any():
        table = table.with_columns(pl.col(lists).list.head(pl.lit(np.where(too_many, 1, TIE_LIMIT)[ties > 0])))
    for group in groups:
        table = table.explode(group)
    origin = table["origin"].to_numpy().astype(np.int64)
    single = {role: column.gather(origin) for role, column in columns.items() if role not in lists}
    return Ties(single | {role: table[role] for role in lists}, origin, 1 / sharers[origin], too_many[origin])


def _distinct_names(lists: pl.Series) -> pl.Series:
    if lists.dtype.inner == pl.String:  # type: ignore[attr-defined]
        name = pl.element().str.strip_chars()
        lists = lists.list.eval(name.filter(name.ne_missing("")))
    return lists.list.unique(maintain_order=True)


def _at_least_one(lists: pl.Series) -> pl.Series:
    return lists.zip_with((lists.list.len() > 0).fill_null(False), pl.Series([[None]], dtype=lists.dtype))


def split_names(cells: pl.Series, separator: str) -> pl.Series:
    """A separator between double quotes is part of a name, as in `"Lee, Ann" <ann@example.org>`."""
    mark = f"\\x{{{ord(separator):x}}}"
    parts = cells.fill_null("").str.replace(_BRACKETED, "$1").str.extract_all(f'("[^"]*"|[^{mark}])+')
    return parts.list.eval(pl.element().str.strip_chars().str.replace('^"([^"]*)"$|^\'(.*)\'$', "$1$2"))


def settle_separator(cells: pl.Series, others: pl.Series) -> str | None:
    """`a, b` is a list if `a` and `b` are nodes elsewhere, while `Lee, Ann` is a name. `others` is the other end."""
    if cells.dtype != pl.String or not cells.str.contains(r"[;|, \[]").any():
        return None
    cells = cells.drop_nulls().str.strip_chars().unique(maintain_order=True)
    if cells.str.contains(r"(?s)^(\[.*\]|\{[^:]*\})$").all():
        return ","
    elsewhere = as_text(others).str.strip_chars().unique().implode()
    for separator in _SEPARATORS:
        parts = split_names(cells, separator)
        several = parts.list.len() > 1
        if not several.any():
            continue
        members, sizes = parts.filter(several).explode(), parts.filter(several).list.len()
        known = members.is_in(cells.implode()) | members.str.contains(r"^[@#]\w+$|^\S+@\S+$|<\S+@\S+>$")
        known, whole = known | members.is_in(elsewhere), cells.filter(several).is_in(elsewhere).sum()
        if separator == " ":  # `Ann Lee <ann@example.org>` and `New York` are names
            if known.sum() > 0.9 * len(known) and whole < 0.1 * len(sizes):
                return separator
        elif known.sum() > 2 / 3 * len(known) and whole < 0.5 * len(sizes):
            return separator
        elif not whole and (known.sum() > len(known) / 4 or _recombine(members, sizes)):
            raise InputError(
                f"{cells.filter(several)[0][:80]!r} under {cells.name!r} could be one name or a list:"
                f" add --list-separator '{separator}' or --list-separator none"
            )
    return None


def _recombine(members: pl.Series, sizes: pl.Series) -> bool:
    """Whether the same few parts come in groups of many sizes, as those of names do not."""
    return sizes.n_unique() > 2 and 3 * members.n_unique() < len(members)


def split_times(cells: pl.Series) -> pl.Series:
    """Of Gephi's `<[2024-03-04, 2024-03-06]>` or `<[1, 3]; [5, 8]>`."""
    return cells.str.extract_all(r"""[^<>\[\](),;"'\s][^<>\[\](),;"']*""")


def settle_timeset(sample: pl.Series) -> str | None:
    """Whether the cells list "instants" or "intervals", if they are lists at all."""
    if sample.dtype != pl.String or 2 * sample.str.contains(_TIMESET).sum() <= sample.count():
        return None
    pairs = sample.str.contains(";").any() or (split_times(sample).list.len().drop_nulls() == 2).all()
    return "intervals" if pairs or re.search("interval", sample.name, re.IGNORECASE) else "instants"
