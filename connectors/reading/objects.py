"""Columns from Python values: dicts, as JSON and Avro give them, and lists of mixed types."""

from collections.abc import Mapping, Sequence, Set
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from graphtide.connectors.reading.changes import is_wrapped, unwrap
from graphtide.connectors.reading.intervals import unit_in
from graphtide.connectors.reading.names import EXACT_FLOATS, from_bytes
from graphtide.connectors.reading.options import NODES, ROLES, ReadOptions
from graphtide.connectors.reading.paths import dig, elements, fields_of, find_paths, in_one_list
from graphtide.connectors.reading.rows import Locate, Rows
from graphtide.core.arrays import Ints
from graphtide.core.errors import InputError
from graphtide.stream.batch import Reject

Object = Mapping[str, Any]

_DTYPES = {str: pl.String, int: pl.Int64, float: pl.Float64}
_LISTS = (list, tuple, set, frozenset, np.ndarray)


class ObjectRows(NamedTuple):
    rows: Rows
    origin: Ints  # the object, or the record, that each row came from


def to_series(role: str, values: Sequence[Any], name: str = "") -> pl.Series:
    """Values of one type keep it. Mixed ones become text, which reads the same."""
    kinds = set(map(type, values)) - {type(None)} or {float}
    if role == "weight" and kinds == {int, float}:
        kinds = {float}
    if role in ROLES[:3] and not kinds.isdisjoint(_LISTS):
        return pl.Series(name, [_as_list(role, value) for value in values], pl.List(pl.String))
    if len(kinds) == 1 and (dtype := _DTYPES.get(kinds.pop())):
        try:
            return pl.Series(name, values, dtype)
        except (OverflowError, TypeError):  # whole numbers beyond 64 bits
            pass
    return pl.Series(name, [value if type(value) is str else _spell(role, value) for value in values], pl.String)


def _as_list(role: str, value: Any) -> list[str | None]:
    if type(value) in _LISTS:
        return [_spell(role, element) for element in (sorted(value, key=str) if isinstance(value, Set) else value)]
    return [text if ((text := _spell(role, value)) and text.strip()) or role == "time" else None]


def _spell(role: str, value: Any) -> str | None:
    if value is None or (role in NODES and isinstance(value, (bool, dict, list))):
        return None
    if isinstance(value, float):
        if role in NODES and not abs(value) < EXACT_FLOATS:
            return None
        return str(int(value) if value.is_integer() else value)
    if isinstance(value, timedelta) and role == "duration":
        return f"{value // timedelta(microseconds=1)} us"
    return from_bytes(value) if isinstance(value, bytes) else str(value)


def object_rows(
    objects: Sequence[Object],
    options: ReadOptions,
    locate: Locate,
    rejects: Sequence[Reject] = (),
) -> ObjectRows:
    """Each object is read by its own keys. A change event gives up to two rows, and an ambiguous object a reject."""
    refused, origin, shapes = list(rejects), list(range(len(objects))), _by_keys(objects)

    def refuse(at: int, error: InputError) -> None:
        where, record = locate(at)
        refused.append(Reject(where, "syntax", str(error), record))

    if (parent := in_one_list(options.columns)[0]) or any(map(is_wrapped, shapes)):
        wrapped, objects, origin = objects, [], []
        for at, value in enumerate(wrapped):
            try:
                objects += [each for row in unwrap(value, options) for each in elements(row, parent)]
            except InputError as error:
                refuse(at, error)
            origin += [at] * (len(objects) - len(origin))
        shapes = _by_keys(objects)

    values: dict[str, list[Any]] = {"source": [None] * len(objects)}
    names: dict[str, str] = {}
    fields: dict[str, None] = {}
    ambiguous: set[int] = set()
    for keys, rows in shapes.items():
        try:
            paths = find_paths(keys, options.columns, options.stamped)
        except InputError as error:
            ambiguous.update(rows)
            for row in rows:
                refuse(origin[row], error)
            continue
        fields |= dict.fromkeys(fields_of(keys, paths, [objects[row] for row in rows]))
        for role, path in paths.items():
            if role not in values:
                values[role] = [None] * len(objects)
            column, names[role] = values[role], ".".join(path)
            for row in rows:
                column[row] = objects[row][path[0]] if len(path) == 1 else dig(objects[row], path)
            if role == "duration":  # the next object's key may name another unit
                unit, names[role] = None if options.duration_unit else unit_in(names[role]), "duration"
                for row in rows if unit else ():
                    column[row] = column[row] if column[row] in (None, "") else _in_unit(column[row], unit)
            if role == "end":  # to tell a tie with no end yet from an object that is no lasting tie
                for row in rows:
                    column[row] = "" if column[row] is None else column[row]
    if "end" in values:
        lengths = values.setdefault("duration", [None] * len(objects))
        for row, end in enumerate(values["end"]):
            lengths[row] = 0 if end is None and lengths[row] is None else lengths[row]
    columns = {role: to_series(role, column, names.get(role, "")) for role, column in values.items()}
    found = Rows(columns, lambda row: ("", "") if row in ambiguous else locate(origin[row]), refused, None, (*fields,))
    return ObjectRows(found, np.array(origin, np.int64))


def _in_unit(value: Any, unit: str | None) -> Any:
    is_number = isinstance(value, int | float) or (isinstance(value, str) and value.replace(".", "").isdecimal())
    return f"{value} {unit}" if is_number else value


def _by_keys(objects: Sequence[Object]) -> dict[tuple[str, ...], list[int]]:
    shapes: dict[tuple[str, ...], list[int]] = {}
    for row, keys in enumerate(map(tuple, objects)):
        shapes.setdefault(keys, []).append(row)
    return shapes
