"""A column of node names, however written."""

import re
import unicodedata
import uuid

import numpy as np
import polars as pl

from graphtide.connectors.reading.roles import plain
from graphtide.core.arrays import Bools

EXACT_FLOATS = 2**53  # from here on, neighbouring whole numbers share one float

_FLOAT = r"^-?(0|[1-9]\d*)[.,]0+$|^-?\d([.,]\d+)?[eE]\+\d\d$"
_SHORTENED = r"^\d([.,]\d{1,5})?E\+(09|1\d)"  # by a spreadsheet
_ACTORS = "user|customer|client|buyer|author|member|person|actor|student|patient|editor|reviewer|visitor|account"
_THINGS = (
    "item|product|movie|film|book|song|track|artist|video|page|article|paper|post|thread|topic|forum|tag|hashtag"
    "|subreddit|repo|repository|project|course|group|venue|place|merchant|shop|store|restaurant|device|game"
)


def as_text(column: pl.Series) -> pl.Series:
    """Null where a value cannot be a name."""
    if column.dtype == pl.String:
        return column
    if column.dtype.is_float():  # pandas turns whole numbers into floats wherever one is missing
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        texts = whole.cast(pl.String).zip_with((whole == column).fill_null(False), column.cast(pl.String))
        huge = np.flatnonzero(rounded(column))  # null would read as "not given"
        return texts.scatter(huge, [f"{value:.0f}" for value in column.gather(huge)]) if huge.size else texts
    if column.dtype == pl.Binary:
        distinct = column.drop_nulls().unique()
        return column.replace_strict(distinct, list(map(from_bytes, distinct)), default=None, return_dtype=pl.String)
    if column.dtype.is_nested() or column.dtype in (pl.Boolean, pl.Object):
        return pl.Series(dtype=pl.String).extend_constant(None, len(column))
    return column.cast(pl.String, strict=False)


def from_bytes(value: bytes) -> str:
    """Text as it is, sixteen other bytes as a UUID, and the rest in hexadecimal."""
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() else str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()


def rounded(column: pl.Series) -> Bools:
    """The floats that are too large to tell one id from the next."""
    if not column.dtype.is_float():
        return np.zeros(len(column), np.bool_)
    limit = 2**24 if column.dtype == pl.Float32 else EXACT_FLOATS
    return (column.fill_nan(None).abs() >= limit).fill_null(False).to_numpy()


def tidy(names: pl.Series) -> pl.Series:
    """Without surrounding spaces, and in Unicode's composed form. The same series if it has neither fault."""
    # One look at all the text is ten times as fast as normalising each name. A call of polars costs as much as 500.
    joined = "".join(filter(None, names.to_list())) if len(names) < 500 else names.str.join("").item()
    if not joined.isascii():
        stripped = names.str.strip_chars()
        return stripped if unicodedata.is_normalized("NFC", joined) else stripped.str.normalize("NFC")
    return names.str.strip_chars() if any(space in joined for space in " \t\n\r\v\f") else names


def blank(names: pl.Series) -> Bools:
    empty = names == ""
    if empty.has_nulls() or empty.any():
        return empty.fill_null(True).to_numpy()
    return np.zeros(len(names), np.bool_)


def are_floats(sample: pl.Series) -> bool:
    """Whether these names are whole numbers, but for strays, and some were written as floats."""
    if sample.dtype != pl.String:
        return False
    floats = (sample := sample.drop_nulls().str.strip_chars()).str.contains(_FLOAT)
    return floats.any() and (floats | sample.str.contains(r"^(-?\d+)?$")).sum() > 0.98 * len(sample)


def from_floats(names: pl.Series) -> tuple[pl.Series, Bools]:
    """Names such as 3.0 as whole numbers, and the ones that have lost digits."""
    numbers = names.str.extract(_FLOAT, 0).str.replace(",", ".").cast(pl.Float64)
    lost = rounded(numbers) | names.str.contains(_SHORTENED).fill_null(False).to_numpy()
    return as_text(numbers.set((numbers != numbers.floor()).fill_null(False), None)).fill_null(names), lost


def kinds_in(source: str, target: str) -> str | None:
    """`user,item` for the headers `user_id` and `ItemID`."""
    first, second = (re.sub("(id|no|number)?s?$", "", plain(name), count=1) for name in (source, target))
    known = [re.fullmatch(f"{_ACTORS}|{_THINGS}", name) for name in (first, second)]
    one_is_a_thing = any(re.fullmatch(_THINGS, name) for name in (first, second))
    return f"{first},{second}" if all(known) and one_is_a_thing and first != second else None
