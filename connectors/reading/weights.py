"""A column of weights, with whatever decimal and thousands marks."""

import numpy as np
import polars as pl

from graphtide.core.arrays import Floats
from graphtide.core.errors import InputError

_POINT = r"^[-+]?(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$"
_COMMA = r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$"


def _readings(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each value as read with a decimal point, and with a decimal comma."""
    bare = (
        texts.str.replace_all(r"^\s*\p{Sc}?\s*|\s*\p{Sc}?\s*$", "")
        .str.replace_all(r"[\s'’](\d{3})", "$1")
        .str.replace(r"^\((.*)\)$|^−(.*)$|^(.*)-$", "-$1$2$3")
    )
    point = bare.str.extract(_POINT, 0).str.replace_all(",", "", literal=True)
    comma = bare.str.extract(_COMMA, 0).str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    return point.cast(pl.Float64, strict=False), comma.cast(pl.Float64, strict=False)


def without_thousands(texts: pl.Series, decimal: str | None) -> pl.Series:
    """For a column that holds other things than numbers too."""
    if decimal is None:
        return texts
    mark = "[,\\s'’]" if decimal == "point" else "[.\\s'’]"
    grouped = texts.str.contains(rf"^-?[1-9]\d{{0,2}}({mark}\d{{3}})+([.,]\d*)?$")
    return texts.str.replace_all(mark, "").zip_with(grouped.fill_null(False), texts) if grouped.any() else texts


def read_weights(column: pl.Series, decimal: str | None) -> Floats:
    """NaN marks a value that is no number. An empty one is 1. With no `decimal`, 1,5 is 1.5 but 1,500 is no number."""
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        weights = column.cast(pl.Float64)
    elif column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return np.full(len(column), np.nan)
    else:
        texts = column.cast(pl.String).str.strip_chars().replace("", None)
        plain = texts.str.replace_many([",", "."], [".", "?"]) if decimal == "comma" else texts
        weights = plain.cast(pl.Float64, strict=False)
        if len(rest := (weights.is_null() & texts.is_not_null()).arg_true()):
            point, comma = _readings(texts.gather(rest))
            if decimal is None:
                point = point.fill_null(comma).set((point != comma).fill_null(False), None)
            weights = weights.scatter(rest, (comma if decimal == "comma" else point).fill_null(np.nan))
    return (weights.fill_null(1.0) if weights.has_nulls() else weights).to_numpy()


def settle_decimal(sample: pl.Series, separator: str | None) -> str | None:
    """Which decimal mark a whole table uses. Where the values leave it open, the separator of its fields may tell."""
    if sample.dtype != pl.String:
        return None
    texts = sample.filter(sample.str.contains(r"[.,]")).unique(maintain_order=True)
    point, comma = _readings(texts)
    if point.null_count() != comma.null_count():
        return "point" if point.null_count() < comma.null_count() else "comma"
    if (doubtful := texts.filter(point != comma)).is_empty():
        return None
    example = doubtful[0]
    if separator == "," or (separator != ";" and "." in example):
        return "point"
    if separator == ";" and "," in example:
        return "comma"
    raise InputError(f"the number {example!r} could be read two ways: add --decimal point or --decimal comma")
