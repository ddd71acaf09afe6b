"""Tables from Python as batches."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from graphtide.connectors.reading.objects import columns_of, to_series
from graphtide.connectors.reading.options import ReadOptions, listed_columns
from graphtide.connectors.reading.roles import find_roles
from graphtide.connectors.reading.rows import Rows, convert
from graphtide.core.errors import InputError
from graphtide.stream.batch import SCHEMA, Reject

_DEFAULTS = ReadOptions()
_COLUMNS, _TYPES = SCHEMA.names(), SCHEMA.dtypes()


def to_batch(data: Any, options: ReadOptions = _DEFAULTS) -> tuple[pl.DataFrame, list[Reject]]:
    """Read a polars, pandas or Arrow table, a dict of columns, a list of dicts or one dict.

    >>> edges, rejects = to_batch([{"from": 7, "to": "007", "ts": 60}, {"from": 7, "ts": 61}])
    >>> edges.rows(), rejects[0].where
    ([('7', '007', 60000000, 1.0, 0)], 'row 1')
    """
    if isinstance(data, pl.DataFrame) and _is_batch(data):
        return data, []
    edges, _, rejects = convert(to_rows(data, options), options)
    return edges, rejects


def _is_batch(table: pl.DataFrame) -> bool:
    names, types = table.columns, table.dtypes
    if names[-1:] == ["graph"] and types[-1] == pl.String:
        names, types = names[:-1], types[:-1]
    return names == _COLUMNS and types == _TYPES and not any(column.has_nulls() for column in table.get_columns())


def to_rows(data: Any, options: ReadOptions) -> Rows:
    if isinstance(data, Mapping):
        if any(isinstance(value, str) or not hasattr(value, "__len__") for value in data.values()):
            return _object_rows([data], options)
        return table_rows(data, options) if data else _object_rows([], options)
    if isinstance(data, pl.LazyFrame):
        return table_rows(flatten(data.collect()), options)
    if hasattr(data, "iloc") and hasattr(data, "columns"):  # pandas, which is not imported for the asking
        levels = {name: data.index.get_level_values(name).to_series() for name in data.index.names if name}
        return table_rows(levels | dict(data.items()), options)
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return table_rows(flatten(data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)), options)
    if isinstance(data, Iterable) and not isinstance(data, str | bytes):
        objects = list(data)
        if all(issubclass(kind, Mapping) for kind in set(map(type, objects))):
            return _object_rows(objects, options)
    raise InputError(
        f"cannot read edges from this {type(data).__name__}: give a table, a dict of columns or a list of dicts"
    )


def flatten(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """Columns by name, with the fields of a nested one as `parent.field`."""
    columns: dict[str, pl.Series] = {}
    for column in frame:
        if column.dtype == pl.Struct:
            columns |= {f"{column.name}.{name}": field for name, field in flatten(column.struct.unnest()).items()}
        else:
            columns[column.name] = column
    return columns


def table_roles(names: Iterable[Any], options: ReadOptions) -> dict[str, int]:
    header = tuple(map(str, names))
    if len(listed := listed_columns(options.columns)) > len(header):
        raise InputError(f"--columns lists {len(listed)} columns, but there are {len(header)}")
    return find_roles(listed or header, options.columns)


def table_rows(table: Mapping[Any, Any], options: ReadOptions, place: str = "row ", first: int = 0) -> Rows:
    names = list(table)
    columns = {
        role: _series(role, table[names[at]], str(names[at])) for role, at in table_roles(names, options).items()
    }
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("the columns differ in length")
    if names[: len(SCHEMA)] == SCHEMA.names() and all(
        role in columns and columns[role].dtype == SCHEMA[role] for role in SCHEMA
    ):
        columns["time"] = columns["time"].cast(pl.Duration("us"))  # a batch already, so the unit is known

    def locate(row: int) -> tuple[str, str]:
        cells = {role: column[row] for role, column in columns.items()}
        return f"{place}{first + row}", "" if all(cell is None for cell in cells.values()) else str(cells)

    return Rows(columns, locate)


def _series(role: str, values: Any, name: str) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if hasattr(values, "iloc"):
        try:
            return pl.Series(name, values, nan_to_null=True)
        except (ImportError, TypeError, ValueError, OverflowError):  # mixed types, or pandas without pyarrow
            values = values.astype(object).where(values.notna(), None)
    elif getattr(getattr(values, "dtype", None), "kind", None) == "M":
        return pl.Series(name, values.astype("datetime64[us]"))
    elif hasattr(values, "__array__") and getattr(values, "dtype", None) != "O":
        return pl.Series(name, values)
    return to_series(role, list(values), name)


def _object_rows(objects: list[Mapping[str, Any]], options: ReadOptions) -> Rows:
    def refuse(row: int, reason: str) -> None:
        raise InputError(f"row {row}: {reason}")

    return Rows(columns_of(objects, options, refuse), lambda row: (f"row {row}", str(objects[row])))
