"""Debezium's change events as lasting ties, and the envelope that Kafka Connect puts around JSON."""

from collections.abc import Collection, Mapping
from typing import Any

from graphtide.connectors.reading.options import UNUSED, ReadOptions, named_columns
from graphtide.connectors.reading.paths import CHANGE_OP, CHANGE_TIME, dig, find_paths, may_hold
from graphtide.connectors.reading.roles import look_up
from graphtide.core.errors import InputError

Object = Mapping[str, Any]


def is_wrapped(keys: Collection[str]) -> bool:
    """Whether an object with these keys may be an envelope."""
    return ("op" in keys and ("after" in keys or "before" in keys)) or _has_schema(keys)


def _has_schema(keys: Collection[str]) -> bool:
    return len(keys) == 2 and "schema" in keys and "payload" in keys


def payload_of(value: Any) -> Any:
    return value["payload"] if isinstance(value, Mapping) and _has_schema(value) else value


def is_delete(value: Any) -> bool:
    return isinstance(value, Mapping) and is_wrapped(value) and value.get("op") == "d"


def unwrap(value: Object, options: ReadOptions) -> list[Object]:
    """The rows in an object: itself, unless it is an envelope."""
    if not isinstance(event := payload_of(value), Mapping):
        raise InputError("the payload is not an object")
    op, before, after = event.get("op"), event.get("before"), event.get("after")
    images = all(image is None or isinstance(image, Mapping) for image in (before, after))
    if not (is_wrapped(event) and images and op in ("c", "r", "u", "d", "t")):
        return [event]
    if op == "t":
        raise InputError("the table was truncated, which does not say what ties it held: they still stand")
    if op == "d":
        removed = _row(event, before or {}, "remove", options)
        if not _names_a_tie(removed, options):
            raise InputError("the delete does not name its tie: log whole rows (in PostgreSQL, REPLICA IDENTITY FULL)")
        return [removed]
    added = _row(event, after or {}, "add", options)
    if before and _names_a_tie(removed := _row(event, before, "remove", options), options):
        return [added] if _tie(removed, options) == _tie(added, options) else [removed, added]
    return [added]


def _row(event: Object, image: Object, op: str, options: ReadOptions) -> dict[str, Any]:
    """A field that --columns names and the row lacks comes from the event, as `source.db` does."""
    row, around = dict(image), {**event, "before": image, "after": image}
    time = dig(event, ("source", "ts_ms")) or event.get("ts_ms")
    for role, name in named_columns(options.columns).items():
        path, own = tuple(name.split(".")), look_up(name, keys := tuple(image))
        inside = own is not None or may_hold(image, path)
        if not inside and name != UNUSED and may_hold(around, path):
            row[name] = dig(around, path)
        if role == "time":
            value = image[keys[own]] if own is not None else dig(image, path) if inside else row.get(name)
            # A row's own time tells when it was made, and not when it changed or went.
            of_row = inside or path[0] in ("before", "after")
            time = value if value is not None and (not of_row or event["op"] in ("c", "r")) else time
    return row | {CHANGE_OP: op, CHANGE_TIME: time}


def _tie(row: Object, options: ReadOptions) -> list[Any]:
    paths = find_paths(tuple(row), options.columns, options.stamped)
    return [dig(row, paths[role]) if role in paths else None for role in ("source", "target", "graph")]


def _names_a_tie(row: Object, options: ReadOptions) -> bool:
    """Of a row that is gone, a database may log only the key, with nulls or zeros for the rest."""
    named = named_columns(options.columns)
    ends = [
        end for role, end in zip(("source", "target"), _tie(row, options), strict=False) if named.get(role) != UNUSED
    ]
    return not any(end in (None, "") for end in ends) and ends != [0, 0]
