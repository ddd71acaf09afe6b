"""Columns from Python values: dicts, as JSON gives them, and lists of mixed types."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from graphtide.connectors.reading.options import ReadOptions, named_columns
from graphtide.connectors.reading.roles import find_roles
from graphtide.core.errors import InputError

Path = tuple[str, ...]  # the keys that lead to a value

_DTYPES = {str: pl.String, int: pl.Int64, float: pl.Float64}


def to_series(role: str, values: Sequence[Any], name: str = "") -> pl.Series:
    """Values of one type keep it. Mixed ones become text, which reads the same."""
    kinds = set(map(type, values)) - {type(None)} or {float}
    if role == "weight" and kinds == {int, float}:
        kinds = {float}
    if len(kinds) == 1 and (dtype := _DTYPES.get(kinds.pop())):
        try:
            return pl.Series(name, values, dtype)
        except (OverflowError, TypeError):  # whole numbers beyond 64 bits
            pass
    return pl.Series(name, [value if type(value) is str else _spell(role, value) for value in values], pl.String)


def _spell(role: str, value: Any) -> str | None:
    is_node = role in ("source", "target")
    if value is None or (is_node and (isinstance(value, bool | dict | list) or value != value)):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@lru_cache(maxsize=1024)
def find_paths(keys: tuple[Any, ...], columns: str | None) -> dict[str, Path]:
    """Where each role is in objects that have these keys."""
    paths: list[Path] = [(key,) for key in keys if isinstance(key, str)]
    paths += [tuple(name.split(".")) for name in named_columns(columns).values() if "." in name and name not in keys]
    roles = find_roles(tuple(".".join(path) for path in paths), columns, needed=())
    return {role: paths[at] for role, at in roles.items()}


def _dig(value: Any, path: Path) -> Any:
    for key in path:
        if isinstance(value, list) and key.isdecimal():
            value = value[int(key)] if int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, Mapping) else None
    return value


def columns_of(
    objects: Sequence[Mapping[str, Any]], options: ReadOptions, refuse: Callable[[int, str], None]
) -> dict[str, pl.Series]:
    """One row for each object, read by its own keys. One whose keys are ambiguous is refused and left empty."""
    shapes: dict[tuple[str, ...], list[int]] = {}
    for row, keys in enumerate(map(tuple, objects)):
        shapes.setdefault(keys, []).append(row)
    values: dict[str, list[Any]] = {role: [None] * len(objects) for role in ("source", "target", "time")}
    names: dict[str, str] = {}
    for keys, rows in shapes.items():
        try:
            paths = find_paths(keys, options.columns)
        except InputError as error:
            for row in rows:
                refuse(row, str(error))
            continue
        for role, path in paths.items():
            if role not in values:
                values[role] = [None] * len(objects)
            column, names[role] = values[role], path[-1]
            for row in rows:
                column[row] = objects[row][path[0]] if len(path) == 1 else _dig(objects[row], path)
    return {role: to_series(role, column, names.get(role, "")) for role, column in values.items()}
