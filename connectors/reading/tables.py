"""Tables from Python, and those of Parquet and Arrow files, as rows."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from graphtide.connectors.reading.dates import from_periods
from graphtide.connectors.reading.names import tidy
from graphtide.connectors.reading.objects import object_rows, to_series
from graphtide.connectors.reading.options import NODES, ROLES, ReadOptions, listed_columns
from graphtide.connectors.reading.paths import in_one_list
from graphtide.connectors.reading.roles import find_roles, require_roles
from graphtide.connectors.reading.rows import Rows, convert
from graphtide.core.errors import InputError
from graphtide.stream.batch import SCHEMA, Reject

# polars panics at a zone such as +05:30 unless told this. Only the instants of a zoned column are used.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

_DEFAULTS = ReadOptions()
_COLUMNS, _TYPES = SCHEMA.names(), SCHEMA.dtypes()


def to_batch(data: Any, options: ReadOptions = _DEFAULTS) -> tuple[pl.DataFrame, list[Reject]]:
    """Read a polars, pandas or Arrow table, a dict of columns, a list of dicts or one dict.

    >>> edges, rejects = to_batch([{"from": 7, "to": "007", "ts": 60}, {"from": 7, "ts": 61}])
    >>> edges.rows(), rejects[0].where
    ([('7', '007', 60000000, 1.0, 0)], 'row 1')
    """
    if isinstance(data, pl.DataFrame) and _is_batch(data):
        return pl.DataFrame([tidy(column) if column.name in NODES else column for column in data.get_columns()]), []
    rows = to_rows(data, options)
    if not rows.fields and not rows.has("time") and len(rows.columns["time"]):
        raise InputError("the table has no time: add a column `time`")
    edges, _, rejects = convert(rows, options)
    return edges, rejects


def _is_batch(table: pl.DataFrame) -> bool:
    names, types = table.columns, table.dtypes
    if names[-1:] == ["graph"] and types[-1] == pl.String:
        names, types = names[:-1], types[:-1]
    return names == _COLUMNS and types == _TYPES and not any(column.has_nulls() for column in table.get_columns())


def to_rows(data: Any, options: ReadOptions) -> Rows:
    if isinstance(data, Mapping):
        if any(isinstance(value, str | dict) or not hasattr(value, "__len__") for value in data.values()):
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
    """Columns by name, with the fields of a nested one, or of a list's elements, as `parent.field`."""
    columns: dict[str, pl.Series] = {}
    for column in frame:
        if column.dtype == pl.Struct:
            inner = column.struct.unnest()
        elif isinstance(column.dtype, pl.List) and isinstance(element := column.dtype.inner, pl.Struct):
            inner = pl.DataFrame({f.name: column.list.eval(pl.element().struct.field(f.name)) for f in element.fields})
        else:
            columns[column.name] = column
            continue
        columns |= {f"{column.name}.{name}": field for name, field in flatten(inner).items()}
    return columns


def table_roles(names: Iterable[Any], options: ReadOptions) -> dict[str, int]:
    header = tuple(map(str, names))
    if len(listed := listed_columns(options.columns)) > len(header):
        raise InputError(f"--columns lists {len(listed)} columns, but there are {len(header)}")
    roles = find_roles(header := listed or header, options.columns)
    require_roles(header, roles, [name for at, name in enumerate(header) if at not in roles.values()], options.columns)
    return roles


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

    origin = None
    if together := [role for role in in_one_list(options.columns)[1] if columns[role].dtype == pl.List]:
        ties = pl.DataFrame(columns).with_row_index().filter(pl.col(together[0]).list.len() > 0).explode(together)
        columns, origin = {role: ties[role].alias(column.name) for role, column in columns.items()}, ties["index"]

    def locate(row: int) -> tuple[str, str]:
        cells = {role: column[row : row + 1].to_list()[0] for role, column in columns.items() if role in ROLES}
        return f"{place}{first + (row if origin is None else origin[row])}", "" if all(
            cell is None for cell in cells.values()
        ) else str(cells)

    return Rows(columns, locate)


def _series(role: str, values: Any, name: str) -> pl.Series:
    if hasattr(values, "iloc"):
        if str(values.dtype).startswith("period"):
            values = values.dt.start_time
        elif getattr(values.dtype, "tz", None) is not None:
            values = values.dt.tz_convert("UTC")
        try:
            if values.dtype != object or role not in NODES:
                return _usable(pl.Series(name, values, nan_to_null=True))
        except (
            ImportError,
            TypeError,
            ValueError,
            OverflowError,
            NotImplementedError,
        ):  # mixed types, or pandas without pyarrow
            pass
        values = values.astype(object).where(values.notna(), None)
    elif isinstance(values, pl.Series):
        return _usable(values.alias(name))
    elif getattr(getattr(values, "dtype", None), "kind", None) == "M":
        return pl.Series(name, values.astype("datetime64[us]"))
    elif hasattr(values, "__array__") and getattr(values, "dtype", None) != "O":
        return _usable(pl.Series(name, values))
    return to_series(role, list(values), name)


def _usable(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.BaseExtension):
        stored = column.ext.storage()
        is_period = column.dtype.ext_name() == "pandas.period"
        return from_periods(stored, json.loads(column.dtype.ext_metadata() or "")["freq"]) if is_period else stored
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone not in (None, "UTC"):
        return column.to_physical().cast(pl.Datetime(column.dtype.time_unit, "UTC"))
    return column


def _object_rows(objects: list[Mapping[str, Any]], options: ReadOptions) -> Rows:
    rows, _ = object_rows(objects, options, lambda row: (f"row {row}", str(objects[row])))
    if ambiguous := next((reject for reject in rows.rejects if "--columns" in reject.reason), None):
        raise InputError(f"{ambiguous.where}: {ambiguous.reason}")
    return rows
