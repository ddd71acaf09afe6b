"""Where each role is in an object, which may be nested."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from graphtide.connectors.reading.options import ROLES, UNUSED, named_columns, with_columns
from graphtide.connectors.reading.roles import find_roles

Path = tuple[str, ...]  # the keys that lead to a value

# The keys under which the row of a change event carries that event's op and time.
CHANGE_OP, CHANGE_TIME = "(the change's op)", "(the change's time)"


@lru_cache(maxsize=1024)
def find_paths(keys: tuple[Any, ...], columns: str | None, stamped: bool = False) -> dict[str, Path]:
    """Where each role is in objects that have these keys."""
    if CHANGE_OP in keys:
        named = named_columns(columns)
        unnamed = {role: UNUSED for role in ROLES[-2:] if role not in named}
        columns = with_columns(columns, op=CHANGE_OP, time=CHANGE_TIME, **unnamed)
    paths: list[Path] = [(key,) for key in keys if isinstance(key, str)]
    paths += [tuple(name.split(".")) for name in named_columns(columns).values() if "." in name and name not in keys]
    roles = find_roles(tuple(".".join(path) for path in paths), columns, stamped)
    return {role: paths[at] for role, at in roles.items()}


@lru_cache(maxsize=64)
def in_one_list(columns: str | None) -> tuple[Path, tuple[str, ...]]:
    """The parent that several named fields share, and their roles. If it is a list, each element is a row."""
    paths = {role: tuple(name.split(".")) for role, name in named_columns(columns).items()}
    for parent in sorted(
        {path[:depth] for path in paths.values() for depth in range(1, len(path))}, key=lambda p: (-len(p), p)
    ):
        size = len(parent)
        roles = tuple(
            role for role, path in paths.items() if path[:size] == parent != path and not path[size].isdecimal()
        )
        if len(roles) > 1:
            return parent, roles
    return (), ()


def elements(value: Any, parent: Path) -> list[Any]:
    """A copy of the object for each element of a list on the way to `parent`, with that element in its place."""
    if isinstance(value, list):
        return [each for element in value for each in elements(element, parent)]
    if not parent or not isinstance(value, Mapping) or not isinstance(value.get(parent[0]), list | Mapping):
        return [value]
    return [{**value, parent[0]: each} for each in elements(value[parent[0]], parent[1:])]


def dig(value: Any, path: Path) -> Any:
    """A number picks one element of a list, and any other key that field of every element."""
    for depth, key in enumerate(path):
        if isinstance(value, list) and not key.isdecimal():
            return [dig(element, path[depth:]) for element in value]
        if isinstance(value, list):
            value = value[int(key)] if int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, Mapping) else None
    return value


def may_hold(value: Any, path: Path) -> bool:
    """False if the path is plainly not there. What lies beyond a null or an empty list cannot be seen."""
    if not path or value is None or value == []:
        return True
    if isinstance(value, list):
        return may_hold(value[0], path[path[0].isdecimal() :])
    return isinstance(value, Mapping) and path[0] in value and may_hold(value[path[0]], path[1:])


def fields_of(keys: tuple[Any, ...], paths: dict[str, Path], objects: Sequence[Any]) -> list[str]:
    """The keys of these objects, and the nested paths that any of them has."""
    nested = [path for path in paths.values() if len(path) > 1 and any(may_hold(value, path) for value in objects)]
    return [key for key in keys if isinstance(key, str)] + [".".join(path) for path in nested]
